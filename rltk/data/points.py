"""Tables of numbers, from delimited text or NumPy files."""

import math
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from rltk.errors import UserError, warn
from rltk.files import PathLike
from rltk.tables import Table, read_table

MAX_VALUES = 2**27


class Points(NamedTuple):
    """Finite float64 `values` `[N, D]`, and the `names` of their D columns."""

    values: np.ndarray
    names: list[str]


def read_points(
    path: PathLike,
    columns: Sequence[str] = (),
    array: str = "",
    note: Callable[[str], None] = warn,
) -> Points:
    """Reads one point from each row of a file. A cell that is not a finite number is an error.

    Args:
        path: An `.npy` or `.npz` file of `[N]` or `[N, D]`, or anything that `read_table` reads.
        columns: The columns to keep, by name or by number from 1; by default all.
        array: The array to read from an `.npz` file that holds several.
        note: Hears of a column of row numbers, and of a first row that may be a header.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if array and suffix != ".npz":
        raise UserError(f"{path} is not an .npz file, so it has no array called {array}")
    if suffix in (".npy", ".npz"):
        return _from_array(path, _load_array(path, array), columns)
    return _from_table(read_table(path), columns, note)


def _from_table(table: Table, columns: Sequence[str], note: Callable[[str], None]) -> Points:
    if not table.rows:
        raise UserError(f"{table.path} has no rows of numbers")
    width = len(table.rows[0].cells)
    chosen = [_column_index(table, width, column) for column in columns] or list(range(width))
    if not columns and width > 1 and _has_row_numbers(table):
        note(f"{table.path}: left out column 1, which has no name and numbers the rows")
        chosen = chosen[1:]
    try:
        values = np.array([table.numbers(column) for column in chosen], np.float64).T
    except UserError as error:
        raise UserError(f"{error}. Correct it, or choose other --columns") from None
    for index, place in np.argwhere(~np.isfinite(values))[:1]:
        row, column = table.rows[index], chosen[place]
        found = repr(row.cells[column]) if row.cells[column] else "an empty cell"
        raise UserError(f"{table.where(row, column)}: expected a finite number, found {found}")
    if not table.header and _may_start_with_header(values):
        note(f"{table.path}: line {table.rows[0].line} is read as a point; remove it if a header")
    header = table.header or [""] * width
    return Points(np.ascontiguousarray(values), [header[i] or f"column {i + 1}" for i in chosen])


def _may_start_with_header(values: np.ndarray) -> bool:
    """Whether the first row counts, as years do, or lies far from the others in every column."""
    first, rest = values[0], values[1:]
    gaps = set(np.diff(first).round(9))
    if gaps == {1} or (len(first) > 2 and len(gaps) == 1 and gaps != {0}):
        return True
    if len(rest) < 2:
        return False
    low, high = rest.min(0), rest.max(0)
    return bool((np.maximum(low - first, first - high) > 2 * (high - low)).all())


def _has_row_numbers(table: Table) -> bool:
    if not table.header or table.header[0]:
        return False
    first = [row.cells[0] for row in table.rows]
    return all(cell.isdecimal() for cell in first) and len(set(first)) == len(first)


def _column_index(table: Table, width: int, column: str) -> int:
    if (named := table.find_column(column)) is not None:
        return named
    if column.isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    names = f": {', '.join(table.header)}" if table.header else ""
    raise UserError(f"{table.path} has no column {column!r}; it has columns 1 to {width}{names}")


def _from_array(path: Path, values: np.ndarray, columns: Sequence[str]) -> Points:
    values = values.reshape(len(values), -1)
    unnamed, width = Table(path, None, [], ""), values.shape[1]
    chosen = [_column_index(unnamed, width, column) for column in columns] or list(range(width))
    values = np.ascontiguousarray(values[:, chosen] if columns else values, np.float64)
    for row, place in np.argwhere(~np.isfinite(values))[:1]:
        raise UserError(
            f"{path}, row {row + 1}, column {chosen[place] + 1}: expected a finite number, found "
            f"{values[row, place]}"
        )
    return Points(values, [f"column {index + 1}" for index in chosen])


def _load_array(path: Path, name: str) -> np.ndarray:
    try:
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return _read_array(path, file)
        with zipfile.ZipFile(path) as archive:
            names = [entry.removesuffix(".npy") for entry in archive.namelist()]
            if name not in names and (name or len(names) != 1):
                raise UserError(f"{path} holds {', '.join(names) or 'nothing'}; name one --array")
            with archive.open(f"{name or names[0]}.npy") as entry:
                return _read_array(path, entry)
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged, or is not a NumPy file: {error}") from error


def _read_array(path: Path, file: IO[bytes]) -> np.ndarray:
    """Checks the header before any memory is taken."""
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.kind not in "biuf" or len(shape) not in (1, 2) or 0 in shape:
        raise UserError(f"{path}: expected real numbers [N] or [N, D], found {dtype} {list(shape)}")
    if math.prod(shape) > MAX_VALUES:
        raise UserError(f"{path} has {math.prod(shape):,} numbers; the limit is {MAX_VALUES:,}")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
