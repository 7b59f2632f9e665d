"""The last few observations, as a policy's state."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

from rltk.graph import TimeStep, where_rows
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest
from rltk.replay import merge_time


def empty_history(specs: Nest, length: int, batch_size: int) -> Nest:
    """The `[batch_size, length - 1, ...]` frames before any step; `()` if none are needed."""
    if length == 1:
        return ()
    return map_leaves(
        lambda spec: tf.zeros([batch_size, length - 1, *spec.shape.as_list()], spec.dtype), specs
    )


def extend_history(earlier: Nest, timestep: TimeStep) -> tuple[Nest, Nest]:
    """The `[B, H, ...]` frames up to `timestep`, padded as replay pads them, and the next state."""
    newest = map_leaves(lambda frame: tf.expand_dims(frame, 1), timestep.observation)
    if isinstance(earlier, tuple) and not earlier:
        return newest, ()
    earlier = map_leaves(lambda part: _zero_rows(timestep.first, part), earlier)
    frames = map_leaves(lambda *parts: tf.concat(parts, 1), earlier, newest)
    return frames, map_leaves(lambda part: part[:, 1:], frames)


def _zero_rows(rows: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
    # TFLite cannot select among uint8 values.
    wide = tf.cast(frames, tf.int32) if frames.dtype == tf.uint8 else frames
    return tf.cast(where_rows(rows, tf.zeros_like(wide), wide), frames.dtype)


def map_frames(function: Callable[[Nest], Nest], frames: Nest, length: int) -> Nest:
    """Applies a function of `[B, ...]` to each of the `[B, length, ...]` frames."""
    return map_leaves(
        lambda x: tf.reshape(x, [-1, length, *x.shape.as_list()[1:]]), function(merge_time(frames))
    )
