"""A dense layer whose weights carry learned noise."""

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import as_key, checked_arguments
from rltk.graph.types import TensorLike


class NoisyLinear(snt.Module):
    """A dense layer with factorised Gaussian noise, for exploring (Fortunato et al., 2018).

    Args:
        output_size: Width of the layer.
        noise_scale: Each deviation starts at this, over the square root of the input's width.
        name: Name of the module.
    """

    def __init__(self, output_size: int, noise_scale: float = 0.5, name: str = "noisy") -> None:
        super().__init__(name=name)
        self._output_size, self._noise_scale = output_size, noise_scale

    def __call__(self, inputs: TensorLike, key: TensorLike = None) -> tf.Tensor:
        """Maps `[B, F]` with one draw of the weights from `key`; with none, with their means."""
        with checked_arguments("NoisyLinear") as check:
            inputs = check.floats("inputs", inputs, "B F")
            if (width := tf.dimension_value(inputs.shape[1])) is None:
                raise check.error("inputs", "of a known width", inputs.shape.as_list())
        self._initialize(width, inputs.dtype)
        outputs = tf.matmul(inputs, self.w) + self.b
        if key is None:
            return outputs
        sizes = [width, self._output_size]
        noise = tf.random.stateless_normal([sum(sizes)], as_key(key), dtype=inputs.dtype)
        before, after = tf.split(tf.sign(noise) * tf.sqrt(tf.abs(noise)), sizes)
        # The noise is an outer product, so the noisy matrix itself is never needed.
        return outputs + (tf.matmul(inputs * before, self.w_std) + self.b_std) * after

    @snt.once
    def _initialize(self, width: int, dtype: tf.DType) -> None:
        bound, shape = width**-0.5, [width, self._output_size]
        deviation = tf.constant(self._noise_scale * bound, dtype)
        self.w = tf.compat.v2.Variable(tf.random_uniform(shape, -bound, bound, dtype), name="w")
        self.b = tf.compat.v2.Variable(tf.random_uniform(shape[1:], -bound, bound, dtype), name="b")
        self.w_std = tf.compat.v2.Variable(tf.fill(shape, deviation), name="w_std")
        self.b_std = tf.compat.v2.Variable(tf.fill(shape[1:], deviation), name="b_std")
