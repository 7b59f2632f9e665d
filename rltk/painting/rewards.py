"""What a step of painting is worth."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments
from rltk.graph.types import Seed, TensorLike

PIXEL_REWARDS = ("l2", "l1", "l1_penalized", "cm", "cml1")
MASKED_REWARDS = ("cm", "cml1")
_L1_CAP, _MASK_FLOOR, _PENALTY = 0.2, 0.1, 10.0


def pixel_reward(
    canvas: TensorLike,
    next_canvas: TensorLike,
    target: TensorLike,
    kind: str = "l2",
    *,
    mask: TensorLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """`[B]`: how far the mean loss of a pixel fell (Schaldenbrand and Oh, 2021).

    Args:
        canvas: `[B, H, W, C]` in [0, 1], before the step.
        next_canvas: The same, after it.
        target: The picture to paint.
        kind: With e the absolute error, `l2` is e^2 and `l1` is min(e, 0.2). `l1_penalized` counts
            twice the pixels that got worse. `cm` is `l2` * (mask + 0.1); `cml1` is `l1` * mask.
        mask: `[B, H, W]` in [0, 1], for `cm` and `cml1`.
        name: Name scope.
    """
    with checked_arguments("pixel_reward", name) as check:
        if kind not in PIXEL_REWARDS:
            raise check.error("kind", f"one of {', '.join(PIXEL_REWARDS)}", repr(kind))
        canvas = check.floats("canvas", canvas, "B H W C")
        next_canvas = check.floats("next_canvas", next_canvas, "B H W C")
        target = check.floats("target", target, "B H W C")
        before, after = (
            tf.square(x - target) if kind in ("l2", "cm") else tf.minimum(abs(x - target), _L1_CAP)
            for x in (canvas, next_canvas)
        )
        gain = before - after
        if kind == "l1_penalized":
            gain += tf.minimum(gain, 0)
        if kind in MASKED_REWARDS:
            mask = check.floats("mask", mask, "B H W", minimum=0, maximum=1)
            gain *= mask[..., None] + (_MASK_FLOOR if kind == "cm" else 0)
        return tf.reduce_mean(gain, [1, 2, 3])


def gradient_penalty(
    discriminator: Callable[[tf.Tensor], tf.Tensor],
    real: TensorLike,
    fake: TensorLike,
    *,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """`[B]`: 10 (|gradient| - 1)^2 of a `discriminator`, `[B, ...]` to `[B]`, at a random mix of
    `real` and `fake` (Gulrajani et al., 2017)."""
    with checked_arguments("gradient_penalty", name) as check:
        real, fake = check.floats("real", real, "B ..."), check.floats("fake", fake, "B ...")
        rows = tf.shape(real)[0]
        shape = tf.concat([[rows], tf.ones([tf.rank(real) - 1], tf.int32)], 0)
        share = tf.random.stateless_uniform([rows], as_key(seed), dtype=real.dtype.base_dtype)
        mix = tf.ensure_shape(fake + tf.reshape(share, shape) * (real - fake), real.shape)
        slope = _slope(check, discriminator, mix)
        norm = tf.sqrt(tf.reduce_sum(tf.square(tf.reshape(slope, [rows, -1])), 1) + 1e-20)
        return _PENALTY * tf.square(norm - 1)


def _slope(
    check: ArgumentChecker, discriminator: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor
) -> tf.Tensor:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        scores = check.floats("discriminator", discriminator(x), "B")
    return tape.gradient(scores, x)
