"""The layers of the networks that judge a canvas."""

import math

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.painting.actor import cells_of


class WeightNormLayer(snt.Module):
    """A weight-normalised convolution (Salimans and Kingma, 2016), then max(x, learned floor)."""

    def __init__(
        self,
        width: int,
        name: str,
        size: int = 1,
        *,
        stride: int = 1,
        is_last: bool = False,
        gain: float = 1.0,
    ) -> None:
        super().__init__(name=name)
        self._width, self._size, self._is_last, self._first_gain = width, size, is_last, gain
        self._stride = stride

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        self._create(x.shape.as_list()[-1])
        kernel = self.gain * tf.nn.l2_normalize(self.direction, [0, 1, 2])
        x = self._convolve(x, kernel) + self.bias
        return x if self._is_last else _floored(x, self.floor)

    def _convolve(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        if (self._size, self._stride) == (5, 2):
            x, kernel = _as_product(x, kernel)
        elif (self._size, self._stride) != (1, 1):
            return tf.nn.conv2d(x, kernel, self._stride, "SAME")
        return tf.tensordot(x, tf.reshape(kernel, [-1, self._width]), 1)

    @snt.once
    def _create(self, channels: int) -> None:
        shape = [self._size, self._size, channels, self._width]
        start = tf.random_normal(shape, stddev=1 / math.sqrt(math.prod(shape[:3])))
        self.direction = tf.Variable(start, name="direction", use_resource=True)
        gains = tf.fill([self._width], self._first_gain)
        self.gain = tf.Variable(gains, name="gain", use_resource=True)
        self.bias = tf.Variable(tf.zeros([self._width]), name="bias", use_resource=True)
        if not self._is_last:
            self.floor = tf.Variable(0.0, name="floor", use_resource=True)


def _as_product(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Patches and weights whose product is a 5x5 convolution of stride 2.

    XLA's gradients of such a convolution are several times slower on a CPU.
    """
    side = (x.shape.as_list()[1] + 1) // 2
    after = 2 * side + 2 - x.shape.as_list()[1]
    blocks = cells_of(tf.pad(x, [[0, 0], [2, after], [2, after], [0, 0]]), side + 2)
    shifted = [blocks[:, i : i + side, j : j + side] for i in range(3) for j in range(3)]
    kernel = tf.reshape(tf.pad(kernel, [[1, 0], [1, 0], [0, 0], [0, 0]]), [3, 2, 3, 2, -1])
    return tf.concat(shifted, -1), tf.transpose(kernel, [0, 2, 1, 3, 4])


class LearnedFloor(snt.Module):
    """The activation of `WeightNormLayer`, alone."""

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        self._create()
        return _floored(x, self.floor)

    @snt.once
    def _create(self) -> None:
        self.floor = tf.Variable(0.0, name="floor", use_resource=True)


def _floored(x: tf.Tensor, floor: tf.Variable) -> tf.Tensor:
    return tf.nn.relu(x - floor) + floor
