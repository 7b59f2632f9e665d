"""Recurrent models of tokens."""

from collections.abc import Sequence
from typing import Any

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, best_effort_shape
from rltk.graph.types import Nest, TensorLike
from rltk.losses import reinforce
from rltk.networks import LSTM, unroll
from rltk.sequences.decoding import Decoded, decode, sequence_log_probs


class TokenRNN(snt.Module):
    """A `TokenModel`: an embedding, a stack of cores, and a linear layer.

    Args:
        vocabulary: V.
        embedding: An `snt.Embed`, or any module from tokens `[B, t]` to `[B, t, E]`.
        cores: From the lowest up.
        skips: Give every core the embedding too, and the last layer every core's output.
        with_bias: Of the last layer.
        name: Name of the module.
    """

    def __init__(
        self,
        vocabulary: int,
        embedding: snt.Module,
        cores: Sequence[snt.RNNCore],
        *,
        skips: bool = False,
        with_bias: bool = True,
        name: str = "token_rnn",
    ) -> None:
        super().__init__(name=name)
        self.vocabulary, self._embedding, self._cores, self._skips = (
            vocabulary,
            embedding,
            list(cores),
            skips,
        )
        self.output = snt.Linear(vocabulary, with_bias=with_bias, name="output")

    def __call__(self, tokens: TensorLike, state: Nest = None) -> tuple[tf.Tensor, Nest]:
        features, state = self.features(tokens, state)
        return self.logits(features), state

    def features(self, tokens: TensorLike, state: Nest = None) -> tuple[tf.Tensor, Nest]:
        """What the last layer reads, `[B, t, H]`, and the next state."""
        tokens = ArgumentChecker(type(self).__name__).integers("tokens", tokens, "B t")
        batch, steps = best_effort_shape(tokens, 2)
        state = state or tuple(core.initial_state(batch) for core in self._cores)
        embedded = self._embedding(tf.transpose(tokens))
        outputs: list[tf.Tensor] = []
        states = []
        for core, own in zip(self._cores, state, strict=True):
            inputs = outputs[-1] if outputs else embedded
            if self._skips and outputs:
                inputs = tf.concat([embedded, inputs], -1)
            if isinstance(steps, int) and steps == 1:
                output, own = core(inputs[0], own)
                output = output[None]
            else:
                output, own = unroll(core, inputs, own)
            outputs.append(output)
            states.append(own)
        features = tf.concat(outputs, -1) if self._skips else outputs[-1]
        return tf.transpose(features, [1, 0, 2]), tuple(states)

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """`[B, t, V]`, from `features`."""
        batch, steps, width = best_effort_shape(features, 3)
        # With three axes, the layer's gradient would be a matrix for each row.
        return tf.reshape(
            self.output(tf.reshape(features, [-1, width])), [batch, steps, self.vocabulary]
        )


class CharRNN(TokenRNN):
    """A character model: a ReLU embedding, and LSTMs with skip connections (Graves, 2013).

    Args:
        vocabulary: V.
        embedding: Its width.
        hidden: The width of each LSTM.
        name: Name of the module.
    """

    def __init__(
        self,
        vocabulary: int,
        embedding: int = 32,
        hidden: Sequence[int] = (128, 128, 128),
        name: str = "char_rnn",
    ) -> None:
        embed = snt.Sequential([snt.Embed(vocabulary, embedding, name="embed"), tf.nn.relu])
        cores = [LSTM(width, name=f"lstm_{index}") for index, width in enumerate(hidden)]
        super().__init__(vocabulary, embed, cores, skips=True, name=name)

    def generate(
        self, logits: TensorLike, state: Nest, length: TensorLike, **options: Any
    ) -> tf.Tensor:
        """One-hot `[L, B, V]`, whose first row is drawn from `logits`. `options` are `decode`'s."""
        tokens = decode(self, length, logits=logits, state=state, **options).tokens
        return tf.one_hot(tf.transpose(tokens), self.vocabulary)


class LSTMGenerator(TokenRNN):
    """SeqGAN's generator (Yu et al., 2017): one LSTM, from a start token that it does not emit.

    Its variables exist at once, so that copies can be matched.

    Args:
        vocabulary: V.
        embedding: Its width.
        hidden: The LSTM's width.
        start_token: Below V.
        name: Name of the module.
    """

    def __init__(
        self,
        vocabulary: int = 5000,
        embedding: int = 32,
        hidden: int = 32,
        start_token: int = 0,
        name: str = "generator",
    ) -> None:
        start = snt.initializers.RandomNormal(stddev=0.1)
        embed = snt.Embed(vocabulary, embedding, initializer=start, name="embed")
        super().__init__(vocabulary, embed, [LSTM(hidden)], name=name)
        self.start_token = start_token
        self([[start_token]])

    def sample(self, batch_size: TensorLike, length: TensorLike = 20, **options: Any) -> Decoded:
        """New sequences. `options` are `decode`'s."""
        return decode(self, length, start_token=self.start_token, batch_size=batch_size, **options)

    def log_probs(self, tokens: TensorLike) -> tf.Tensor:
        """`[B, L]`, with gradients."""
        return sequence_log_probs(self, tokens, self.start_token)

    def likelihood_loss(self, tokens: TensorLike) -> tf.Tensor:
        """`[B]`: minus the mean log-probability of a token."""
        return -tf.reduce_mean(self.log_probs(tokens), 1)

    def policy_loss(self, tokens: TensorLike, rewards: TensorLike) -> tf.Tensor:
        """`[B]`: minus the sum of `rewards` `[B, L]`, held constant, times log-probabilities."""
        return tf.reduce_sum(reinforce(self.log_probs(tokens), rewards).loss, 1)
