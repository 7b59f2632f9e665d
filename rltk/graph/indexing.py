"""Choosing entries and rows without silent failures."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.checks import ArgumentChecker, checked_arguments
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike


def batched_index(values: TensorLike, indices: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """Picks `values[..., indices]`: `[..., A]` and integer `[...]` give `[...]`.

    An index outside 0..A-1 is an error, or NaN under XLA. Unchosen values may be infinite.
    """
    with checked_arguments("batched_index", name) as check:
        values = check.floats("values", values, "... A")
        return pick(check, "indices", values, check.integers("indices", indices, "..."))


def pick(check: ArgumentChecker, argument: str, values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """`batched_index` for builders, whose errors name their own `argument`."""
    count = tf.shape(values, out_type=tf.int64)[-1]
    indices = tf.cast(indices, tf.int64)
    inside = (indices >= 0) & (indices < count)
    indices = check.require(argument, indices, inside, "an index into the last axis")
    # A select and a sum fuse under XLA, where the gradient of a gather is a slow scatter.
    chosen = tf.equal(indices[..., None], tf.range(count))
    picked = tf.reduce_sum(tf.where_v2(chosen, values, tf.zeros([], values.dtype)), axis=-1)
    return picked + tf.where_v2(
        inside, tf.zeros([], values.dtype), tf.constant(np.nan, values.dtype)
    )


def pick_where_used(
    check: ArgumentChecker, argument: str, values: tf.Tensor, indices: tf.Tensor, used: tf.Tensor
) -> tf.Tensor:
    """`pick`, in which an index that is not `used` may be padding, such as -1. It counts as 0."""
    indices = tf.cast(indices, tf.int64)
    inside = (indices >= 0) & (indices < tf.shape(values, out_type=tf.int64)[-1])
    return pick(check, argument, values, tf.where_v2(used | inside, indices, 0))


def max_or_nan(values: tf.Tensor) -> tf.Tensor:
    """The maximum over the last axis. Unlike XLA's own, it is NaN if any entry is."""
    nan = tf.constant(np.nan, values.dtype)
    return tf.where_v2(tf.reduce_any(tf.is_nan(values), -1), nan, tf.reduce_max(values, -1))


def where_rows(condition: TensorLike, if_true: Nest, if_false: Nest) -> Nest:
    """Chooses whole rows, by a bool `[B]`, between two nests of `[B, ...]`."""

    def choose(true_rows: tf.Tensor, false_rows: tf.Tensor) -> tf.Tensor:
        rank = tf.convert_to_tensor(true_rows).shape.rank
        return tf.where_v2(tf.reshape(condition, [-1] + [1] * (rank - 1)), true_rows, false_rows)

    return map_leaves(choose, if_true, if_false)
