"""Painting a picture of any size: the whole of it, then ever smaller patches."""

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image
from tqdm import tqdm

from rltk.files import PathLike
from rltk.graph.fusion import compiled
from rltk.graph.sessions import NestCallable, open_session
from rltk.painting import Painter, Painting, Scene, refine_strokes, render_alpha
from rltk.painting.easel import Easel
from rltk.painting.files import SHIPPED_ACTOR, load_weights
from rltk.painting.masks import make_mask
from rltk.painting.settings import PictureSettings
from rltk.painting.weights import actor_file

_WINDOWS = 4
# A level has twice the last one's resolution, and this many times its strokes.
_GROWTH = 2.8
_FIRST_STROKES = 30
# The share of proposed strokes that are kept; refining one costs far more than proposing it.
_KEPT, _KEPT_IF_REFINED = 0.25, 0.6
# A stroke must remove this much squared error, summed over its patch, to be worth painting.
_LEAST_GAIN = 2e-3
_DISCOURAGEMENT = 0.8


class Studio:
    """A trained painter, ready for pictures. `close` it when done.

    Args:
        actor: An actor file or its run folder.
        refine: Gradient steps on each action.
        threads: CPU threads inside one op.
        saliency_weights: For an actor that is shown saliency masks.
    """

    def __init__(
        self, actor: Path, refine: int, threads: int = 1, saliency_weights: str = ""
    ) -> None:
        self._settings = settings = load_weights(actor, "actor")[0]
        self._margin, self._kept = settings.image_size // 4, _KEPT_IF_REFINED if refine else _KEPT
        self._mask = make_mask(settings.mask, saliency_weights) if settings.mask_input else None
        with tf.Graph().as_default():
            self._painter = Painter(settings)
            file = actor_file(self._painter, actor)
            self.easel = Easel(self._painter.brush, settings.image_size)
            side = settings.image_size + 2 * self._margin
            feeds = (
                tf.placeholder(tf.float32, [_WINDOWS, side, side, 7]),
                tf.placeholder(tf.int32, []),
            )
            inner = slice(self._margin, -self._margin)
            # A mask may use ops that XLA lacks.
            masks = [self._mask(feeds[0][:, inner, inner, 3:6])] if self._mask else []
            proposals = compiled(functools.partial(self._build, refine))(*feeds, *masks)
            self._session = open_session(threads)
            file.load(self._session)
            self.easel.attach(self._session)
            self._propose = NestCallable(self._session, proposals, feeds)

    def close(self) -> None:
        self._session.close()

    def paint(self, image: np.ndarray, strokes: int) -> Painting:
        """At most `strokes` strokes for a uint8 `[H, W, 3]` image; fewer if more would not help."""
        settings, brush = self._settings, self._painter.brush
        empty = np.zeros((0, brush.stroke_size), np.float32), np.zeros((0, 3))
        painting = Painting(
            brush, settings.image_size, settings.blank, len(image), image.shape[1], *empty
        )
        longest = max(image.shape[:2])
        sharp = max(0, round(math.log2(longest / settings.image_size)))
        affordable = max(0, round(math.log(strokes / _FIRST_STROKES * (1 - 1 / _GROWTH), _GROWTH)))
        shares = np.cumsum(_GROWTH ** np.arange(1 + min(sharp, affordable)))
        with tqdm(total=strokes, unit="stroke", disable=None, leave=False) as bar:
            for level, share in enumerate(shares / shares[-1]):
                zoom, added = settings.image_size * 2**level / longest, [empty]
                quota = round(share * strokes) - len(painting.strokes)
                for some, corners in self._paint_level(image, painting, zoom, quota):
                    frames = (
                        np.column_stack([corners, np.full(len(some), settings.image_size)]) / zoom
                    )
                    added.append((some, frames))
                    bar.update(len(some))
                parts = zip((painting.strokes, painting.frames), *added, strict=True)
                joined, frames = map(np.concatenate, parts)
                painting = dataclasses.replace(painting, strokes=joined, frames=frames)
        return painting

    def _build(
        self, refine: int, windows: tf.Tensor, step: tf.Tensor, mask: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Strokes and their alpha maps. The actor sees a patch, without the margin."""
        canvas, target, weights = windows[..., :3], windows[..., 3:6], windows[..., 6]
        # Beyond the picture's edge there is nothing left to paint.
        shown = target + weights[..., None] * (canvas - target)
        inner = slice(self._margin, -self._margin)
        scene = Scene(shown[:, inner, inner], target[:, inner, inner], tf.fill([_WINDOWS], step))
        brush, action = self._painter.brush, self._painter.act(scene._replace(mask=mask))
        renderer = functools.partial(
            render_alpha, brush=brush, size=self._settings.image_size, margin=self._margin
        )
        if refine:
            # A position matters far more than the same change in any other number.
            rate = np.where(brush.named("row") | brush.named("column"), 0.04, 0.08)
            # The action is what moves, so that strokes keep within this step's width.
            limits = self._painter.strokes(tf.ones_like(action), scene.step)
            action = refine_strokes(
                canvas,
                target,
                tf.reshape(action, tf.shape(limits)),
                lambda shapes: renderer(shapes * limits[..., :-3]),
                refine,
                rate=rate,
                weights=weights,
            )
        strokes = self._painter.strokes(action, scene.step)
        return strokes, renderer(strokes[..., :-3])

    def _paint_level(
        self, image: np.ndarray, painting: Painting, zoom: float, quota: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields strokes `[N, S]` with the corners `[N, 2]` of their patches, in zoomed pixels."""
        settings, canvas = self._settings, self.easel.draw(painting, zoom)
        sheet = _Sheet(
            canvas, _resized(image, zoom, canvas.shape), settings.image_size, self._margin
        )
        recent = collections.deque[float](maxlen=200)
        last_step = settings.episode_length - 1
        for round_index in range(math.ceil(2 * quota / self._kept / settings.strokes_per_step)):
            corners = sheet.worst_patches(_WINDOWS)
            if quota <= 0 or not corners:
                return
            windows = [sheet.window(corner) for corner in corners]
            step = last_step if len(painting.strokes) else min(round_index, last_step)
            proposed = self._propose((np.stack((windows * _WINDOWS)[:_WINDOWS]), step))
            # A blank canvas needs every stroke that helps.
            is_choosy = recent and len(painting.strokes)
            least = max(np.quantile(recent, 1 - self._kept) if is_choosy else 0, _LEAST_GAIN)
            for corner, window, strokes, alphas in zip(corners, windows, *proposed, strict=False):
                kept: list[int] = []
                for index, (stroke, alpha) in enumerate(zip(strokes, alphas, strict=True)):
                    change = alpha[..., None] * (stroke[-3:] - window[..., :3])
                    error = window[..., 3:6] - window[..., :3]
                    recent.append(float(np.sum(window[..., 6:] * change * (2 * error - change))))
                    if recent[-1] >= least and len(kept) < quota:
                        window[..., :3] += change
                        kept.append(index)
                sheet.review(corner, _DISCOURAGEMENT ** (1 - len(kept) / len(strokes)))
                quota -= len(kept)
                yield strokes[kept], np.tile(corner, (len(kept), 1))


class _Sheet:
    """One level's canvas, target and weights side by side, and where the error is."""

    def __init__(self, canvas: np.ndarray, target: np.ndarray, size: int, margin: int) -> None:
        self._size, self._margin = size, margin
        # Patches start at multiples of the margin, and the last ones may overhang.
        cells = [max(-(-side // margin), size // margin) for side in canvas.shape[:2]]
        pads = [
            (margin, (n + 1) * margin - side) for n, side in zip(cells, canvas.shape, strict=False)
        ]
        pictures = np.pad(np.concatenate([canvas, target], -1), [*pads, (0, 0)], "edge")
        weights = np.pad(np.ones_like(canvas[..., :1]), [*pads, (0, 0)])
        self._planes = np.concatenate([pictures, weights], -1)
        self._errors = self._cell_errors(self._planes)
        self._hope = np.ones([n - size // margin + 1 for n in cells])

    def window(self, corner: tuple[int, int]) -> np.ndarray:
        """A view of the patch at `corner`, with its margin."""
        side = self._size + 2 * self._margin
        return self._planes[corner[0] : corner[0] + side, corner[1] : corner[1] + side]

    def worst_patches(self, count: int) -> list[tuple[int, int]]:
        """The corners of up to `count` patches with much error, whose windows do not overlap."""
        cells, corners = self._size // self._margin, list[tuple[int, int]]()
        sums = np.pad(self._errors[1:-1, 1:-1].cumsum(0).cumsum(1), [(1, 0), (1, 0)])
        sums = sums[cells:] - sums[:-cells]
        worth = (sums[:, cells:] - sums[:, :-cells]) * self._hope
        while len(corners) < count and worth.max() > _LEAST_GAIN:
            row, column = map(int, np.unravel_index(worth.argmax(), worth.shape))
            corners.append((row * self._margin, column * self._margin))
            worth[_around(row, cells + 1), _around(column, cells + 1)] = 0
        return corners

    def review(self, corner: tuple[int, int], hope: float) -> None:
        """Measures a window again, and scales the hope that it and its neighbours can improve."""
        row, column = (x // self._margin for x in corner)
        errors = self._cell_errors(self.window(corner))
        self._errors[row : row + len(errors), column : column + len(errors)] = errors
        self._hope[_around(row, 1), _around(column, 1)] *= hope**0.5
        self._hope[row, column] *= hope**0.5

    def _cell_errors(self, planes: np.ndarray) -> np.ndarray:
        errors = np.square(planes[..., :3] - planes[..., 3:6]).sum(-1) * planes[..., 6]
        cells = errors.reshape(len(errors) // self._margin, self._margin, -1, self._margin)
        return cells.sum((1, 3), dtype=np.float64)


def _around(index: int, reach: int) -> slice:
    return slice(max(index - reach, 0), index + reach + 1)


def _resized(image: np.ndarray, zoom: float, shape: tuple[int, ...]) -> np.ndarray:
    """`image` at exactly `zoom`, where the last row and column may lie partly outside it."""
    height, width = shape[0] / zoom, shape[1] / zoom
    extra = [
        (0, max(math.ceil(x) - side, 0))
        for x, side in zip((height, width), image.shape, strict=False)
    ]
    padded = Image.fromarray(np.pad(image, [*extra, (0, 0)], "edge"))
    method = Image.Resampling.BOX if zoom <= 0.5 else Image.Resampling.BICUBIC
    return np.asarray(
        padded.resize((shape[1], shape[0]), method, (0, 0, width, height))
    ) / np.float32(255)


def paint_picture(
    image: np.ndarray, strokes: int = 2_000, *, refine: int = 20, actor: PathLike | None = None
) -> tuple[Painting, np.ndarray]:
    """Paints a uint8 `[H, W, 3]` image. Returns the strokes, and the float32 canvas in [0, 1].

    Args:
        image: Of any size.
        strokes: The most to use.
        refine: Gradient steps on each action; 0 keeps strokes as the actor drew them.
        actor: An actor file or its run folder. By default the shipped one.
    """
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise ValueError(
            f"paint_picture: `image` must be uint8 [H, W, 3], got {image.dtype} {list(image.shape)}"
        )
    settings = PictureSettings(strokes=strokes, refine=refine)
    with contextlib.closing(Studio(Path(actor or SHIPPED_ACTOR), settings.refine)) as studio:
        painting = studio.paint(image, settings.strokes)
        return painting, studio.easel.draw(painting)
