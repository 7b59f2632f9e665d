"""Losses on an error."""

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.types import TensorLike


def huber(error: TensorLike, delta: TensorLike = 1.0, *, name: str | None = None) -> tf.Tensor:
    """Half the squared `error` up to `delta`, and linear beyond; `None` is never linear.

    Works element by element, and returns a bare tensor shaped like `error`.
    """
    with checked_arguments("huber", name) as check:
        error = check.floats("error", error, "...")
        if delta is None:
            return 0.5 * tf.square(error)
        delta = check.floats("delta", delta, "", above=0)
        inner = tf.clip_by_value(error, -delta, delta)
        return inner * (error - 0.5 * inner)
