"""The rewritten gradients equal TensorFlow's own."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.graph.products import largest_product, measuring_products
from rltk.graph.programs import compiled_call

RANDOM = np.random.default_rng(0)


def convolution(strides, padding, **options):
    return lambda x, w: tf.nn.conv2d(x, w, [1, *strides, 1], padding, **options)


LAYERS = {
    "wide": (tf.matmul, (8, 3), (3, 5)),
    "narrow": (tf.matmul, (8, 9), (9, 2)),
    "plain": (convolution((1, 1), "VALID"), (2, 5, 6, 3), (3, 2, 3, 4)),
    "rows left over": (convolution((4, 2), "VALID"), (2, 15, 10, 3), (8, 3, 3, 4)),
    "same": (convolution((2, 3), "SAME"), (2, 8, 7, 2), (3, 4, 2, 3)),
    "stride past filter": (convolution((3, 3), "SAME"), (2, 9, 8, 2), (1, 2, 2, 3)),
}


def gradients_of(layer):
    return lambda x, w: tf.gradients(tf.reduce_sum(tf.sin(layer(x, w))), [x, w])


def check(session, function, *shapes):
    """Compares a compiled `function` with a session's. Returns the ops that it has."""
    inputs = [tf.placeholder(tf.float32, shape) for shape in shapes]
    feeds = {x: RANDOM.normal(size=x.shape) / 2 for x in inputs}
    ours, theirs = session.run([compiled_call(function, *inputs), function(*inputs)], feeds)
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-4)
    functions = session.graph.as_graph_def().library.function
    return {node.op for function in functions for node in function.node_def}


@pytest.mark.parametrize("name", LAYERS)
def test_gradients_are_rewritten_and_unchanged(session, name):
    layer, *shapes = LAYERS[name]
    assert "XlaOptimizationBarrier" in check(session, gradients_of(layer), *shapes)


@pytest.mark.parametrize("name", ["narrow", "same"])
def test_second_derivatives_pass_through_them(session, name):
    layer, *shapes = LAYERS[name]

    def curvature(x, w):
        return tf.gradients(tf.global_norm(gradients_of(layer)(x, w)), [x, w])

    check(session, curvature, *shapes)


def test_other_convolutions_are_left_alone(session):
    layer = convolution((1, 1), [[0, 0], [2, 0], [0, 1], [0, 0]])
    ops = check(session, gradients_of(layer), (2, 5, 5, 2), (3, 3, 2, 2))
    assert "XlaOptimizationBarrier" not in ops


@pytest.mark.parametrize(("name", "products"), [("wide", 8 * 3 * 5), ("plain", 2 * 3 * 5 * 72)])
def test_the_largest_weight_gradient_is_measured_even_when_compiled(session, name, products):
    layer, *shapes = LAYERS[name]
    assert largest_product() == 0
    with measuring_products():
        compiled_call(gradients_of(layer), *(tf.placeholder(tf.float32, x) for x in shapes))
    assert largest_product() == products
