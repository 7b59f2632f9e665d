"""Greedy and epsilon-greedy choice among allowed actions."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import as_key, checked_arguments
from rltk.graph.fusion import is_compiling
from rltk.graph.indexing import max_or_nan
from rltk.graph.types import Seed, TensorLike
from rltk.sampling.guards import HAS_A_CHOICE, guarded_index, masked, nan_unless


def mask_values(values: TensorLike, mask: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """`values` `[..., A]` with -inf wherever the bool `mask` `[..., A]` (or `None`) is false."""
    with checked_arguments("mask_values", name) as check:
        return masked(check, "values", values, mask)


def greedy(values: TensorLike, *, mask: TensorLike = None, name: str | None = None) -> tf.Tensor:
    """The int32 `[...]` index of the largest allowed entry of `values` `[..., A]`.

    The lowest index wins a tie. A row with NaN or nothing allowed is an error, or -1 under XLA.
    """
    with checked_arguments("greedy", name) as check:
        values = masked(check, "values", values, mask)
        index = tf.argmax(values, -1, output_type=tf.int32)
        return guarded_index(check, "values", index, max_or_nan(values) > -np.inf)


def epsilon_greedy(
    values: TensorLike,
    epsilon: TensorLike,
    *,
    mask: TensorLike = None,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """Draws any allowed action with probability `epsilon`, and otherwise one of the best.

    Args:
        values: `[..., A]` action values. Ties for the best are broken at random.
        epsilon: A scalar in [0, 1], or one for each row, `[...]`.
        mask: Bool `[..., A]` of the allowed actions. A value of -inf also rules an action out.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        Int32 `[...]`. A row with NaN or nothing allowed is an error, or -1 under XLA.
    """
    with checked_arguments("epsilon_greedy", name, widen=True) as check:
        values = masked(check, "values", values, mask)
        # A computed epsilon is not checked: that would slow every step, and it only saturates.
        bounds = {} if tf.is_tensor(epsilon) else {"minimum": 0, "maximum": 1}
        epsilon = check.scalar_or("epsilon", epsilon, "...", **bounds)
        # One draw serves both choices: the first column explores, the others rank the actions.
        shape = tf.shape(values)
        shape = tf.concat([shape[:-1], shape[-1:] + 1], 0)
        noise = tf.random.stateless_uniform(shape, as_key(seed), dtype=values.dtype)
        uniform, ranks = tf.split(noise, [1, -1], axis=-1)
        explores = uniform < (tf.expand_dims(epsilon, -1) if epsilon.shape.rank != 0 else epsilon)
        ceiling = tf.where_v2(explores, values.dtype.min, tf.constant(np.inf, values.dtype))
        # Acting on the host pays for every op that reads `values`, so these are as few as can be.
        best = max_or_nan(values) if is_compiling() else tf.reduce_max(values, -1)
        floor = tf.minimum(tf.expand_dims(best, -1), ceiling)
        ranks = tf.where_v2(values >= floor, ranks, tf.constant(-1, values.dtype))
        index = tf.argmax(ranks, -1, output_type=tf.int32)
        return guarded_index(check, "values", index, best > -np.inf)


def epsilon_greedy_probs(
    values: TensorLike, epsilon: TensorLike, *, mask: TensorLike = None, name: str | None = None
) -> tf.Tensor:
    """The `[..., A]` probability that `epsilon_greedy` takes each action, as expected SARSA needs.

    `values` gets no gradient. A row with NaN or nothing allowed is an error, or NaN under XLA.
    """
    with checked_arguments("epsilon_greedy_probs", name, widen=True) as check:
        values = masked(check, "values", values, mask)
        epsilon = check.scalar_or("epsilon", epsilon, "...", minimum=0, maximum=1)[..., None]
        best = max_or_nan(values)[..., None]
        exploring = _uniform_over(values > -np.inf, values.dtype)
        exploiting = _uniform_over(tf.equal(values, best), values.dtype)
        probs = epsilon * exploring + (1 - epsilon) * exploiting
        has_choice = best > -np.inf
        probs = check.require("values", probs, has_choice, HAS_A_CHOICE)
        return check.narrow(nan_unless(has_choice & (epsilon >= 0) & (epsilon <= 1), probs))


def _uniform_over(members: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    weights = tf.cast(members, dtype)
    return weights / tf.reduce_sum(weights, -1, keepdims=True)
