"""The networks that judge a canvas."""

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph.fusion import computed_once
from rltk.painting.actor import CELLS, cells_of
from rltk.painting.weight_norm import WeightNormLayer


class Critic(snt.Module):
    """The worth `[B]` of what is left to paint: a learned multiple of each cell's squared error.

    Args:
        width: Features in each cell.
        name: Name of the module.
    """

    def __init__(self, width: int = 32, name: str = "critic") -> None:
        super().__init__(name=name)
        self._first, self._second = (
            WeightNormLayer(width, "first"),
            WeightNormLayer(width, "second"),
        )
        # A random start may prize error above what a reward charges for it, and ruin the actor.
        self._output = WeightNormLayer(1, "output", is_last=True, gain=0.0)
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
        self._layers = [
            WeightNormLayer(width, f"conv_{width}", 5, stride=2) for width in (16, 32, 64, 128)
        ]
        self._layers.append(WeightNormLayer(1, "output", 5, stride=2, is_last=True))

    def __call__(self, pairs: tf.Tensor) -> tf.Tensor:
        target, canvas = tf.split(pairs, 2, -1)
        # The first layer could learn this difference, but only after the actor has gone astray.
        pairs = tf.concat([(target - 0.5) / 4, canvas - target], -1)
        for layer in self._layers:
            pairs = layer(pairs)
        return tf.reduce_mean(pairs, [1, 2, 3])
