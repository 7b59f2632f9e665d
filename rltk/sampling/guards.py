"""What the draws share: masks, infinite logits, and the answer to a row that allows no choice."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker
from rltk.graph.types import TensorLike

HAS_A_CHOICE = "free of NaN, with an allowed entry in each row"


def masked(
    check: ArgumentChecker, argument: str, values: TensorLike, mask: TensorLike = None
) -> tf.Tensor:
    """The checked `values` `[..., A]`, with -inf wherever the bool `mask` is false."""
    values = check.floats(argument, values, "... A")
    if values.shape.rank is not None and values.shape.as_list()[-1] == 0:
        raise check.error(argument, "of shape [..., A] with A above 0", values.shape.as_list())
    if mask is None:
        return values
    mask = check.bools("mask", mask, "... A")
    return tf.where_v2(mask, values, tf.constant(-np.inf, values.dtype))


def cap_infinity(logits: tf.Tensor) -> tf.Tensor:
    """`logits` with +inf lowered to the largest float, so that a softmax shares among them."""
    largest = tf.constant(logits.dtype.max, logits.dtype)
    # Under XLA a minimum would also replace NaN.
    return tf.where_v2(logits > largest, largest, logits)


def guarded_index(
    check: ArgumentChecker,
    argument: str,
    index: tf.Tensor,
    usable: tf.Tensor,
    expected: str = HAS_A_CHOICE,
) -> tf.Tensor:
    """The int32 `index`. Where it is not `usable` it is an error, or -1 under XLA."""
    return tf.where_v2(usable, check.require(argument, index, usable, expected), -1)


def nan_unless(usable: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`values`, or NaN where they are not `usable`: what is left of a check under XLA."""
    return tf.where_v2(usable, values, tf.constant(np.nan, values.dtype))
