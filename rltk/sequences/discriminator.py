"""The network that tells real sequences from generated ones."""

from collections.abc import Sequence

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, best_effort_shape
from rltk.graph.types import TensorLike


class SequenceDiscriminator(snt.Module):
    """Logits `[B]` that tokens `[B, L]` are real: convolutions and their maxima over time.

    This is the classifier of Kim (2014), with one hidden layer after the maxima.

    Args:
        vocabulary: V.
        embedding: Its width.
        filters: How many of each width.
        name: Name of the module.
        widths: The numbers of tokens that filters read.
        dropout: The share of the maxima that a call with a `key` drops.
    """

    def __init__(
        self,
        vocabulary: int,
        embedding: int = 32,
        filters: int = 128,
        name: str = "discriminator",
        *,
        widths: Sequence[int] = (4,),
        dropout: float = 0.0,
    ) -> None:
        super().__init__(name=name)
        check = ArgumentChecker("SequenceDiscriminator")
        if min(widths, default=0) < 1:
            raise check.error("widths", "one or more numbers from 1", widths)
        if not 0 <= dropout < 1:
            raise check.error("dropout", "in [0, 1)", dropout)
        self._widths, self._dropout = list(widths), dropout
        start = snt.initializers.RandomNormal(stddev=0.1)
        self._embed = snt.Embed(vocabulary, embedding, initializer=start, name="embed")
        self._filters = [
            snt.Linear(filters, name=f"filters_{index}" if index else "filters")
            for index in range(len(widths))
        ]
        self._output = snt.nets.MLP([filters, 1], name="output")

    def __call__(self, tokens: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        batch, length = best_effort_shape(tokens, 2)
        embedded, maxima = self._embed(tokens), []
        for width, filters in zip(self._widths, self._filters, strict=True):
            padded = tf.pad(embedded, [[0, 0], [width - 1, 0], [0, 0]])
            windows = tf.concat([padded[:, i : i + length] for i in range(width)], -1)
            found = tf.nn.relu(filters(tf.reshape(windows, [-1, windows.shape[-1]])))
            maxima.append(tf.reduce_max(tf.reshape(found, [batch, length, filters.output_size]), 1))
        features = tf.concat(maxima, 1)
        if key is not None and self._dropout:
            features = tf.nn.experimental.stateless_dropout(features, self._dropout, key)
        return self._output(features)[:, 0]
