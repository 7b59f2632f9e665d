"""Finding the height and width among the axes of an observation."""

import math
import sys

import tensorflow.compat.v1 as tf

from rltk.errors import warn

LAYOUTS = ("auto", "channels_last", "channels_first", "as_is")
SMALLEST_SIDE = 5
# A smaller table is more often a stack of vectors than a grey picture.
_SMALLEST_GREY_SIDE = 16
_MOST_COLOURS = 4


class ImageReader:
    """Arranges pictures as `[B, height, width, channels]`, and reports each shape once.

    Args:
        layout: One of `LAYOUTS`. `None` reads as "as_is" does, but warns where "auto" would not.
    """

    def __init__(self, layout: str | None) -> None:
        if layout not in (None, *LAYOUTS):
            raise ValueError(f"`image_layout` must be one of {', '.join(LAYOUTS)}, not {layout!r}")
        self.layout = layout
        self._reported: set[tuple[int, ...]] = set()

    def __call__(self, part: tf.Tensor, in_history: bool = False) -> tf.Tensor:
        """`part` with every axis of a picture but its sides as channels; anything else as it is.

        With `in_history`, `part` is one frame of a history that will be stacked as channels.
        """
        shape = tuple(part.shape.as_list()[1:])
        if len(shape) < 2 or self.layout == "as_is":
            return part
        axis = self._height_axis(shape, in_history)
        # Stacking a history gives grey frames the layout that "as_is" convolves.
        is_settled = self.layout is None and in_history and len(shape) == 2
        if shape not in self._reported and not is_settled:
            self._reported.add(shape)
            self._report(shape, axis)
        if axis is None or self.layout is None or _is_arranged(shape, axis):
            return part
        before, sides, after = math.prod(shape[:axis]), shape[axis : axis + 2], shape[axis + 2 :]
        by_pixel = tf.reshape(part, [-1, before, math.prod(sides), math.prod(after)])
        channels = before * math.prod(after)
        return tf.reshape(tf.transpose(by_pixel, [0, 2, 1, 3]), [-1, *sides, channels])

    def _height_axis(self, shape: tuple[int, ...], in_history: bool) -> int | None:
        """The axis of the height, which the width follows; `None` if this is no picture."""
        guessing = self.layout in (None, "auto")
        if len(shape) == 2:
            smallest = _SMALLEST_GREY_SIDE if guessing and not in_history else SMALLEST_SIDE
            return 0 if min(shape) >= smallest else None
        first = _has_channels_first(*shape[-3:]) if guessing else self.layout == "channels_first"
        return len(shape) - (2 if first else 3)

    def _report(self, shape: tuple[int, ...], axis: int | None) -> None:
        subject = f"an observation of shape {shape}"
        if axis is None:
            if self.layout == "auto" and min(shape) >= SMALLEST_SIDE:
                warn(
                    f"{subject} is read as a flat vector. If it is a picture, give "
                    "--image_layout=channels_last; if not, --convolutions=none"
                )
            return
        height, width = shape[axis : axis + 2]
        if min(height, width) < SMALLEST_SIDE:
            return
        channels = math.prod(shape) // (height * width)
        reading = f"{height}x{width} pixels with {channels} channel{'s' * (channels > 1)}"
        is_plain = _is_arranged(shape, axis) and (channels <= _MOST_COLOURS or height == width)
        if self.layout is None:
            if not _is_arranged(shape, axis):
                warn(
                    f"{subject} looks like {reading}, but is not convolved as such; give "
                    "FeedForward image_layout='auto', or 'as_is' to keep this network"
                )
        elif self.layout == "auto" and not is_plain:
            warn(
                f"{subject} is read as {reading}, which is a guess. Set it with --image_layout, "
                "or give --convolutions=none if it is no picture"
            )
        else:
            print(f"Reading {subject} as {reading}.", file=sys.stderr)


def _is_arranged(shape: tuple[int, ...], height_axis: int) -> bool:
    return len(shape) == 3 and height_axis == 0


def _has_channels_first(first: int, middle: int, last: int) -> bool:
    """Channels are few, and sides are alike. In doubt, channels come last, as in Gymnasium."""
    if min(middle, last) < SMALLEST_SIDE or first == middle:
        return False
    if first <= _MOST_COLOURS or middle == last:
        return True
    return first < min(middle, last) and abs(math.log(middle / last)) < math.log(middle / first)
