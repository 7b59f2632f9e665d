"""Tables of delimited text: reading them as people save them, and writing them safely."""

import csv
import dataclasses
import functools
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rltk.errors import UserError, warn
from rltk.text import read_text

__all__ = ["Row", "Table", "column_key", "format_csv", "read_table"]

MAX_TABLE_BYTES = 2**28

_SAMPLE_ROWS = 50
_WHITESPACE = " "
_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_FORMULA_STARTS = ("=", "+", "-", "@")
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_COMMENT_OR_FENCE = re.compile(r"\s*(#(\s.*)?|```\w*\s*)")
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_PLAIN = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
# By decimal mark. The other mark, a space or an apostrophe may group thousands.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    """The cells of one row, stripped of spaces, and its line in the file, counted from 1."""

    line: int
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class Table:
    """The non-blank rows of a file, all of one width, below its `header` if it has one."""

    path: Path
    header: list[str] | None
    rows: list[Row]
    separator: str

    def find_column(self, name: str) -> int | None:
        """The index of the column called `name`, whatever its case and word separators."""
        key = column_key(name)
        found = [i for i, other in enumerate(self.header or []) if column_key(other) == key]
        if len(found) > 1:
            raise UserError(f"{self.path} has {len(found)} columns called {name}")
        return found[0] if found else None

    def where(self, row: Row, column: int) -> str:
        """The place of a cell, to start a message with."""
        name = f" ({self.header[column]})" if self.header and self.header[column] else ""
        return f"{self.path}, line {row.line}, column {column + 1}{name}"

    def numbers(self, column: int) -> list[float | None]:
        """One number for each row: `None` for an empty or `n/a` cell; NaN and infinity as written.

        The decimal mark may be a point or a comma. Where a cell could be read both ways, such as
        `1,250`, the rest of the column decides, then the rest of the table.
        """
        cells = [row.cells[column] for row in self.rows]
        # Most columns leave no doubt, and this reads them many times faster.
        if all(map(_PLAIN.fullmatch, cells)) and (
            not any("." in cell for cell in cells)
            or any(_readings(cell).keys() == {"."} for cell in cells)
        ):
            return list(map(float, cells))
        readings = list(map(_readings, cells))
        marks = _marks_shown(readings)
        numbers: list[float | None] = []
        for row, reading in zip(self.rows, readings, strict=True):
            text, values = row.cells[column], list(reading.values())
            if len(values) == 2 and values[0] != values[1]:
                numbers.append(reading[self._decimal_mark(row, column, marks)])
            elif values:
                numbers.append(values[0])
            elif text.lower() in _MISSING:
                numbers.append(None)
            else:
                raise UserError(
                    f"{self.where(row, column)}: expected a number, found {text[:40]!r}"
                )
        return numbers

    def _decimal_mark(self, row: Row, column: int, column_marks: set[str]) -> str:
        text, marks = row.cells[column], column_marks or self._table_marks
        # Semicolons are the sign of a locale in which 1.250 may be a whole number.
        if not marks and "," not in text and self.separator != ";":
            # Those locales also write tabs, but never commas, between cells.
            if self.separator != "," and column not in self._doubted_columns:
                self._doubted_columns.add(column)
                warn(
                    f"{self.where(row, column)}: {text!r} is read as {_readings(text)['.']:g}; if "
                    "the point separates thousands, save the file without such separators"
                )
            return "."
        if len(marks) != 1:
            raise UserError(
                f"{self.where(row, column)}: {text!r} could have decimals or thousands; save the "
                "file with commas between cells, decimal points and no thousands separators"
            )
        return min(marks)

    @functools.cached_property
    def _doubted_columns(self) -> set[int]:
        """Those that have drawn their warning."""
        return set()

    @functools.cached_property
    def _table_marks(self) -> set[str]:
        return _marks_shown(_readings(cell) for row in self.rows for cell in row.cells)


def read_table(path: Path, max_bytes: int = MAX_TABLE_BYTES) -> Table:
    """Reads cells separated by commas, semicolons, tabs, bars or runs of whitespace.

    A row without numbers above the data is the header. Titles above it, blank rows, `# comments`
    and empty last columns are skipped. An empty file gives no header and no rows.
    """
    lines = read_text(path, max_bytes).split("\n")
    hint = _SEPARATOR_HINT.fullmatch(lines[0])
    if hint:
        lines[0] = ""
    lines = ["" if _COMMENT_OR_FENCE.fullmatch(line) else line for line in lines]
    try:
        separator = hint[1] if hint else _guess_separator(lines)
        rows = _split(lines, separator)
    except csv.Error as error:
        raise UserError(f"{path} is not a table: {error}") from None

    index = _header_index(rows[:_SAMPLE_ROWS])
    header, rows = (None, rows) if index is None else (rows[index], rows[index + 1 :])
    if header or rows:
        model = header or max(rows, key=lambda row: len(row.cells))
        for row in rows:
            missing = len(model.cells) - len(row.cells)
            # Whitespace cannot show which cell is empty.
            if missing < 0 or (missing and separator == _WHITESPACE):
                raise UserError(
                    f"{path}, line {row.line}: found {len(row.cells)} cells, but line "
                    f"{model.line} has {len(model.cells)}"
                )
            row.cells.extend([""] * missing)
    return Table(path, header.cells if header else None, rows, separator)


def column_key(name: str) -> str:
    """One spelling for `Episode Return`, `episode-return` and `episode_return`."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def format_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """CSV text. Numbers keep every digit and `None` is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, so pass numbers as
    numbers.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(_defused, row) for row in (header, *rows))
    return text.getvalue()


def _defused(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # A name that was not UTF-8 on disk holds surrogates, which no file can.
    cell = cell.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a number."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if _NOT_FINITE.fullmatch(text):
        return {"": float(text)}
    return {
        mark: float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(text)
    }


def _marks_shown(readings: Iterable[dict[str, float]]) -> set[str]:
    """The decimal marks of the cells that can be read only one way."""
    return {mark for reading in readings if len(reading) == 1 for mark in reading if mark}


def _split(lines: list[str], separator: str) -> list[Row]:
    """The non-blank rows, without their trailing empty cells."""
    if separator == _WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for record in reader:
        cells = [cell.strip() for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(line, cells))
        line = reader.line_num + 1
    return rows


def _guess_separator(lines: list[str]) -> str:
    sample = [line for line in lines if line.strip()][:_SAMPLE_ROWS]
    unquoted = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in sample]

    def is_common(separator: str) -> bool:
        return 2 * sum(separator in line for line in unquoted) > len(sample)

    def share_of_numbers(separator: str) -> float:
        cells = [cell for row in _split(sample, separator) for cell in row.cells if cell]
        # "1," is a number followed by a separator, not one with a decimal comma.
        numbers = [cell for cell in cells if _readings(cell) and not cell.endswith(",")]
        return len(numbers) / max(len(cells), 1)

    # Commas and spaces also occur inside cells, so they come last, and must earn their place.
    for separator in ";\t|":
        if is_common(separator):
            return separator
    return max(filter(is_common, (",", _WHITESPACE)), key=share_of_numbers, default=",")


def _header_index(rows: list[Row]) -> int | None:
    def is_words(row: Row) -> bool:
        has_word = any(cell.lower() not in _MISSING for cell in row.cells)
        return has_word and not any(map(_readings, row.cells))

    if not rows:
        return None
    # What pandas writes for a frame whose columns have no names.
    if len(rows[0].cells) > 1 and rows[0].cells == ["", *map(str, range(len(rows[0].cells) - 1))]:
        return 0
    # Titles and export details are narrower than the table below them.
    widest = max(range(len(rows)), key=lambda index: len(rows[index].cells))
    if not is_words(rows[widest]):
        return 0 if is_words(rows[0]) else None
    return widest
