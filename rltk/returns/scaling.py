"""Bringing rewards, values and advantages to a steady scale."""

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import TensorLike

_DEVIATION_EPSILON = 1e-8


def normalize(x: TensorLike, *, mask: TensorLike = None, name: str | None = None) -> tf.Tensor:
    """`(x - mean) / (std + 1e-8)`, by the mean and population deviation of all of `x`.

    Where a bool `mask`, shaped like `x`, is false, an element is not counted and gives 0.
    """
    with checked_arguments("normalize", name, widen=True) as check:
        x = check.floats("x", x, "...")
        mask = tf.ones_like(x, tf.bool) if mask is None else check.bools("mask", mask, "...")
        count = tf.maximum(tf.reduce_sum(tf.cast(mask, x.dtype)), 1)

        def centre(values: tf.Tensor) -> tf.Tensor:
            mean = tf.reduce_sum(tf.where_v2(mask, values, 0)) / count
            return tf.where_v2(mask, values - mean, 0)

        # The second pass removes the first mean's rounding error, which is all that would remain
        # of equal elements, and would be scaled up.
        centred = centre(centre(x))
        variance = tf.reduce_sum(tf.square(centred)) / count
        # A square root has no gradient at 0.
        deviation = tf.sqrt(tf.where_v2(tf.equal(variance, 0), tf.ones_like(variance), variance))
        return check.narrow(centred / (deviation + _DEVIATION_EPSILON))


def clip_rewards(
    rewards: TensorLike, limit: TensorLike = 1.0, *, name: str | None = None
) -> tf.Tensor:
    """`rewards`, of any shape, clipped to `[-limit, limit]`. NaN stays NaN."""
    with checked_arguments("clip_rewards", name) as check:
        rewards = check.floats("rewards", rewards, "...")
        limit = check.floats("limit", limit, "", above=0)
        return clip_or_nan(rewards, -limit, limit)


def squash_rewards(
    rewards: TensorLike,
    limit: TensorLike = 5.0,
    *,
    negative_scale: TensorLike = 0.3,
    name: str | None = None,
) -> tf.Tensor:
    """`limit * tanh(rewards / limit)`, of any shape, times `negative_scale` where negative.

    The defaults are the optimistic clipping of IMPALA (Espeholt et al., 2018).
    """
    with checked_arguments("squash_rewards", name) as check:
        rewards = check.floats("rewards", rewards, "...")
        limit = check.floats("limit", limit, "", above=0)
        negative_scale = check.floats("negative_scale", negative_scale, "", minimum=0)
        squashed = limit * tf.tanh(rewards / limit)
        return tf.where_v2(rewards < 0, negative_scale * squashed, squashed)


def rescale_values(
    values: TensorLike, epsilon: TensorLike = 1e-3, *, name: str | None = None
) -> tf.Tensor:
    """`sign(x) * (sqrt(abs(x) + 1) - 1) + epsilon * x`, of any shape (Pohlen et al., 2018).

    A network that learns these in place of the values needs no clipping of rewards.
    """
    with checked_arguments("rescale_values", name, widen=True) as check:
        values = check.floats("values", values, "...")
        epsilon = check.floats("epsilon", epsilon, "", minimum=0)
        # The same function, in a form that keeps small values and has the right slope at 0.
        return check.narrow(values / (tf.sqrt(tf.abs(values) + 1) + 1) + epsilon * values)


def unscale_values(
    values: TensorLike, epsilon: TensorLike = 1e-3, *, name: str | None = None
) -> tf.Tensor:
    """The inverse of `rescale_values`."""
    with checked_arguments("unscale_values", name, widen=True) as check:
        values = check.floats("values", values, "...")
        epsilon = check.floats("epsilon", epsilon, "", minimum=0)
        # `root`, which is sign(x) * (sqrt(abs(x) + 1) - 1), solves a quadratic equation. This form
        # of its solution subtracts nothing, so it is exact in float32.
        slope = 1 + 2 * epsilon
        root = 2 * values / (slope + tf.sqrt(slope * slope + 4 * epsilon * tf.abs(values)))
        return check.narrow(root * (tf.abs(root) + 2))
