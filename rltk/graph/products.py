"""The size of a graph's largest weight gradient, by which threads and compiling are chosen."""

import contextlib
import math
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.graph.watching import watching_ops

_SIZES = "rltk_gradient_sizes"


def measuring_products() -> contextlib.AbstractContextManager[None]:
    """Notes the weight gradients that are built here, for `largest_product`."""
    sizes = tf.get_collection_ref(_SIZES)

    def measure(op_type: str, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        is_product = op_type == "MatMul" and outputs[0].op.type == op_type
        is_dense = is_product and outputs[0].op.get_attr("transpose_a")
        if is_dense or op_type == "Conv2DBackpropFilter":
            # The last input is the gradient of the layer's output, with a row for each use.
            gradient, weights = inputs[-1].shape, outputs[0].shape
            if gradient.rank and weights.rank:
                factors = gradient.as_list()[:-1] + weights.as_list()
                sizes.append(math.prod(size or 1 for size in factors))

    return watching_ops(measure)


def largest_product() -> int:
    """The multiplications in the default graph's largest measured weight gradient; 0 if none."""
    return max(tf.get_collection(_SIZES), default=0)
