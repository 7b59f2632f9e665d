"""Brushes, renderers and refinement. These builders also work eagerly, which is quickest."""

import functools
import io

import numpy as np
import pytest
import resvg_py
import tensorflow.compat.v1 as tf
from PIL import Image

from rltk import painting
from rltk.painting import Curve, Painting, Rectangle, RobotCurve, blend, raster_alpha, render_alpha
from rltk.painting.easel import Easel
from rltk.painting.painter import BRUSHES

every_brush = pytest.mark.parametrize("brush", [kind() for kind in BRUSHES.values()], ids=BRUSHES)


def uniform(*shape):
    return np.random.default_rng(0).uniform(size=shape)


@every_brush
def test_the_analytic_renderer_is_near_the_raster(brush):
    shapes = uniform(100, 1, len(brush.fields))
    raster, alpha = raster_alpha(shapes, brush, 32), render_alpha(shapes, brush, 32).numpy()
    assert np.mean((alpha - raster) ** 2) < min(0.002, 0.1 * np.mean(raster**2))


@every_brush
def test_gradients_match_finite_differences(brush):
    count = len(brush.fields)
    shapes, weights = tf.constant(uniform(4, 1, count)), uniform(16, 16)

    def score(x):
        return tf.reduce_sum(weights * render_alpha(x, brush, 16), [1, 2, 3])

    with tf.GradientTape() as tape:
        tape.watch(shapes)
        scores = score(shapes)
    slopes = [(score(shapes + h) - score(shapes - h)) / 2e-7 for h in 1e-7 * np.eye(count)]
    np.testing.assert_allclose(
        tape.gradient(scores, shapes)[:, 0], np.transpose(slopes), 1e-4, 1e-4
    )


@every_brush
def test_a_shape_shrunk_to_a_point_has_finite_gradients(brush):
    shapes = tf.constant(
        np.repeat([[[0.0]], [[0.5 + 1 / 16]], [[1.0]]], len(brush.fields), 2), "float32"
    )
    with tf.GradientTape() as tape:
        tape.watch(shapes)
        alpha = render_alpha(shapes, brush, 8)
    assert np.isfinite(alpha).all() and np.isfinite(tape.gradient(alpha, shapes)).all()


@pytest.mark.parametrize("draw", [raster_alpha, render_alpha])
def test_a_straight_stroke_covers_a_capsule(draw):
    size, width, length = 128, 0.2, 0.5 * 128
    shape = np.array([[[0.3, 0.3, 0.5, 0.5, 0.6, 0.7, width, width, 1, 1]]])
    alpha, radius = np.array(draw(shape, Curve(), size))[0, 0], 0.5 + width * size / 4
    assert alpha.sum() == pytest.approx(2 * radius * length + np.pi * radius**2, rel=0.07)
    rows, columns = np.nonzero(alpha) - np.array([[0.3 * size - 0.5]])
    assert np.abs(0.8 * rows - 0.6 * columns).max() < radius + 1


def test_opacity_does_not_build_up():
    shape = np.array([0.2, 0.2, 0.1, 0.9, 0.8, 0.8, 0.5, 0.5, 0.4, 0.4])
    assert raster_alpha(shape, Curve(), 32).max() == pytest.approx(0.4)


def test_the_robot_brush_is_thin_opaque_and_short():
    alpha = render_alpha([[[0.505, 0.1, 0.5, 0.5, 0.505, 1]]], painting.RobotCurve(), 100)[0, 0]
    rows, columns = np.nonzero(alpha.numpy() > 0.99)
    assert set(rows) == {50} and (columns.min(), columns.max()) == (10, 39)


@pytest.mark.parametrize("brush", [Curve(), RobotCurve()], ids=["curve", "robot"])
def test_a_curves_label_runs_downwards_and_covers_the_same_pixels(brush):
    shapes = uniform(8, 2, len(brush.fields))
    shapes[..., 8:] = 1
    labels = brush.canonical(shapes)
    assert (labels[..., 0] <= labels[..., 4]).all() and (shapes[..., 0] > shapes[..., 4]).any()
    np.testing.assert_allclose(*(render_alpha(x, brush, 16) for x in (shapes, labels)), atol=0.02)


def test_blending():
    canvas, alpha, colours = uniform(2, 4, 4, 3), uniform(2, 5, 4, 4), uniform(2, 5, 3)
    np.testing.assert_array_equal(blend(canvas, 0 * alpha, colours), canvas)
    covered = blend(canvas, np.ones_like(alpha), colours)
    np.testing.assert_array_equal(
        covered, np.broadcast_to(colours[:, None, None, -1], covered.shape)
    )
    stepwise = canvas
    for k in range(5):
        stepwise = blend(stepwise, alpha[:, k : k + 1], colours[:, k : k + 1])
    np.testing.assert_allclose(blend(canvas, alpha, colours), stepwise)


def test_each_row_has_the_renderer_of_its_own_stage():
    renderers = [lambda x, value=value: tf.fill([3, 1, 2, 2], value) for value in (0.25, 0.5)]
    alpha = painting.staged_alpha(tf.zeros([3, 1, 4]), [1, 0, 1], renderers)
    assert alpha.numpy().mean((1, 2, 3)).tolist() == [0.5, 0.25, 0.5]


def test_descent_finds_the_best_colour():
    canvas, target, alpha = np.split(uniform(1, 6, 6, 7), [3, 6], -1)
    target[..., 2] = 3
    best = (alpha * (target - (1 - alpha) * canvas)).sum((1, 2)) / np.square(alpha).sum()
    fixed = tf.constant(alpha[None, ..., 0])
    strokes = painting.refine_strokes(canvas, target, np.zeros((1, 1, 4)), lambda _: fixed, 80)
    np.testing.assert_allclose(strokes[:, 0, 1:], best.clip(0, 1), atol=0.005)


def test_refinement_moves_a_shape_onto_its_target():
    renderer = functools.partial(render_alpha, brush=Rectangle(), size=16)
    canvas, truth = np.zeros((1, 16, 16, 3)), np.array([[[0.2, 0.3, 0.7, 0.9, 0.9, 0.5, 0.1]]])
    target = painting.paint_strokes(canvas, truth, renderer)
    strokes = painting.refine_strokes(canvas, target, truth + 0.1, renderer, 30)
    np.testing.assert_allclose(strokes, truth, atol=0.02)


@every_brush
def test_the_svg_and_the_tiles_show_the_same_picture(brush, session):
    strokes, frames = uniform(70, brush.stroke_size), 5 + uniform(70, 3) * [40, 70, 60]
    strokes[0], frames[0] = 0.5, (0, 0, 100)
    picture = Painting(brush, 32, 1.0, 75, 100, strokes, frames)
    easel = Easel(brush, 32)
    easel.attach(session)
    png = resvg_py.svg_to_bytes(svg_string=picture.to_svg())
    drawn = np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGB")) / 255
    assert np.mean((drawn - easel.draw(picture)) ** 2) < min(5e-4, 0.05 * drawn.var())


def test_the_csv_is_in_the_pictures_pixels():
    strokes = np.array([[0.5, 0.25, 0.1, 1, 0, 0.5]])
    picture = Painting(painting.Disc(), 32, 0, 99, 99, strokes, np.array([[10, 20, 40]]))
    assert picture.to_csv().splitlines() == [
        "centre_row,centre_column,width,red,green,blue,scale",
        "30.0,30.0,0.1,1.0,0.0,0.5,40.0",
    ]


def test_a_robot_is_told_where_its_stroke_really_ends():
    stroke, frame = [0, 0, 0.5, 0.5, 0.6, 0.8, 1, 1, 1], [10, 20, 100]
    painting = Painting(RobotCurve(), 32, 0.0, 200, 200, np.array([stroke]), np.array([frame]))
    row = painting.to_csv().splitlines()[1].split(",")
    assert list(map(float, row[4:6])) == pytest.approx([10 + 18, 20 + 24])
