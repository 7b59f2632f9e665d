"""A finished painting: an ordered list of strokes, and its files."""

import dataclasses

import numpy as np

from rltk.painting.brushes import COLOUR, Brush
from rltk.tables import format_csv


@dataclasses.dataclass(frozen=True)
class Painting:
    """Strokes on a picture of any size.

    Attributes:
        brush: What they are strokes of.
        size: The canvas that each was chosen for, in pixels a side.
        background: The blank canvas, from 0 for black to 1 for white.
        height: Of the picture, in pixels.
        width: The same.
        strokes: `[N, S]`, in the order of painting.
        frames: `[N, 3]`: the top, left and side, in pixels, of the square that each lies in.
    """

    brush: Brush
    size: int
    background: float
    height: int
    width: int
    strokes: np.ndarray
    frames: np.ndarray

    def to_csv(self) -> str:
        """A row for each stroke. Positions are in the picture's pixels; `scale` is its side."""
        top, left, side = self.frames.T[..., None]
        rows, columns = self.brush.named("row"), self.brush.named("column")
        shapes, colours = np.split(self.strokes, [-len(COLOUR)], 1)
        strokes = np.hstack([self.brush.as_drawn(shapes), colours])
        table = np.where(rows | columns, side, 1) * strokes + rows * top + columns * left
        table = np.column_stack([table, side]).astype(np.float64).round(4)
        return format_csv([*self.brush.fields, *COLOUR, "scale"], table.tolist())

    def to_svg(self) -> str:
        """The painting as SVG 1.1, with one path for each stroke."""
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}">',
            f'<rect width="{self.width}" height="{self.height}" '
            f'fill="{_hex(np.full(3, self.background))}"/>',
            *map(self._svg_stroke, range(len(self.strokes))),
            "</svg>\n",
        ]
        return "\n".join(lines)

    def _svg_stroke(self, index: int) -> str:
        (top, left, side), stroke = self.frames[index], self.strokes[index].astype(np.float64)
        outline = self.brush.outline(stroke[: -len(COLOUR)], self.size)
        colour, (first, last) = _hex(stroke[-len(COLOUR) :]), outline.opacity
        path = f'<path transform="translate({left:g} {top:g})scale({side:g})" d="{outline.path}"'
        if abs(first - last) < 0.005:
            return f'{path} fill="{colour}" fill-opacity="{first:.3f}"/>'
        x1, y1, x2, y2 = outline.axis
        return (
            f'<linearGradient id="g{index}" gradientUnits="userSpaceOnUse" x1="{x1:.4f}" '
            f'y1="{y1:.4f}" x2="{x2:.4f}" y2="{y2:.4f}">'
            f'<stop stop-color="{colour}" stop-opacity="{first:.3f}"/>'
            f'<stop offset="1" stop-color="{colour}" stop-opacity="{last:.3f}"/></linearGradient>'
            f'{path} fill="url(#g{index})"/>'
        )


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Values in [0, 1] as the nearest uint8."""
    return np.rint(255 * np.clip(pixels, 0, 1)).astype(np.uint8)


def _hex(colour: np.ndarray) -> str:
    return "#" + as_bytes(colour).tobytes().hex()
