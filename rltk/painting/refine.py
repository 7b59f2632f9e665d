"""Improving strokes by gradient descent."""

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.types import TensorLike
from rltk.painting.render import Renderer, paint_strokes

_MOMENTUM, _DECAY = 0.6, 0.9


def refine_strokes(
    canvas: TensorLike,
    target: TensorLike,
    strokes: TensorLike,
    renderer: Renderer,
    steps: int = 20,
    *,
    rate: TensorLike = 0.05,
    weights: TensorLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """`strokes`, moved within [0, 1] to lower their squared error. No gradient flows through it.

    Args:
        canvas: `[B, H, W, 3]`, before the strokes.
        target: `[B, H, W, 3]`.
        strokes: `[B, K, S]`.
        renderer: A differentiable one.
        steps: Of Adam, whose rate falls to 0 in a line.
        rate: Its first rate: a scalar, or `[S]`.
        weights: `[B, H, W]`, on each pixel's error.
        name: Name scope.
    """
    with checked_arguments("refine_strokes", name) as check:
        canvas = check.floats("canvas", canvas, "B H W 3")
        target = check.floats("target", target, "B H W 3")
        strokes = check.floats("strokes", strokes, "B K S")
        check.integers("steps", steps, "", minimum=0)
        rate = check.scalar_or("rate", rate, "S", minimum=0)
        weights = 1 if weights is None else check.floats("weights", weights, "B H W")[..., None]

        def descend(step: tf.Tensor, x: tf.Tensor, mean: tf.Tensor, square: tf.Tensor) -> tuple:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(x)
                error = weights * tf.square(paint_strokes(canvas, x, renderer) - target)
            slope, count = tape.gradient(error, x), tf.cast(step + 1, x.dtype)
            mean = _MOMENTUM * mean + (1 - _MOMENTUM) * slope
            square = _DECAY * square + (1 - _DECAY) * slope * slope
            move = mean / (1 - _MOMENTUM**count) * tf.rsqrt(square / (1 - _DECAY**count) + 1e-10)
            moved = tf.clip_by_value(x - rate * (1 - (count - 1) / max(steps, 1)) * move, 0, 1)
            shaped = [tf.ensure_shape(y, strokes.shape) for y in (moved, mean, square)]
            return step + 1, *shaped

        zeros = tf.zeros_like(strokes)
        _, refined, *_ = tf.while_loop(
            lambda step, *_: step < steps, descend, (0, strokes, zeros, zeros), back_prop=False
        )
        return tf.stop_gradient(refined)
