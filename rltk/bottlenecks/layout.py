"""The shapes that the builders share, and work on more rows than fit in a cache."""

from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker
from rltk.graph.types import Nest, TensorLike


def block_axis(codebook: TensorLike) -> str:
    """The word that blocks add to a checked shape: "M" for an `[M, K, D]` codebook, else none."""
    rank = codebook.shape.rank if tf.is_tensor(codebook) else np.ndim(codebook)
    return "M" if rank == 3 else ""


def as_rows(values: tf.Tensor, codebook: tf.Tensor) -> tf.Tensor:
    """`[..., X]` as `[N, X]`; or, for a codebook with blocks, `[..., M, X]` as `[N, M, X]`."""
    kept = 1 - codebook.shape.rank
    rows = tf.reshape(values, tf.concat([[-1], tf.shape(values)[kept:]], 0))
    rows.set_shape(tf.TensorShape([None]).concatenate(values.shape[kept:]))
    return rows


def like_vectors(values: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """Undoes `as_rows`: `values` with the leading axes of `x` and their own last axis."""
    shaped = tf.reshape(values, tf.concat([tf.shape(x)[:-1], tf.shape(values)[-1:]], 0))
    shaped.set_shape(x.shape[:-1].concatenate(values.shape[-1:]))
    return shaped


def map_chunks(
    function: Callable[[tf.Tensor, tf.Tensor], Nest],
    rows: tf.Tensor,
    most_rows: TensorLike,
    dtypes: Nest,
) -> Nest:
    """Stacks `function(chunk, is_real)` over chunks of at most `most_rows` rows.

    XLA needs chunks of one size, so the last row is repeated as padding, where `is_real` is false.
    """
    total = size_of(rows, 0)
    if isinstance(total, int) and isinstance(most_rows, int) and total <= most_rows:
        whole = function(rows, tf.ones([total], tf.bool))
        return tf.nest.map_structure(lambda value: value[None], whole)

    def on_chunk(positions: tf.Tensor) -> Nest:
        return function(tf.gather(rows, tf.minimum(positions, total - 1)), positions < total)

    count = tf.maximum(total - 1, 0) // most_rows + 1
    size = (total + count - 1) // count
    positions = tf.reshape(tf.range(count * size), [count, size])
    return tf.map_fn(on_chunk, positions, fn_output_signature=dtypes)


def size_of(tensor: tf.Tensor, axis: int) -> TensorLike:
    """The size of an axis: a Python integer if it is known, and otherwise a tensor."""
    known = tf.dimension_value(tensor.shape[axis])
    return tf.shape(tensor)[axis] if known is None else known


def whole_number(check: ArgumentChecker, argument: str, value: object) -> int:
    """`value`, which sets a shape and so must be a Python integer of 1 or more."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 1:
        raise check.error(argument, "a whole number of at least 1", value)
    return int(value)
