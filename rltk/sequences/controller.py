"""The controller of Efficient Neural Architecture Search (Pham et al., 2018)."""

from typing import NamedTuple

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, state_variable
from rltk.graph.types import Nest, Seed, TensorLike
from rltk.losses import policy_entropy, reinforce
from rltk.networks import LSTM
from rltk.sequences.decoding import after_start, decode, token_log_probs
from rltk.sequences.recurrent import TokenRNN


class Architectures(NamedTuple):
    """B architectures of n decisions each.

    Attributes:
        choices: Int32 `[B, n]`, layer by layer.
        log_probs: `[B, n]`, with gradients.
        entropy: `[B, n]`, of each decision's whole distribution.
        perplexity: `[B]`.
        hidden: `[B, n, H]`: the top layer's outputs, without gradients.
    """

    choices: tf.Tensor
    log_probs: tf.Tensor
    entropy: tf.Tensor
    perplexity: tf.Tensor
    hidden: tf.Tensor


class ControllerExtra(NamedTuple):
    """The `advantage` and `critic_loss`, each `[B]`, and the op that moves the baseline."""

    advantage: tf.Tensor
    critic_loss: tf.Tensor
    update: tf.Operation


class _BiasFreeLSTM(LSTM):
    def __call__(self, inputs: TensorLike, state: Nest) -> tuple[tf.Tensor, Nest]:
        self._create()
        i, f, g, o = tf.split(self._gates(tf.concat([inputs, state.hidden], 1)), 4, 1)
        cell = tf.sigmoid(f) * state.cell + tf.sigmoid(i) * tf.tanh(g)
        hidden = tf.sigmoid(o) * tf.tanh(cell)
        return hidden, state._replace(hidden=hidden, cell=cell)

    @snt.once
    def _create(self) -> None:
        self._gates = snt.Linear(4 * self._hidden_size, with_bias=False, name="gates")


class Controller(TokenRNN):
    """Makes `layers * branches` decisions, each of which sees all the earlier ones.

    Args:
        layers: Of the child network.
        branches: Decisions in each layer.
        choices: Of each decision.
        hidden: Width of the LSTMs, which have no biases.
        depth: Their number.
        temperature: If given, divides the logits.
        tanh_constant: If given, C: the logits are then C * tanh of what they were.
        decay: Of the moving baseline.
        critic: Use a linear critic of the hidden states as the baseline.
        name: Name of the module.

    Attributes:
        baseline: A scalar variable, at first 0.
    """

    def __init__(
        self,
        layers: int = 4,
        branches: int = 6,
        choices: int = 8,
        *,
        hidden: int = 32,
        depth: int = 2,
        temperature: float | None = None,
        tanh_constant: float | None = None,
        decay: float = 0.999,
        critic: bool = False,
        name: str = "controller",
    ) -> None:
        sizes = {"layers": layers, "branches": branches, "choices": choices, "depth": depth}
        for argument, value in (
            sizes | {"temperature": temperature, "tanh_constant": tanh_constant}
        ).items():
            if value is not None and not value > 0:
                raise ArgumentChecker("Controller").error(argument, "above 0", value)
        # The last row of the embedding is the learned first input.
        embed = snt.Embed(choices + 1, hidden, name="embed")
        cores = [_BiasFreeLSTM(hidden, name=f"lstm_{index}") for index in range(depth)]
        super().__init__(choices, embed, cores, with_bias=False, name=name)
        self._decisions, self._decay = layers * branches, decay
        self._temperature, self._tanh_constant = temperature, tanh_constant
        self.baseline = state_variable("baseline", dtype=tf.float32)
        self._critic = snt.Linear(1, name="critic") if critic else None
        features, _ = self.features([[choices]])
        self.logits(features)
        if self._critic:
            self._critic(features)

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """`[B, t, V]`, cooled by the temperature and then squashed."""
        logits = super().logits(features) / (self._temperature or 1)
        return self._tanh_constant * tf.tanh(logits) if self._tanh_constant else logits

    def sample(self, batch_size: TensorLike = 1, *, seed: Seed = None) -> Architectures:
        """Draws architectures."""
        drawn = decode(
            self, self._decisions, start_token=self.vocabulary, batch_size=batch_size, seed=seed
        )
        return self.score(drawn.tokens)

    def score(self, choices: TensorLike) -> Architectures:
        """What `sample` would give for integer `choices` `[B, n]`."""
        check = ArgumentChecker("Controller.score")
        choices = tf.cast(check.integers("choices", choices, f"B {self._decisions}"), tf.int32)
        hidden, _ = self.features(after_start(choices, self.vocabulary))
        logits = self.logits(hidden)
        log_probs, entropy = token_log_probs(logits, choices), policy_entropy(logits).extra.entropy
        perplexity = tf.exp(-tf.reduce_mean(log_probs, 1))
        return Architectures(choices, log_probs, entropy, perplexity, tf.stop_gradient(hidden))

    def loss(
        self, drawn: Architectures, reward: TensorLike, entropy_weight: float = 0.0
    ) -> LossOutput:
        """REINFORCE on `reward` `[B]`, plus a bonus for entropy, plus any critic's loss.

        Returns the `[B]` loss, which uses the baseline as it was, and a `ControllerExtra`.
        """
        check = ArgumentChecker("Controller.loss")
        log_probs = check.floats("drawn", drawn.log_probs, "B n")
        reward = check.floats("reward", reward, "B") + entropy_weight * tf.reduce_sum(
            drawn.entropy, 1
        )
        reward, before = tf.stop_gradient(reward), self.baseline.read_value()
        baseline = self._critic(drawn.hidden)[..., 0] if self._critic else before
        advantage = reward[:, None] - baseline + tf.zeros_like(log_probs)
        critic_loss = tf.reduce_sum(tf.square(advantage), 1) * float(bool(self._critic))
        loss = tf.reduce_sum(reinforce(log_probs, advantage).loss, 1) + critic_loss
        with tf.control_dependencies([advantage]):
            update = self.baseline.assign_sub((1 - self._decay) * (before - tf.reduce_mean(reward)))
        return LossOutput(
            loss, ControllerExtra(tf.reduce_mean(advantage, 1), critic_loss, tf.group(update))
        )
