"""Drawing a `Painting` at any size, touching only the pixels near each stroke."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.fusion import compiled
from rltk.graph.sessions import NestCallable
from rltk.painting import Brush, Painting
from rltk.painting.render import edge_alpha

_TILE, _TILES = 32, 64
# A stroke may reach this far outside its unit square.
_REACH = 0.5


class Easel:
    """The analytic renderer, on tiles. It builds in the default graph; `attach` a session."""

    def __init__(self, brush: Brush, size: int) -> None:
        def sample(shapes: tf.Tensor, grid: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            top, left, pitch = tf.split(grid, 3, -1)
            row, column = np.indices((_TILE, _TILE), np.float32).reshape(2, -1) + 0.5
            parts = tf.split(shapes, len(brush.fields), -1)
            distance, opacity = brush.field(parts, top + pitch * row, left + pitch * column, size)
            return distance, opacity * edge_alpha(distance / pitch)

        self._fields = len(brush.fields)
        self._inputs = tuple(tf.placeholder(tf.float32, [_TILES, n]) for n in (self._fields, 3))
        self._outputs = compiled(sample)(*self._inputs)

    def attach(self, session: tf.Session) -> None:
        self._call = NestCallable(session, self._outputs, self._inputs)

    def draw(self, painting: Painting, zoom: float = 1.0) -> np.ndarray:
        """The finished picture, float32 `[H, W, 3]`, with `zoom` pixels for each of its own."""
        *_, canvas = self.progress(painting, zoom)
        return canvas

    def progress(self, painting: Painting, zoom: float) -> Iterator[np.ndarray]:
        """One array, yielded blank and again after each stroke that shows, or at the end."""
        shape = [math.ceil(round(side * zoom, 6)) for side in (painting.height, painting.width)]
        canvas = np.full((*shape, 3), painting.background, np.float32)
        frames, latest = painting.frames * zoom, None
        tiles = self._tiles(painting.strokes, frames, shape)
        while chunk := list(itertools.islice(tiles, _TILES)):
            index, corners = np.array(chunk)[:, 0], np.array(chunk)[:, 1:]
            grid = np.column_stack([corners - frames[index, :2], np.ones(len(chunk))])
            _, alphas = self._sample(painting.strokes[index], grid / frames[index, 2:])
            for (stroke, top, left), alpha in zip(chunk, alphas, strict=True):
                if stroke != latest:
                    yield canvas
                latest, part = stroke, canvas[top : top + _TILE, left : left + _TILE]
                alpha = alpha[: part.shape[0], : part.shape[1], None]
                part += alpha * (painting.strokes[stroke, self._fields :] - part)
        yield canvas

    def _tiles(
        self, strokes: np.ndarray, frames: np.ndarray, shape: list[int]
    ) -> Iterator[tuple[int, int, int]]:
        """Each stroke's index, with the corner of each tile of a box that bounds it."""
        pitch = (1 + 2 * _REACH) / _TILE
        for index, (top, left, side) in enumerate(frames):
            if index % _TILES == 0:
                some = strokes[index : index + _TILES]
                distances, _ = self._sample(
                    some, np.tile([-_REACH, -_REACH, pitch], (len(some), 1))
                )
            cells = np.argwhere(distances[index % _TILES] < pitch + 1 / side)
            if len(cells):
                box = (np.stack([cells.min(0), cells.max(0) + 1]) * pitch - _REACH) * side
                low, high = np.clip(box + np.array([top, left]) + [[0], [1]], 0, shape).astype(int)
                rows, columns = (range(a, b, _TILE) for a, b in zip(low, high, strict=True))
                yield from itertools.product([index], rows, columns)

    def _sample(self, strokes: np.ndarray, grid: np.ndarray) -> list[np.ndarray]:
        rows = np.minimum(np.arange(_TILES), len(strokes) - 1)
        outputs = self._call((strokes[rows, : self._fields], grid[rows]))
        return [output[: len(strokes)].reshape(-1, _TILE, _TILE) for output in outputs]
