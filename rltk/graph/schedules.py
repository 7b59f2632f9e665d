"""Values that follow the step count."""

import itertools
import numbers
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.checks import checked_arguments
from rltk.graph.types import TensorLike


def schedule(
    step: TensorLike,
    points: float | Sequence[tuple[float, float]],
    *,
    interpolate: bool = True,
    dtype: tf.DType = tf.float32,
    name: str | None = None,
) -> tf.Tensor:
    """The value at `step` of a line through `(step, value)` points, level beyond both ends.

    Args:
        step: A scalar.
        points: Points in order of step, where a repeated step is a jump; or one constant.
        interpolate: If false, each value holds until the next point.
        dtype: Float type of the result.
        name: Name scope.
    """
    with checked_arguments("schedule", name) as check:
        if isinstance(points, numbers.Real):
            return tf.constant(points, dtype)
        table = np.asarray(points, np.float64)
        if table.shape[1:] != (2,) or not len(table) or not (np.diff(table[:, 0]) >= 0).all():
            raise check.error("points", "(step, value) pairs in order of step", points)
        step = tf.cast(check.tensor("step", step, ""), tf.float64)
        value = tf.constant(table[-1, 1], tf.float64)
        for (start, before), (end, after) in reversed(list(itertools.pairwise(table))):
            piece = tf.constant(before, tf.float64)
            if interpolate and end > start:
                piece += tf.nn.relu(step - start) * ((after - before) / (end - start))
            value = tf.where_v2(step < end, piece, value)
        return tf.cast(value, dtype)
