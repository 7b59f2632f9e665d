"""Builders that any network can use."""

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.nests import leaves
from rltk.graph.types import Nest, TensorLike


def flatten_nest(inputs: Nest) -> tf.Tensor:
    """Joins a nest of float `[B, ...]` tensors into one `[B, F]`."""
    parts = [tf.reshape(part, [-1, part.shape[1:].num_elements()]) for part in leaves(inputs)]
    return parts[0] if len(parts) == 1 else tf.concat(parts, axis=1)


def stack_frames(frames: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """A history `[B, H, ...]` as one input, oldest frame first. One frame is left as it is.

    Images `[height, width, C]` give `[B, height, width, H * C]`, where `C` is 1 if they have no
    channel axis. Anything else is joined end to end, as `[B, H * F]`.
    """
    with checked_arguments("stack_frames", name) as check:
        frames = check.tensor("frames", frames, "B H ...")
        if not frames.shape[1:].is_fully_defined():
            raise check.error("frames", "of known sizes after the first", frames.shape)
        length, *shape = frames.shape.as_list()[1:]
        size = frames.shape[1:].num_elements()
        if length == 1:
            return tf.squeeze(frames, 1)
        if len(shape) not in (2, 3):
            return tf.reshape(frames, [-1, size])
        pixels = shape[0] * shape[1]
        by_pixel = tf.reshape(frames, [-1, length, pixels, size // (length * pixels)])
        return tf.reshape(tf.transpose(by_pixel, [0, 2, 1, 3]), [-1, *shape[:2], size // pixels])


def dueling(value: TensorLike, advantages: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """Q-values `[..., A]` whose mean is `value` `[...]` (Wang et al., 2016)."""
    with checked_arguments("dueling", name) as check:
        value = check.floats("value", value, "...")
        advantages = check.floats("advantages", advantages, "... A")
        return value[..., None] + advantages - tf.reduce_mean(advantages, -1, keepdims=True)
