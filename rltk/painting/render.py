"""From strokes to pixels, in the graph."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import best_effort_shape, checked_arguments
from rltk.graph.fusion import computed_once
from rltk.graph.types import TensorLike
from rltk.painting.brushes import COLOUR, Brush

Renderer = Callable[[tf.Tensor], tf.Tensor]
"""From shapes `[B, K, F]` to alpha maps `[B, K, H, W]`."""


def render_alpha(
    shapes: TensorLike, brush: Brush, size: int, *, margin: int = 0, name: str | None = None
) -> tf.Tensor:
    """The analytic renderer: differentiable alpha maps `[B, K, S, S]` of `shapes` `[B, K, F]`.

    S is `size`, plus a `margin` of pixels on every side.
    """
    with checked_arguments("render_alpha", name) as check:
        shapes = check.floats("shapes", shapes, f"B K {len(brush.fields)}")
        check.integers("size", size, "", minimum=1)
        check.integers("margin", margin, "", minimum=0)
        side = size + 2 * margin
        # One long axis of pixels, which a processor's vector units like.
        centres = (np.indices((side, side)).reshape(2, -1) + 0.5 - margin) / size
        row, column = (tf.constant(x, shapes.dtype.base_dtype) for x in centres)
        distance, opacity = brush.field(tf.split(shapes, len(brush.fields), -1), row, column, size)
        alpha = computed_once(opacity * edge_alpha(distance * size))
        return tf.reshape(alpha, [*best_effort_shape(shapes, 3)[:2], side, side])


def edge_alpha(pixels: tf.Tensor) -> tf.Tensor:
    """The share of a pixel that is covered, if its centre lies so many `pixels` outside an edge."""
    return tf.clip_by_value(0.5 - pixels, 0, 1)


def raster_alpha(shapes: np.ndarray, brush: Brush, size: int) -> np.ndarray:
    """The reference raster, in NumPy: float32 `[..., size, size]` from `shapes` `[..., F]`."""
    rows = np.asarray(shapes, np.float64).reshape(-1, len(brush.fields))
    fine = np.array([brush.raster(shape, size) for shape in rows], np.float32)
    return fine.reshape(*np.shape(shapes)[:-1], size, 2, size, 2).mean((-3, -1))


def staged_alpha(
    shapes: TensorLike,
    stage: TensorLike,
    renderers: Sequence[Renderer],
    *,
    name: str | None = None,
) -> tf.Tensor:
    """Alpha maps where each row of `shapes` `[B, K, F]` uses the renderer of its `stage` `[B]`."""
    with checked_arguments("staged_alpha", name) as check:
        shapes = check.floats("shapes", shapes, "B K F")
        stage = check.integers("stage", stage, "B", minimum=0, maximum=len(renderers) - 1)
        alpha = renderers[0](shapes)
        for index, renderer in enumerate(renderers[1:], 1):
            is_chosen = tf.equal(stage, index)[:, None, None, None]
            alpha = tf.where_v2(is_chosen, renderer(shapes), alpha)
        return alpha


def blend(
    canvas: TensorLike, alpha: TensorLike, colours: TensorLike, *, name: str | None = None
) -> tf.Tensor:
    """`canvas` `[B, H, W, C]` under `alpha` `[B, K, H, W]` of `colours` `[B, K, C]`, in order."""
    with checked_arguments("blend", name) as check:
        canvas = check.floats("canvas", canvas, "B H W C")
        alpha = check.floats("alpha", alpha, "B K H W")
        colours = check.floats("colours", colours, "B K C")
        if tf.dimension_value(alpha.shape[1]) is None:
            raise check.error("alpha", "of a known number of strokes", alpha.shape)
        batch, height, width, channels = best_effort_shape(canvas, 4)
        # With channels first, the pixels are one long axis.
        planes = tf.transpose(tf.reshape(canvas, [batch, height * width, channels]), [0, 2, 1])
        planes = computed_once(planes)
        layers = tf.reshape(alpha, [batch, alpha.shape[1], 1, height * width])
        for layer, colour in zip(*(tf.unstack(x, axis=1) for x in (layers, colours)), strict=True):
            planes = (1 - layer) * planes + layer * colour[..., None]
        pixels = tf.transpose(computed_once(planes), [0, 2, 1])
        return tf.reshape(pixels, [batch, height, width, channels])


def paint_strokes(
    canvas: TensorLike, strokes: TensorLike, renderer: Renderer, *, name: str | None = None
) -> tf.Tensor:
    """`canvas` `[B, H, W, 3]` after `strokes` `[B, K, F + 3]`: each a shape, then a colour."""
    with checked_arguments("paint_strokes", name) as check:
        canvas = check.floats("canvas", canvas, "B H W 3")
        strokes = check.floats("strokes", strokes, "B K S")
        return blend(canvas, renderer(strokes[..., : -len(COLOUR)]), strokes[..., -len(COLOUR) :])
