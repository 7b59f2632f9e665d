"""Moving averages, and summaries of them and of parameters."""

import re
from collections.abc import Iterable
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
    if not 0 <= decay < 1:
        raise ValueError(f"moving_average: `decay` must be in [0, 1), got {decay}")
    with checked_arguments("moving_average", name) as check:
        value = check.floats("value", value, "")
        total, weight = (state_variable(part, [], value.dtype) for part in ("total", "weight"))
        new_total = total.assign(decay * total + (1 - decay) * value)
        new_weight = weight.assign(decay * weight + (1 - decay))
        return MovingAverage(tf.div_no_nan(total, weight), tf.truediv(new_total, new_weight))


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
