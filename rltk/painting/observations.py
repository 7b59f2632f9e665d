"""What the painting agent sees."""

from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.types import TensorLike


class Scene(NamedTuple):
    """`canvas` and `target` `[B, W, W, 3]` in [0, 1]; integer `step` `[B]`; `mask` `[B, W, W]`."""

    canvas: tf.Tensor
    target: tf.Tensor
    step: tf.Tensor
    mask: tf.Tensor | None = None


def read_observation(observation: TensorLike, *, name: str | None = None) -> Scene:
    """The parts of the environment's integer `[B, W, W, 7]`, or `[B, W, W, 8]` with a mask."""
    with checked_arguments("read_observation", name) as check:
        observation = check.integers("observation", observation, "B W W C")
        channels = tf.dimension_value(observation.shape[-1])
        if channels not in (7, 8):
            raise check.error("observation", "of 7 or 8 channels", observation.shape)
        pixels, step = tf.cast(observation, tf.float32) / 255, observation[:, 0, 0, 6]
        mask = pixels[..., 7] if channels == 8 else None
        return Scene(pixels[..., :3], pixels[..., 3:6], tf.cast(step, tf.int32), mask)


def actor_input(scene: Scene, episode_length: int, *, name: str | None = None) -> tf.Tensor:
    """`[B, W, W, 9]`: canvas, target, step / `episode_length`, row and column, all in [0, 1].

    A mask, if the `scene` has one, is a tenth channel.
    """
    with checked_arguments("actor_input", name) as check:
        canvas = check.floats("canvas", scene.canvas, "B W W 3")
        target = check.floats("target", scene.target, "B W W 3")
        step = tf.cast(check.integers("step", scene.step, "B"), canvas.dtype.base_dtype)
        size, zeros = canvas.shape.as_list()[1], tf.zeros_like(canvas[..., :1])
        coordinates = np.indices((size, size)).transpose(1, 2, 0) / (size - 1)
        planes = [zeros + step[:, None, None, None] / episode_length, zeros + coordinates]
        if scene.mask is not None:
            planes.append(check.floats("mask", scene.mask, "B W W")[..., None])
        return tf.concat([canvas, target, *planes], -1)
