"""The user's own metrics: entries of `info` at the ends of episodes."""

import collections
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import warn

_AUTOMATIC = "is_success"


class Outcomes:
    """Sums the entries called `names`, and `is_success`, over the episodes that have them."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = list(dict.fromkeys([_AUTOMATIC, *names]))
        self._expected = set(names)
        self._sums: dict[str, float] = collections.defaultdict(float)
        self._counts = collections.Counter[str]()
        self._lacking: set[str] = set()

    def add(self, info: Mapping[str, Any]) -> None:
        """Takes the `info` of one episode's last step."""
        for name in self.names:
            if (value := info.get(name)) is None:
                self._lacking.add(name)
                continue
            self._expected.add(name)
            if math.isfinite(number := _as_number(value)):
                self._sums[name] += number
                self._counts[name] += 1
            else:
                _warn_of_unusable(name)
        _warn_of_absent(self._lacking & self._expected)

    def take(self) -> dict[str, tuple[float, float]]:
        """Each entry's sum and count since the last call, under its name."""
        totals = {name: (self._sums[name], float(n)) for name, n in self._counts.items()}
        self._sums.clear()
        self._counts.clear()
        return totals

    def sum_tensors(self, info: Mapping[str, Any], done: tf.Tensor) -> tf.Tensor:
        """For a `GraphEnv`'s step: float64 `[len(names), 2]` of sums and counts where `done`."""
        found, rows = scalar_entries(info), []
        self._lacking = self._expected - found.keys()
        for name in self.names:
            if name in found:
                values = tf.cast(found[name], tf.float64)
                valid = done & tf.is_finite(values)
                parts = tf.where_v2(valid, values, 0), tf.cast(valid, tf.float64)
                rows.append(tf.reduce_sum(tf.stack(parts), axis=1))
                self._expected.add(name)
            else:
                rows.append(tf.zeros([2], tf.float64))
        return tf.stack(rows)

    def add_sums(self, sums: np.ndarray, episodes: int) -> None:
        """Takes the total of `sum_tensors` over steps in which so many `episodes` ended."""
        _warn_of_absent(self._lacking if episodes else ())
        for name, (total, count) in zip(self.names, sums.tolist(), strict=True):
            if count:
                self._sums[name] += total
                self._counts[name] += int(count)
            if count < episodes and name in self._expected - self._lacking:
                _warn_of_unusable(name)


def scalar_entries(info: Mapping[str, Any]) -> dict[str, tf.Tensor]:
    """The entries of a `GraphEnv`'s `info` that have one number for each environment, as `[B]`."""
    return {
        name: tf.reshape(value, [-1])
        for name, value in info.items()
        if tf.is_tensor(value)
        and value.shape.rank
        and value.shape[1:].num_elements() == 1
        and value.dtype != tf.string
    }


def _as_number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str | bytes) else float(np.asarray(value).item())
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _warn_of_unusable(name: str) -> None:
    warn(f"info[{name!r}] is not always one finite number; other values are left out")


def _warn_of_absent(names: Iterable[str]) -> None:
    for name in sorted(names):
        warn(f"an episode ended without a number in info[{name!r}], and is left out of its mean")
