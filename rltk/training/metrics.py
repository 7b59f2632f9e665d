"""Progress as metrics.csv and TensorBoard events."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.files import write_text, writing
from rltk.tables import format_csv

Row = dict[str, float]


class MetricsLog:
    """Continues a run's logs from `rows`, dropping whatever was logged after `step`."""

    def __init__(self, folder: Path, rows: list[Row], step: int) -> None:
        self.rows = rows
        self._path = folder / "metrics.csv"
        self._rewrite()
        self._events_path = folder / f"events.out.tfevents.{time.time_ns() / 1e9:.6f}.{os.getpid()}"
        with self._writing_events():
            self._events = tf.io.TFRecordWriter(str(self._events_path))
        self._add_event(file_version="brain.Event:2")
        # Tells TensorBoard to forget the steps that a killed run took past its checkpoint.
        self._add_event(step=step + 1, session_log=tf.SessionLog(status=tf.SessionLog.START))

    def add(self, row: Row) -> None:
        """Logs one row, which has a `step`."""
        self.rows.append(row)
        if row.keys() <= set(self._columns):
            line = format_csv(self._columns, [self._cells(row)]).partition("\n")[2]
            with writing(self._path), self._path.open("ab") as file:
                file.write(line.encode())
        else:
            self._rewrite()
        scalars = [{"tag": name, "simple_value": row[name]} for name in row if name != "step"]
        self._add_event(step=int(row["step"]), summary=tf.Summary(value=scalars))

    def add_summaries(self, step: int, serialized: bytes) -> None:
        """Sends the value of a summary tensor to TensorBoard."""
        self._add_event(step=step, summary=tf.Summary.FromString(serialized))

    def close(self) -> None:
        with contextlib.suppress(tf.errors.OpError):
            self._events.close()

    def _rewrite(self) -> None:
        self._columns = list(dict.fromkeys(["step", *(name for row in self.rows for name in row)]))
        write_text(self._path, format_csv(self._columns, [self._cells(row) for row in self.rows]))

    def _cells(self, row: Row) -> list[Any]:
        return [row.get(name) for name in self._columns]

    def _add_event(self, **fields: Any) -> None:
        with self._writing_events():
            self._events.write(tf.Event(wall_time=time.time(), **fields).SerializeToString())
            self._events.flush()

    @contextlib.contextmanager
    def _writing_events(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            cause = error.message.rpartition("; ")[2]
            raise UserError(f"cannot write {self._events_path}: {cause}") from error
