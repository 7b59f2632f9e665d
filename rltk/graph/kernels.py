"""Gradients of layers, in the forms for which XLA has fast kernels on a CPU.

A dense layer's weight gradient has a transposed side, for which XLA's kernel is a third as fast as
its usual one. A convolution's gradients get a kernel twenty times slower inside a loop.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.compiler.tf2xla.python import xla

from rltk.graph.fusion import is_compiling
from rltk.graph.watching import watching_ops

_ONES = [1, 1, 1, 1]


def fast_gradients() -> contextlib.AbstractContextManager[None]:
    """Inside compiled functions that are traced here, gradients are plain forward products."""
    return watching_ops(_replace)


def _replace(op_type: str, _: Any, outputs: tuple[Any, ...]) -> list[tf.Tensor] | None:
    if op_type not in _FORMS or (op := outputs[0].op).type != op_type or not is_compiling():
        return None
    is_known = all(tensor.shape.is_fully_defined() for tensor in (*op.inputs, *outputs))
    is_on_cpu = tf.DeviceSpec.from_string(op.device).device_type in (None, "CPU")
    if not (is_known and is_on_cpu and outputs[0].dtype == tf.float32):
        return None
    return None if (faster := _FORMS[op_type](op)) is None else [faster]


def _product(op: tf.Operation) -> tf.Tensor | None:
    if not op.get_attr("transpose_a") or op.get_attr("transpose_b"):
        return None
    left, right = op.inputs
    (rows, height), (_, width) = _sizes(left), _sizes(right)
    # Transposing is slow too, so the way that moves fewer numbers is taken.
    if rows * height <= (rows + height) * width:
        return tf.matmul(_stored(tf.transpose(left)), right)
    return tf.transpose(_stored(tf.matmul(_stored(tf.transpose(right)), left)))


def _filter_gradient(op: tf.Operation) -> tf.Tensor | None:
    """The images convolved with the gradient, once batch and channels have changed places."""
    (images, _, gradient), shape = op.inputs, _sizes(op.outputs[0])
    if not (padding := _padding(op, _sizes(images), shape, _sizes(gradient))):
        return None
    images = _stored(tf.transpose(tf.pad(images, padding), [3, 1, 2, 0]))
    gradient = _stored(tf.transpose(gradient, [1, 2, 0, 3]))
    swapped = tf.nn.conv2d(images, gradient, _ONES, "VALID", dilations=op.get_attr("strides"))
    return _stored(tf.transpose(_stored(swapped)[:, : shape[0], : shape[1]], [1, 2, 0, 3]))


def _input_gradient(op: tf.Operation) -> tf.Tensor | None:
    """The gradient convolved with mirrored filters: one for each place within a stride."""
    (_, filters, gradient), shape = op.inputs, _sizes(op.outputs[0])
    if not (padding := _padding(op, shape, _sizes(filters), _sizes(gradient))):
        return None
    (_, down, across, _), (height, width, channels, count) = op.get_attr("strides"), _sizes(filters)
    rows, columns = -(-height // down), -(-width // across)
    filters = tf.pad(filters, [[0, -height % down], [0, -width % across], [0, 0], [0, 0]])
    filters = tf.reverse(
        tf.reshape(filters, [rows, down, columns, across, channels, count]), [0, 2]
    )
    filters = tf.reshape(tf.transpose(filters, [0, 2, 5, 1, 3, 4]), [rows, columns, count, -1])
    margins = [[0, 0], [rows - 1] * 2, [columns - 1] * 2, [0, 0]]
    blocks = _stored(tf.nn.conv2d(_stored(gradient), _stored(filters), _ONES, margins))
    size, tall, wide, _ = _sizes(blocks)
    blocks = tf.reshape(blocks, [size, tall, wide, down, across * channels])
    pixels = tf.reshape(tf.transpose(blocks, [0, 1, 3, 2, 4]), [size, tall * down, -1, channels])
    # Pixels that no filter reached have no gradient.
    pixels = tf.pad(pixels, [[0, 0], [0, down], [0, across], [0, 0]])
    return tf.slice(pixels, [0, padding[1][0], padding[2][0], 0], shape)


def _padding(op: tf.Operation, images: Any, filters: Any, outputs: Any) -> list[list[int]] | None:
    """The padding of a plain convolution with these shapes; `None` for any other kind."""
    is_plain = op.get_attr("data_format") == b"NHWC" and op.get_attr("dilations") == _ONES
    if not is_plain or images[3] != filters[2] or op.get_attr("padding") == b"EXPLICIT":
        return None
    strides = op.get_attr("strides")
    totals = [max((outputs[i] - 1) * strides[i] + filters[i - 1] - images[i], 0) for i in (1, 2)]
    return [[0, 0], *([total // 2, total - total // 2] for total in totals), [0, 0]]


def _sizes(tensor: tf.Tensor) -> list[int]:
    """Under TF1 behaviour a shape holds `Dimension` objects, which lack some arithmetic."""
    return tensor.shape.as_list()


def _stored(values: tf.Tensor) -> tf.Tensor:
    """`values`, written out in order, so that XLA cannot fold a transpose into what reads them."""
    flat = tf.reshape(values, [-1])
    with tf.get_default_graph().gradient_override_map({"XlaOptimizationBarrier": "Identity"}):
        (flat,) = xla.optimization_barrier(flat)
    return tf.reshape(flat, values.shape)


_FORMS: dict[str, Callable[[tf.Operation], tf.Tensor | None]] = {
    "Conv2DBackpropFilter": _filter_gradient,
    "Conv2DBackpropInput": _input_gradient,
    "MatMul": _product,
}
