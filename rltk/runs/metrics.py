"""Progress as metrics.csv and TensorBoard events."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError, warn
from rltk.files import GrowingFile, writing
from rltk.tables import format_csv

Row = dict[str, float]


class MetricsLog:
    """Continues a run's logs from `rows`, dropping whatever was logged after `step`."""

    def __init__(self, folder: Path, rows: list[Row], step: int) -> None:
        self.rows = rows
        self._path = folder / "metrics.csv"
        self._columns: list[str] = []
        # What metrics.csv holds, or `None` while it lags behind the rows.
        self._written: GrowingFile | None = None
        self.flush()
        self.events = EventFile(folder)
        # Tells TensorBoard to forget the steps that a killed run took past its checkpoint.
        self.events.add_event(step=step + 1, session_log=tf.SessionLog(status=tf.SessionLog.START))

    def add(self, row: Row) -> None:
        """Logs one row, which has a `step`."""
        self.rows.append(row)
        if self._written and row.keys() <= set(self._columns):
            line = format_csv(self._columns, [self._cells(row)]).partition("\n")[2]
            written, self._written = self._written, None
            with self._unless_held():
                self._written = written if written.append(line.encode()) else None
        else:
            self._written = None
        self.flush()
        scalars = [{"tag": name, "simple_value": row[name]} for name in row if name != "step"]
        self.events.add_summary(tf.Summary(value=scalars), int(row["step"]))

    def add_summaries(self, step: int, serialized: bytes) -> None:
        """Sends the value of a summary tensor to TensorBoard."""
        self.events.add_summary(tf.Summary.FromString(serialized), step)

    def close(self) -> None:
        self.events.close()

    def flush(self) -> None:
        """Rewrites metrics.csv if it lags behind the rows."""
        if self._written:
            return
        # Sorted, so that the order does not depend on which metric a seed happens to log first.
        names = {name for row in self.rows for name in row} - {"step"}
        self._columns = ["step", *sorted(names, key=lambda name: ("/" in name, name))]
        text = format_csv(self._columns, [self._cells(row) for row in self.rows])
        with self._unless_held():
            self._written = GrowingFile(self._path, text.encode())

    @contextlib.contextmanager
    def _unless_held(self) -> Iterator[None]:
        """On Windows nothing can write to a file that a spreadsheet has open."""
        try:
            yield
        except UserError as error:
            if not isinstance(error.__cause__, PermissionError):
                raise
            warn(
                f"{error}. If another program has it open, close that. No row is lost: the file "
                "is rewritten once it can be, or when the run is resumed"
            )

    def _cells(self, row: Row) -> list[Any]:
        return [row.get(name) for name in self._columns]


class EventFile:
    """A new file of TensorBoard events in `folder`. Unlike `FileWriter`, it reports a full disk."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns() / 1e9:.6f}.{os.getpid()}"
        with writing(folder), self._writing():
            folder.mkdir(exist_ok=True)
            self._file = tf.io.TFRecordWriter(str(self._path))
        self.add_event(file_version="brain.Event:2")

    def add_summary(self, summary: tf.Summary, step: int) -> None:
        self.add_event(step=step, summary=summary)

    def add_event(self, **fields: Any) -> None:
        with self._writing():
            self._file.write(tf.Event(wall_time=time.time(), **fields).SerializeToString())
            self._file.flush()

    def close(self) -> None:
        with contextlib.suppress(tf.errors.OpError):
            self._file.close()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            cause = error.message.rpartition("; ")[2]
            raise UserError(f"cannot write {self._path}: {cause}") from error
