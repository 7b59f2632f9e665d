"""Working in float32 on bfloat16 and float16 tensors.

bfloat16 rounds 0.999 to 1 and 256 + 1 to 256, and has only 128 uniform draws. float16 is little
better. So sums, averages and draws are made in float32, and only the results are rounded.
"""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.types import TensorLike


def is_half(dtype: tf.DType) -> bool:
    """Whether `dtype` is bfloat16 or float16."""
    return dtype.base_dtype in (tf.bfloat16, tf.float16)


def working_dtype(dtype: tf.DType) -> tf.DType:
    """float32 for a half-precision `dtype`, and otherwise `dtype`."""
    return tf.float32 if is_half(dtype) else dtype.base_dtype


def widened(value: TensorLike) -> tf.Tensor:
    """`value` as a tensor of its `working_dtype`."""
    tensor = tf.convert_to_tensor(value)
    return tf.cast(tensor, working_dtype(tensor.dtype))


def machine_epsilon(dtype: tf.DType) -> float:
    """The gap between 1 and the next float of `dtype`."""
    # NumPy does not know bfloat16's limits.
    return 2.0**-7 if dtype.base_dtype == tf.bfloat16 else float(np.finfo(dtype.as_numpy_dtype).eps)
