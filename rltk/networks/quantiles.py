"""A network that gives any quantile of the return."""

import math
from collections.abc import Callable

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import split_key
from rltk.graph.types import Nest, TensorLike
from rltk.networks.signatures import accepted_options
from rltk.networks.torsos import FeedForward

_COSINES = 64


class ImplicitQuantileNetwork(snt.Module):
    """Multiplies a torso's features by an embedding of each level (Dabney et al., 2018).

    A call returns the quantiles, `[B, num_outputs * levels]` with the levels innermost, and their
    levels, `[B, levels]`. Each row draws its own from the `key`; without one, they are
    evenly spaced.

    Args:
        torso: Maps observations to `[B, width]`, before the ReLU.
        width: That width, which the embedding and the hidden layer have too.
        num_outputs: Outputs at each level, usually one for each action.
        levels: How many levels a call uses.
        noisy: Make the last two layers noisy.
        name: Name of the module.
    """

    def __init__(
        self,
        torso: Callable[..., tf.Tensor],
        width: int,
        num_outputs: int,
        levels: int = 32,
        *,
        noisy: bool = False,
        name: str = "iqn",
    ) -> None:
        super().__init__(name=name)
        self._torso, self._width, self._outputs, self._levels = torso, width, num_outputs, levels
        self._embed = snt.Linear(width, name="embedding")
        self._head = FeedForward(num_outputs, [width], noisy=noisy, name="head")

    def __call__(
        self, observation: Nest, is_training: bool = False, key: TensorLike = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        torso_key, level_key, head_key = [None] * 3 if key is None else split_key(key, 3)
        options = accepted_options(self._torso, is_training=is_training, key=torso_key)
        features, count = tf.nn.relu(self._torso(observation, **options)), self._levels
        if key is None:
            levels = tf.zeros_like(features[:, :1]) + [(i + 0.5) / count for i in range(count)]
        else:
            rows = tf.dimension_value(features.shape[0]) or tf.shape(features)[0]
            levels = tf.random.stateless_uniform([rows, count], level_key)
        angles = tf.reshape(levels, [-1, 1]) * [math.pi * (i + 1) for i in range(_COSINES)]
        embedding = tf.reshape(tf.nn.relu(self._embed(tf.cos(angles))), [-1, count, self._width])
        joined = tf.reshape(features[:, None] * embedding, [-1, self._width])
        by_level = tf.reshape(self._head(joined, head_key), [-1, count, self._outputs])
        return tf.reshape(tf.transpose(by_level, [0, 2, 1]), [-1, self._outputs * count]), levels
