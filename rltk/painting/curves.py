"""Brushes that draw a round tip along a quadratic Bezier curve."""

import itertools
import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.fusion import computed_once
from rltk.painting.brushes import TINY, Brush, Outline, circle_path, length_of, radius_of

# The analytic renderer and SVG join this many straight pieces.
_PIECES = 6
_STAMPS = 100
# Later discs overwrite earlier ones, so a point shows the opacity of a tip this many radii ahead,
# on average across the stroke.
_LEAD = math.pi / 4
_ROBOT_WIDTH, _ROBOT_REACH = 0.01, 0.3


class Curve(Brush):
    """A curve whose width and opacity change from end to end (Huang, Heng and Zhou, 2019).

    Its control point is `start + bend * (end - start)` on each axis.
    """

    fields: tuple[str, ...] = (
        *("start_row", "start_column", "bend_down", "bend_across", "end_row", "end_column"),
        *("start_width", "end_width", "start_opacity", "end_opacity"),
    )

    def field(
        self, shape: Sequence[tf.Tensor], row: tf.Tensor, column: tf.Tensor, size: int
    ) -> tuple[tf.Tensor, tf.Tensor | float]:
        shape = self._as_curve(shape, tf)
        # The distance is least at this place, so the place's own gradient would add nothing.
        place = computed_once(tf.stop_gradient(_nearest_place(shape, row, column, size)))
        piece = tf.floor(place)
        squared = (place * (2 * piece + 1) - piece * (piece + 1)) / _PIECES**2
        y, x, radius = _tip(shape, place / _PIECES, squared, size)
        dy, dx, end, span = _fading_axis(shape, size, tf)
        fading = tf.clip_by_value((end - row * dy - column * dx) / span, 0, 1)
        return length_of(row - y, column - x) - radius, shape[9] + fading * (shape[8] - shape[9])

    def raster(self, shape: np.ndarray, size: int) -> np.ndarray:
        numbers, t = self._as_curve(list(shape), np), np.arange(_STAMPS) / _STAMPS
        rows, columns, _ = _tip(numbers, t, t * t, size)
        widths, opacities = (numbers[i] + t * (numbers[i + 1] - numbers[i]) for i in (6, 8))
        radii = 1 + (widths * size / 2).astype(np.int32)
        cells = np.arange(2 * size, dtype=np.int32)
        down, across = (
            np.square(cells - np.minimum(x * 2 * size, 2 * size - 1).astype(np.int32)[:, None])
            for x in (rows, columns)
        )
        is_covered = across[:, None] <= (radii[:, None] ** 2 - down)[..., None]
        last = (is_covered * np.arange(1, _STAMPS + 1, dtype=np.uint8)[:, None, None]).max(0)
        return np.append(0, opacities)[last]

    def outline(self, shape: np.ndarray, size: int) -> Outline:
        numbers = self._as_curve(shape.tolist(), np)
        path = "".join(itertools.starmap(_piece_path, itertools.pairwise(_joints(numbers, size))))
        dy, dx, end, span = _fading_axis(numbers, size, np)
        axis = (end - span) * dx, (end - span) * dy, end * dx, end * dy
        return Outline(path, (numbers[8], numbers[9]), axis)

    def canonical(self, shapes: np.ndarray) -> np.ndarray:
        shapes = self.as_drawn(shapes)
        backwards = shapes[..., [4, 5, 2, 3, 0, 1, 7, 6, 9, 8][: len(self.fields)]]
        backwards[..., 2:4] = 1 - backwards[..., 2:4]
        return np.where(shapes[..., :1] > shapes[..., 4:5], backwards, shapes)

    def _as_curve(self, shape: Sequence[Any], library: ModuleType) -> Sequence[Any]:
        return shape


class RobotCurve(Curve):
    """A thin, opaque curve that spans at most 0.3 of the canvas (Schaldenbrand and Oh, 2021)."""

    fields = Curve.fields[:6]

    def as_drawn(self, shapes: np.ndarray) -> np.ndarray:
        return np.stack(self._as_curve(list(np.moveaxis(shapes, -1, 0)), np)[:6], -1)

    def _as_curve(self, shape: Sequence[Any], library: ModuleType) -> Sequence[Any]:
        dy, dx = shape[4] - shape[0], shape[5] - shape[1]
        share = _ROBOT_REACH / library.maximum((dy * dy + dx * dx + TINY) ** 0.5, _ROBOT_REACH)
        end = shape[0] + share * dy, shape[1] + share * dx
        return [*shape[:4], *end, _ROBOT_WIDTH, _ROBOT_WIDTH, 1.0, 1.0]


def _tip(shape: Sequence[Any], t: Any, squared: Any, size: int) -> tuple[Any, Any, Any]:
    """The tip's row, column and radius at `t`, whose square is `squared` on the true curve."""
    row, column = (
        start + t * (2 * bend * (end - start)) + squared * ((1 - 2 * bend) * (end - start))
        for start, bend, end in (shape[0:6:2], shape[1:6:2])
    )
    return row, column, radius_of(shape[6], size) + t * ((shape[7] - shape[6]) / 4)


def _joints(shape: Sequence[Any], size: int) -> list[tuple[Any, Any, Any]]:
    return [_tip(shape, i / _PIECES, (i / _PIECES) ** 2, size) for i in range(_PIECES + 1)]


def _nearest_place(
    shape: Sequence[tf.Tensor], row: tf.Tensor, column: tf.Tensor, size: int
) -> tf.Tensor:
    """For each point, where the tip reaches furthest over it, counted in pieces."""
    least = place = None
    for index, ((y0, x0, r0), (y1, x1, r1)) in enumerate(itertools.pairwise(_joints(shape, size))):
        y, x, dy, dx, growth = row - y0, column - x0, y1 - y0, x1 - x0, r1 - r0
        inverse = 1 / (dy * dy + dx * dx + TINY)
        # A tip that grows reaches furthest from beyond the foot of the perpendicular.
        lean = growth * inverse * tf.rsqrt(tf.maximum(1 / inverse - growth * growth, TINY))
        along = (y * dy + x * dx) * inverse + tf.abs(y * dx - x * dy) * lean
        along = tf.clip_by_value(along, 0, 1)
        distance = length_of(y - along * dy, x - along * dx) - (r0 + along * growth)
        place = along if least is None else tf.where_v2(distance < least, index + along, place)
        least = distance if least is None else tf.minimum(distance, least)
    return place


def _fading_axis(shape: Sequence[Any], size: int, library: ModuleType) -> tuple[Any, ...]:
    """The chord's direction, and where along it the opacity stops changing, after what span."""
    # The nudge gives a stroke of no length a direction.
    dy, dx = shape[4] - shape[0], shape[5] - shape[1] + 1e-5
    chord = (dy * dy + dx * dx + TINY) ** 0.5
    dy, dx = dy / chord, dx / chord
    end = shape[4] * dy + shape[5] * dx - _LEAD * radius_of(shape[7], size)
    return dy, dx, end, library.maximum(chord + _LEAD * (shape[6] - shape[7]) / 4, 1 / size)


def _piece_path(start: tuple[float, float, float], end: tuple[float, float, float]) -> str:
    """The outline of two discs and all between them, anticlockwise."""
    (y0, x0, r0), (y1, x1, r1) = start, end
    length = math.hypot(y1 - y0, x1 - x0)
    # Arcs that nearly close would be decided by rounding.
    if length <= 1.02 * abs(r1 - r0) + 1e-3:
        return circle_path(*start) + circle_path(*end)
    heading, turn = math.atan2(y1 - y0, x1 - x0), math.acos((r0 - r1) / length)
    right, left = heading + turn, heading - turn
    a, b, c, d = (
        f"{x + r * math.cos(angle):.4f} {y + r * math.sin(angle):.4f}"
        for (y, x, r), angle in ((start, right), (end, right), (end, left), (start, left))
    )
    return (
        f"M{a} {b}A{r1:.4f} {r1:.4f} 0 {r1 > r0:d} 0 {c}L{d}A{r0:.4f} {r0:.4f} 0 {r0 > r1:d} 0 {a}Z"
    )
