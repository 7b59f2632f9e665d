"""What the run loop needs from anything it trains."""

import abc
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

Totals = dict[str, tuple[float, float]]
"""For each metric, its sum and how many values that is the sum of."""


def add_totals(totals: Totals, more: Totals) -> None:
    """Adds `more` to `totals`, in place."""
    for name, (total, count) in more.items():
        earlier = totals.get(name, (0.0, 0))
        totals[name] = earlier[0] + total, earlier[1] + count


def evaluation_period(eval_every: int) -> int:
    """The steps between the points at which an evaluation may be due."""
    return 10_000 if eval_every < 0 else eval_every


class Job(abc.ABC):
    """Something to train, with all its state in the variables of one graph.

    Its constructor builds everything in the default graph, which the loop then finalises.

    Attributes:
        eval_every: Steps between calls of `evaluate`; 0 for none. With -1 there are 10,000, and at
            least ten times the `evaluation_cost`.
        evaluation_cost: Set by `evaluate`: as many training steps as would take as long.
        max_stops: How many rows of metrics one call of `advance_through` may cover.
        curve_metrics: The metrics that curve.png draws.
        fingerprint: A digest of the job's data. A run made with another is not resumed.
        fingerprinted: What the refusal calls those data, as a plural.
        older_fingerprints: What earlier releases saved for the same data, which is accepted too.
        products: The files that it writes. A new run never starts in a folder that has one.
        is_done: Set it in `start` or `advance` to end the run before `--steps`.
        summaries: A merged summary tensor, written to TensorBoard with each checkpoint.
        scalar_summaries: A cheaper one, written with each row of metrics.
        counts: Names of further columns, each the number of values behind the metric it maps to.
        checkpoint_notes: Further JSON entries for each checkpoint's manifest.
        check_stop: Set by the loop. Call it often during a long `evaluate` or `finish`: it raises
            once the user has asked to stop.
        folder: The run folder. Set by the loop before `start`.
    """

    eval_every: int = 0
    evaluation_cost: int = 0
    max_stops: int = 1
    curve_metrics: tuple[str, ...] = ("loss",)
    fingerprint: str = ""
    fingerprinted: str = "the data"
    older_fingerprints: tuple[str, ...] = ()
    products: tuple[str, ...] = ()
    is_done: bool = False
    summaries: tf.Tensor | None = None
    scalar_summaries: tf.Tensor | None = None
    counts: Mapping[str, str] = {}
    checkpoint_notes: Mapping[str, Any] = {}
    check_stop: Callable[[], None]
    folder: Path

    @abc.abstractmethod
    def start(self, session: tf.Session) -> None:
        """Gets ready to train, once the variables are initialised or restored."""

    @abc.abstractmethod
    def advance(self, until: int) -> tuple[int, Totals]:
        """Trains until step `until`, just past it, or `is_done`. Returns the step and metrics."""

    def advance_through(self, stops: Sequence[int]) -> Iterator[tuple[int, Totals]]:
        """`advance` to each of at most `max_stops` in turn.

        Nothing reads the variables before the last, so a job may train through them all at once.
        """
        return map(self.advance, stops)

    def updates_by(self, step: int) -> int:
        """How many updates are due by `step`. Define it if some steps cost far more than others.

        The loop then keeps each call of `advance` short, so that Ctrl-C is noticed soon.
        """
        return 0

    def evaluate(self) -> dict[str, float]:
        """Scores for metrics.csv. It must not change how training goes on."""
        return {}

    @abc.abstractmethod
    def finish(self, folder: Path) -> dict[str, Any]:
        """Writes the job's products into `folder`, and returns its scores for result.json."""

    def close(self) -> None:
        """Releases whatever the job holds."""
        return None


def digest(arrays: Iterable[np.ndarray]) -> str:
    """A `Job.fingerprint` of `arrays`."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(f"{array.dtype}{array.shape}".encode())
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()
