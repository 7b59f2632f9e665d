"""What a brush is, and the brushes that fill a plain shape."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

COLOUR = ("red", "green", "blue")
# Keeps square roots and quotients differentiable where a shape shrinks to a point.
TINY = 1e-12


class Outline(NamedTuple):
    """One stroke for SVG, in the unit square, where x is the column and y the row.

    Attributes:
        path: Path data, filled by the non-zero rule.
        opacity: At the start and at the end of `axis`.
        axis: `(x1, y1, x2, y2)`, needed if the two opacities differ.
    """

    path: str
    opacity: tuple[float, float] = (1.0, 1.0)
    axis: tuple[float, float, float, float] = (0.0, 0.0, 1.0, 0.0)


class Brush(abc.ABC):
    """A family of shapes. A stroke is a shape's numbers, then a colour, all in [0, 1].

    Each method is told the `size`, in pixels, of the canvas that the stroke was chosen for.

    Attributes:
        fields: Names of the shape's numbers. Those that end in `row` and `column` are positions.
    """

    fields: tuple[str, ...]

    @property
    def stroke_size(self) -> int:
        """How many numbers make a stroke."""
        return len(self.fields) + len(COLOUR)

    def named(self, ending: str) -> np.ndarray:
        """`[stroke_size]`: whether each number's name ends in `ending`."""
        return np.array([name.endswith(ending) for name in (*self.fields, *COLOUR)])

    @abc.abstractmethod
    def field(
        self, shape: Sequence[tf.Tensor], row: tf.Tensor, column: tf.Tensor, size: int
    ) -> tuple[tf.Tensor, tf.Tensor | float]:
        """At points of the unit square, the distance to the edge and the opacity.

        The distance is negative inside, and never more than the true one outside. `shape` has a
        tensor for each of `fields`, which broadcasts against `row` and `column`.
        """

    @abc.abstractmethod
    def raster(self, shape: np.ndarray, size: int) -> np.ndarray:
        """The reference: one shape's opacity on a grid of `[2 * size, 2 * size]`, in NumPy."""

    @abc.abstractmethod
    def outline(self, shape: np.ndarray, size: int) -> Outline:
        """One shape for SVG."""

    def as_drawn(self, shapes: np.ndarray) -> np.ndarray:
        """`[..., len(fields)]` shapes, within any limit that drawing puts on them."""
        return shapes

    def canonical(self, shapes: np.ndarray) -> np.ndarray:
        """`[..., len(fields)]` shapes, such that one picture has one label in pre-training."""
        return self.as_drawn(shapes)


def fine_grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows `[2 * size, 1]` and columns `[1, 2 * size]` at which a raster is sampled."""
    centres = (np.arange(2 * size) + 0.5) / (2 * size)
    return centres[:, None], centres[None]


def radius_of(width: tf.Tensor | np.ndarray | float, size: int) -> tf.Tensor:
    """The radius, in the unit square, of a round tip: half a pixel plus a quarter of `width`."""
    return 0.5 / size + width / 4


def length_of(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """The length of a vector, with a finite gradient at 0."""
    return tf.sqrt(rows * rows + columns * columns + TINY)


def polygon_path(corners: np.ndarray) -> str:
    """SVG path data through `[N, 2]` (row, column) corners."""
    return "M" + " ".join(f"{x:.4f} {y:.4f}" for y, x in corners) + "Z"


def circle_path(row: float, column: float, radius: float) -> str:
    """SVG path data of an anticlockwise circle."""
    arc = f"A{radius:.4f} {radius:.4f} 0 0 0"
    left, right = f"{column - radius:.4f} {row:.4f}", f"{column + radius:.4f} {row:.4f}"
    return f"M{left}{arc} {right}{arc} {left}Z"


class Rectangle(Brush):
    """An opaque, upright rectangle between two corners."""

    fields = ("start_row", "start_column", "end_row", "end_column")

    def field(
        self, shape: Sequence[tf.Tensor], row: tf.Tensor, column: tf.Tensor, size: int
    ) -> tuple[tf.Tensor, float]:
        top, left, bottom, right = shape
        return tf.maximum(_outside(row, top, bottom), _outside(column, left, right)), 1.0

    def raster(self, shape: np.ndarray, size: int) -> np.ndarray:
        (top, left, bottom, right), (row, column) = self.canonical(shape), fine_grid(size)
        return (top <= row) & (row < bottom) & (left <= column) & (column < right)

    def outline(self, shape: np.ndarray, size: int) -> Outline:
        return Outline(polygon_path(shape[[[0, 1], [0, 3], [2, 3], [2, 1]]]))

    def canonical(self, shapes: np.ndarray) -> np.ndarray:
        return np.sort(shapes.reshape(-1, 2, 2), axis=1).reshape(shapes.shape)


def _outside(x: tf.Tensor, one_end: tf.Tensor, other_end: tf.Tensor) -> tf.Tensor:
    return tf.abs(x - (one_end + other_end) / 2) - tf.abs(other_end - one_end) / 2


class Disc(Brush):
    """An opaque disc, as wide as a `Curve`'s tip."""

    fields = ("centre_row", "centre_column", "width")

    def field(
        self, shape: Sequence[tf.Tensor], row: tf.Tensor, column: tf.Tensor, size: int
    ) -> tuple[tf.Tensor, float]:
        return length_of(row - shape[0], column - shape[1]) - radius_of(shape[2], size), 1.0

    def raster(self, shape: np.ndarray, size: int) -> np.ndarray:
        row, column = fine_grid(size)
        return np.hypot(row - shape[0], column - shape[1]) <= radius_of(shape[2], size)

    def outline(self, shape: np.ndarray, size: int) -> Outline:
        return Outline(circle_path(shape[0], shape[1], radius_of(shape[2], size)))


class Triangle(Brush):
    """An opaque triangle."""

    fields = ("a_row", "a_column", "b_row", "b_column", "c_row", "c_column")

    def field(
        self, shape: Sequence[tf.Tensor], row: tf.Tensor, column: tf.Tensor, size: int
    ) -> tuple[tf.Tensor, float]:
        corners, squares, sides = list(zip(shape[::2], shape[1::2], strict=True)), [], []
        for (y0, x0), (y1, x1) in zip(corners, corners[1:] + corners[:1], strict=True):
            y, x, dy, dx = row - y0, column - x0, y1 - y0, x1 - x0
            along = tf.clip_by_value((y * dy + x * dx) / (dy * dy + dx * dx + TINY), 0, 1)
            squares.append(tf.square(y - along * dy) + tf.square(x - along * dx))
            sides.append(y * dx - x * dy)
        distance = tf.sqrt(tf.minimum(squares[0], tf.minimum(*squares[1:])) + TINY)
        is_inside = (sides[0] * sides[1] > 0) & (sides[1] * sides[2] > 0)
        return tf.where_v2(is_inside, -distance, distance), 1.0

    def raster(self, shape: np.ndarray, size: int) -> np.ndarray:
        (row, column), corners = fine_grid(size), shape.reshape(3, 2)
        is_inside = np.zeros((2 * size, 2 * size), bool)
        # A ray from a point inside crosses an odd number of edges.
        for (y0, x0), (y1, x1) in zip(corners, np.roll(corners, 1, 0), strict=True):
            crossing = x0 + (row - y0) * (x1 - x0) / (y1 - y0 or 1)
            is_inside ^= ((y0 > row) != (y1 > row)) & (column < crossing)
        return is_inside

    def outline(self, shape: np.ndarray, size: int) -> Outline:
        return Outline(polygon_path(shape.reshape(3, 2)))

    def canonical(self, shapes: np.ndarray) -> np.ndarray:
        corners = shapes.reshape(-1, 3, 2)
        order = np.argsort(corners[..., :1], axis=1)
        return np.take_along_axis(corners, order, 1).reshape(shapes.shape)
