"""Weight gradients: how large they are, and the form for which XLA has a fast kernel on a CPU."""

import contextlib
import math
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.compiler.tf2xla.python import xla

from rltk.graph.fusion import is_compiling
from rltk.graph.watching import watching_ops

_SIZES = "rltk_gradient_sizes"


def measuring_products() -> contextlib.AbstractContextManager[None]:
    """Notes the weight gradients that are built here, for `largest_product`."""
    sizes = tf.get_collection_ref(_SIZES)

    def measure(op_type: str, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        if op_type == "Conv2DBackpropFilter" or _is_weight_gradient(op_type, outputs):
            # The last input is the gradient of the layer's output, with a row for each use.
            factors = (
                [*inputs[-1].shape[:-1], *outputs[0].shape]
                if _has_ranks(inputs[-1], *outputs)
                else []
            )
            sizes.append(math.prod(size or 1 for size in factors))

    return watching_ops(measure)


def largest_product() -> int:
    """The multiplications in the default graph's largest measured weight gradient; 0 if none."""
    return max(tf.get_collection(_SIZES), default=0)


def fast_products() -> contextlib.AbstractContextManager[None]:
    """Inside compiled functions traced here, a product's left side is transposed beforehand.

    Every dense layer's weight gradient has such a side, for which XLA's kernel is about a third as
    fast as its usual one.
    """
    return watching_ops(_replace)


def _has_ranks(*tensors: tf.Tensor) -> bool:
    return all(tensor.shape.rank is not None for tensor in tensors)


def _is_weight_gradient(op_type: str, outputs: tuple[Any, ...]) -> bool:
    if op_type != "MatMul":
        return False
    op = outputs[0].op
    return op.type == op_type and op.get_attr("transpose_a") and not op.get_attr("transpose_b")


def _replace(
    op_type: str, inputs: tuple[Any, ...], outputs: tuple[Any, ...]
) -> list[tf.Tensor] | None:
    if not (_is_weight_gradient(op_type, outputs) and is_compiling()):
        return None
    if not all(side.shape.is_fully_defined() and side.dtype == tf.float32 for side in inputs):
        return None
    left, right = inputs
    # Transposing is slow too, so the narrower side takes it.
    if left.shape[1] <= right.shape[1]:
        return [tf.matmul(_stored(tf.transpose(left)), right)]
    return [tf.transpose(_stored(tf.matmul(_stored(tf.transpose(right)), left)))]


def _stored(matrix: tf.Tensor) -> tf.Tensor:
    """`matrix`, written out row by row, so that XLA cannot fold its transpose into a product."""
    return tf.reshape(xla.optimization_barrier(tf.reshape(matrix, [-1]))[0], matrix.shape)
