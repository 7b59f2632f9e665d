"""Greedy and epsilon-greedy choice among allowed actions."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments
from rltk.graph.indexing import max_or_nan
from rltk.graph.types import Seed, TensorLike


def mask_values(values: TensorLike, mask: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """`values` `[..., A]` with -inf wherever the bool `mask` `[..., A]` (or `None`) is false."""
    with checked_arguments("mask_values", name) as check:
        values = check.floats("values", values, "... A")
        if mask is None:
            return values
        mask = check.bools("mask", mask, "... A")
        return tf.where_v2(mask, values, tf.constant(-np.inf, values.dtype))


def greedy(values: TensorLike, *, mask: TensorLike = None, name: str | None = None) -> tf.Tensor:
    """The int32 `[...]` index of the largest allowed entry of `values` `[..., A]`.

    The lowest index wins a tie. A row with NaN or nothing allowed is an error, or -1 under XLA.
    """
    with checked_arguments("greedy", name) as check:
        values = mask_values(check.floats("values", values, "... A"), mask)
        index = tf.argmax(values, -1, output_type=tf.int32)
        return _guarded(check, index, max_or_nan(values))


def epsilon_greedy(
    values: TensorLike,
    epsilon: TensorLike,
    *,
    mask: TensorLike = None,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """Draws any allowed action with chance `epsilon`, and otherwise one of the best.

    Args:
        values: `[..., A]` action values. Ties for the best are broken at random.
        epsilon: A scalar in [0, 1], or one for each row, `[...]`.
        mask: Bool `[..., A]` of the allowed actions. A value of -inf also rules an action out.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        Int32 `[...]`. A row with NaN or nothing allowed is an error, or -1 under XLA.
    """
    with checked_arguments("epsilon_greedy", name) as check:
        values = mask_values(check.floats("values", values, "... A"), mask)
        # A computed epsilon is not checked: that would slow every step, and it only saturates.
        bounds = {} if tf.is_tensor(epsilon) else {"minimum": 0, "maximum": 1}
        epsilon = check.scalar_or("epsilon", epsilon, "...", **bounds)
        # One draw serves both choices: the first column explores, the others rank the actions.
        shape = tf.shape(values)
        shape = tf.concat([shape[:-1], shape[-1:] + 1], 0)
        noise = tf.random.stateless_uniform(shape, as_key(seed), dtype=values.dtype)
        chance, ranks = tf.split(noise, [1, -1], axis=-1)
        best = max_or_nan(values)
        explores = chance < (tf.expand_dims(epsilon, -1) if epsilon.shape.rank != 0 else epsilon)
        floor = tf.where_v2(explores, values.dtype.min, tf.expand_dims(best, -1))
        ranks = tf.where_v2(values >= floor, ranks, -tf.ones([], values.dtype))
        return _guarded(check, tf.argmax(ranks, -1, output_type=tf.int32), best)


def _guarded(check: ArgumentChecker, index: tf.Tensor, best: tf.Tensor) -> tf.Tensor:
    usable = best > -np.inf
    index = check.require("values", index, usable, "free of NaN, with an allowed entry in each row")
    return tf.where_v2(usable, index, -1)
