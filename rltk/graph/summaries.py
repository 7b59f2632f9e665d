"""Moving averages, and summaries of them and of parameters."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph.checks import checked_arguments
from rltk.graph.types import TensorLike
from rltk.graph.variables import state_variable


class MovingAverage(NamedTuple):
    """`value` reads the average (0 before any update); `update` adds to it and gives the result."""

    value: tf.Tensor
    update: tf.Tensor


def moving_average(
    value: TensorLike, decay: float = 0.95, *, name: str | None = None
) -> MovingAverage:
    """A bias-corrected exponential average of a scalar, in two new non-trainable variables."""
    with checked_arguments("moving_average", name, widen=True) as check:
        value = check.floats("value", value, "")
        average = _Average("moving_average", [], value.dtype, decay)
        return check.narrow(MovingAverage(average.value, average.update(value)))


class _Average:
    def __init__(self, owner: str, shape: Sequence[int], dtype: tf.DType, decay: float) -> None:
        if not 0 <= decay < 1:
            raise ValueError(f"{owner}: `decay` must be in [0, 1), got {decay}")
        self._total = state_variable("total", shape, dtype)
        self.weight, self._decay = state_variable("weight", [], dtype), decay
        self.value = tf.div_no_nan(self._total, self.weight)

    def update(self, value: tf.Tensor) -> tf.Tensor:
        total = self._total.assign(self._decay * self._total + (1 - self._decay) * value)
        return tf.truediv(total, self.weight.assign(self._decay * self.weight + 1 - self._decay))


class MovingSummaries:
    """Bias-corrected averages of named scalars, which can be updated inside a compiled loop.

    Attributes:
        summary: A summary of them all, empty before the first update. It joins no collection.
    """

    def __init__(self, names: Sequence[str], decay: float = 0.95, name: str = "averages") -> None:
        self._count = len(names)
        with tf.name_scope(name):
            self._average = _Average("MovingSummaries", [len(names)], tf.float32, decay)
            shown = len(names) * tf.cast(self._average.weight > 0, tf.int32)
            tags, values = tf.constant(list(names))[:shown], self._average.value[:shown]
            self.summary = tf.raw_ops.ScalarSummary(tags=tags, values=values)

    def update(self, values: TensorLike) -> tf.Tensor:
        """Adds float32 `values`, one for each name, and gives the new averages."""
        with checked_arguments("MovingSummaries.update", widen=True) as check:
            return self._average.update(check.floats("values", values, str(self._count)))


def moving_summary(name: str, value: TensorLike, decay: float = 0.95) -> tf.Tensor:
    """Adds a scalar summary of `value`'s moving average, and returns the average.

    The update joins `UPDATE_OPS`, so `maybe_freeze_updates` keeps other replicas out of it.
    """
    average = moving_average(value, decay, name=f"{name}_average")
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, average.update.op)
    tf.summary.scalar(name, average.value)
    return average.value


def parameter_summaries(variables: Iterable[tf.Variable], pattern: str = "") -> tf.Tensor:
    """A merged histogram and root mean square of each variable whose name contains `pattern`.

    `pattern` is a regular expression, such as `"/w$"`. Raises `ValueError` if nothing matches.
    """
    summaries = []
    for variable in variables:
        name = variable.name.removesuffix(":0")
        if re.search(pattern, name):
            value = tf.cast(variable, tf.float32)
            summaries.append(tf.summary.histogram(f"{name}/histogram", value))
            summaries.append(tf.summary.scalar(f"{name}/rms", tf.sqrt(tf.reduce_mean(value**2))))
    if not summaries:
        raise ValueError(f"parameter_summaries: no variable's name matches {pattern!r}")
    return tf.summary.merge(summaries)
