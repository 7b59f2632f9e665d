"""The networks that judge a canvas."""

import math

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph.fusion import computed_once
from rltk.painting.actor import CELLS, cells_of


class _Layer(snt.Module):
    """A weight-normalised convolution (Salimans and Kingma, 2016), then max(x, learned floor)."""

    def __init__(
        self, width: int, name: str, size: int = 1, *, is_last: bool = False, gain: float = 1.0
    ) -> None:
        super().__init__(name=name)
        self._width, self._size, self._is_last, self._first_gain = width, size, is_last, gain

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        self._create(x.shape.as_list()[-1])
        kernel = self.gain * tf.nn.l2_normalize(self.direction, [0, 1, 2])
        if self._size > 1:
            x, kernel = _as_product(x, kernel)
        x = tf.tensordot(x, tf.reshape(kernel, [-1, self._width]), 1) + self.bias
        return x if self._is_last else tf.nn.relu(x - self.floor) + self.floor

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


class Critic(snt.Module):
    """The worth `[B]` of what is left to paint: a learned multiple of each cell's squared error.

    Args:
        width: Features in each cell.
        name: Name of the module.
    """

    def __init__(self, width: int = 32, name: str = "critic") -> None:
        super().__init__(name=name)
        self._first, self._second = _Layer(width, "first"), _Layer(width, "second")
        # A random start may prize error above what a reward charges for it, and ruin the actor.
        self._output = _Layer(1, "output", is_last=True, gain=0.0)
        self._action = snt.nets.MLP([4 * width, CELLS**2 * 8], name="action")

    def __call__(self, inputs: tf.Tensor, action: tf.Tensor | None = None) -> tf.Tensor:
        """`inputs` `[B, W, W, 12]` are the earlier canvas, then the later one's `actor_input`.

        Plain DDPG knows no later canvas, so it gives the one canvas twice, and the `action`.
        """
        side = inputs.shape.as_list()[1] // CELLS
        earlier, canvas, target = (
            computed_once(cells_of(x)) for x in tf.split(inputs[..., :9], 3, -1)
        )
        squared = tf.reduce_mean(tf.square(target - canvas), -1, keepdims=True)
        error = (target - canvas) * tf.rsqrt(squared + 1e-3)
        parts = [canvas - earlier, error, 2 * target - 1, tf.log(squared + 1e-3) / 2 + 2]
        parts.append(inputs[:, ::side, ::side, 9:])
        if action is not None:
            effect = self._action(4 * action - 2)
            parts.append(tf.reshape(effect, [-1, CELLS, CELLS, 8]))
        features = self._second(self._first(computed_once(tf.concat(parts, -1))))
        return tf.reduce_mean(self._output(features) * squared, [1, 2, 3])


class Discriminator(snt.Module):
    """Scores `[B]` for pairs `[B, W, W, 6]` of a target and a canvas; higher is more alike."""

    def __init__(self, name: str = "discriminator") -> None:
        super().__init__(name=name)
        self._layers = [_Layer(width, f"conv_{width}", 5) for width in (16, 32, 64, 128)]
        self._layers.append(_Layer(1, "output", 5, is_last=True))

    def __call__(self, pairs: tf.Tensor) -> tf.Tensor:
        target, canvas = tf.split(pairs, 2, -1)
        # The first layer could learn this difference, but only after the actor has gone astray.
        pairs = tf.concat([(target - 0.5) / 4, canvas - target], -1)
        for layer in self._layers:
            pairs = layer(pairs)
        return tf.reduce_mean(pairs, [1, 2, 3])
