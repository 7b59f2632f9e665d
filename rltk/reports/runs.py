"""Reading what a run left in its folder."""

import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Any, Literal

from rltk.errors import UserError
from rltk.settings.flagfile import read_flagfile
from rltk.tables import Table, read_table
from rltk.text import read_text

METRICS_FILE = "metrics.csv"
_FLAGS_FILE = "flags.cfg"
_RESULT_FILE = "result.json"
_FAILURE_FILE = "failure.txt"
_MAX_NOTE_BYTES = 2**24

Status = Literal["finished", "failed", "unfinished"]


@dataclasses.dataclass(frozen=True)
class Run:
    """One run folder.

    Attributes:
        folder: Where it is.
        status: `unfinished` is a run that was killed or is still going.
        failure: The message of a failed run, on one line.
        flags: The text of each flag.
        result: What `result.json` holds; empty unless the run finished.
        metrics: The table in `metrics.csv`, if it has any rows.
    """

    folder: Path
    status: Status
    failure: str
    flags: dict[str, str | None]
    result: dict[str, Any]
    metrics: Table | None

    def curve(self, metric: str) -> dict[float, float]:
        """The logged values of `metric`, by rising step. NaN and infinity are kept."""
        table = self.metrics
        if table is None or (column := table.find_column(metric)) is None:
            return {}
        step_column = table.find_column("step")
        if step_column is None:
            raise UserError(f"{table.path} has no step column")
        points = {}
        cells = zip(table.rows, table.numbers(step_column), table.numbers(column), strict=True)
        for row, step, value in cells:
            if value is None:
                continue
            if step is None or not math.isfinite(step):
                raise UserError(f"{table.where(row, step_column)}: expected a step")
            # Of two rows for one step, the later comes from the resumed run.
            points[step] = value
        return dict(sorted(points.items()))

    def score(self, name: str) -> float | None:
        """The number called `name` in the result, if there is one."""
        value = self.result.get(name)
        return float(value) if isinstance(value, int | float) else None


def is_run_folder(path: Path) -> bool:
    """Whether `path` holds any of a run's files."""
    names = (_FLAGS_FILE, METRICS_FILE, _RESULT_FILE, _FAILURE_FILE)
    return any((path / name).is_file() for name in names)


def read_run(folder: Path) -> Run:
    """Reads a run folder. Any of its files may be absent; a damaged one is a `UserError`."""
    status: Status = "unfinished"
    failure, flags, result = "", {}, {}
    if (folder / _FAILURE_FILE).exists():
        status = "failed"
        # Named, because a message with terminal colours would be detected as binary.
        text = read_text(folder / _FAILURE_FILE, _MAX_NOTE_BYTES, "utf-8")
        # A traceback follows the message. That of a cause may start with the cause's type.
        failure = " ".join(re.split(r"\n\n(?=Traceback|[\w.]+: )", text)[0].split())
    elif (folder / _RESULT_FILE).exists():
        status = "finished"
        result = _read_result(folder / _RESULT_FILE)
    if (folder / _FLAGS_FILE).exists():
        flags = {name: text for name, text, _ in read_flagfile(folder / _FLAGS_FILE)}
    return Run(folder, status, failure, flags, result, _read_metrics(folder / METRICS_FILE))


def _read_result(path: Path) -> dict[str, Any]:
    try:
        result = json.loads(read_text(path, _MAX_NOTE_BYTES))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
    if not isinstance(result, dict):
        raise UserError(f"{path}: expected a JSON object")
    return result


def _read_metrics(path: Path) -> Table | None:
    if not path.exists():
        return None
    table = read_table(path)
    if table.rows and table.header is None:
        raise UserError(f"{path} needs a header row that names its columns")
    return table if table.rows else None
