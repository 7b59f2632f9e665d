"""Shapes that are only partly known when a graph is built."""

import tensorflow.compat.v1 as tf

from rltk.graph.checks import ArgumentChecker, checked_arguments
from rltk.graph.types import TensorLike


def best_effort_shape(
    tensor: TensorLike, rank: int | None = None, *, name: str | None = None
) -> list[int | tf.Tensor]:
    """The size of each axis: an int where it is known now, and an int32 scalar tensor otherwise.

    `rank` is checked if given, and must be given if the tensor's own is unknown.
    """
    with checked_arguments("best_effort_shape", name) as check:
        axes = "..." if rank is None else " ".join(f"axis{index}" for index in range(rank))
        tensor = check.tensor("tensor", tensor, axes)
        if tensor.shape.rank is None:
            raise check.error("rank", "given for a tensor of unknown rank", None)
        sizes = tf.shape(tensor)
        known = tensor.shape.as_list()
        return [sizes[axis] if size is None else size for axis, size in enumerate(known)]


def require_rows(
    check: ArgumentChecker, argument: str, tensor: tf.Tensor, least: int = 1
) -> tf.Tensor:
    """`tensor`, which is refused if its first axis is shorter than `least`."""
    expected = "non-empty" if least == 1 else f"at least {least} long in its first axis"
    known = tf.dimension_value(tensor.shape[0])
    if known is None:
        return check.require(argument, tensor, tf.shape(tensor)[0] >= least, expected)
    if known < least:
        raise check.error(argument, expected, f"shape {tensor.shape.as_list()}")
    return tensor
