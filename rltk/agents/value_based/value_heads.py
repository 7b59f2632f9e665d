"""What a value network says about each action: one number, or a distribution of returns."""

import abc
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import losses
from rltk.graph.types import TensorLike

# The action, reward and discount of a batch of transitions.
Step = tuple[TensorLike, TensorLike, TensorLike]


class HeadLoss(NamedTuple):
    """Each `[B]`: the `loss`, the `target`'s mean, and the TD error's size (`surprise`)."""

    loss: tf.Tensor
    target: tf.Tensor
    surprise: tf.Tensor


class ValueHead(abc.ABC):
    """Reads `size` outputs for each action, `[B, A, size]`."""

    size: int

    @abc.abstractmethod
    def values(self, outputs: tf.Tensor) -> tf.Tensor:
        """The `[B, A]` expected returns."""

    @abc.abstractmethod
    def loss(
        self, outputs: tf.Tensor, step: Step, next_outputs: tf.Tensor, selector: tf.Tensor
    ) -> HeadLoss:
        """The loss toward the next action with the largest entry of `selector`, `[B, A]`."""

    def mix(self, outputs: tf.Tensor, probs: tf.Tensor) -> tf.Tensor:
        """The `[B, 1, size]` outputs of an action that is drawn with the `[B, A]` `probs`."""
        return tf.reduce_sum(outputs * probs[..., None], 1, keepdims=True)


class ScalarHead(ValueHead):
    """One Q-value for each action."""

    size = 1

    def __init__(self, huber_delta: float | None) -> None:
        self._huber_delta = huber_delta

    def values(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.squeeze(outputs, 2)

    def loss(
        self, outputs: tf.Tensor, step: Step, next_outputs: tf.Tensor, selector: tf.Tensor
    ) -> HeadLoss:
        q, next_q = self.values(outputs), self.values(next_outputs)
        loss, extra = losses.double_q_learning(
            q, *step, next_q, selector, huber_delta=self._huber_delta
        )
        return HeadLoss(loss, extra.target, tf.abs(extra.td_error))


class CategoricalHead(ValueHead):
    """C51: logits over `atoms` returns from `low` to `high` (Bellemare, Dabney and Munos, 2017)."""

    def __init__(self, atoms: int = 51, low: float = -10.0, high: float = 10.0) -> None:
        if atoms < 2 or not low < high:
            raise ValueError(
                f"CategoricalHead: needs 2 atoms or more and low < high, got {atoms}, {low}, {high}"
            )
        self.size, self._atoms = atoms, np.linspace(low, high, atoms).tolist()

    def values(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.softmax(outputs) * self._atoms, -1)

    def mix(self, outputs: tf.Tensor, probs: tf.Tensor) -> tf.Tensor:
        return tf.log(super().mix(tf.nn.softmax(outputs), probs))

    def loss(
        self, outputs: tf.Tensor, step: Step, next_outputs: tf.Tensor, selector: tf.Tensor
    ) -> HeadLoss:
        loss, (target,) = losses.categorical_double_q_learning(
            self._atoms, outputs, *step, self._atoms, next_outputs, selector
        )
        divergence = loss + tf.reduce_sum(tf.math.xlogy(target, target), -1)
        return HeadLoss(loss, tf.reduce_sum(target * self._atoms, -1), tf.nn.relu(divergence))


class QuantileHead(ValueHead):
    """QR-DQN: that many `quantiles` of the return (Dabney et al., 2018)."""

    def __init__(self, quantiles: int = 51, huber_delta: float | None = 1.0) -> None:
        if quantiles < 1:
            raise ValueError(f"QuantileHead: `quantiles` must be at least 1, got {quantiles}")
        self.size, self._huber_delta = quantiles, huber_delta

    def values(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(outputs, -1)

    def loss(
        self,
        outputs: tf.Tensor,
        step: Step,
        next_outputs: tf.Tensor,
        selector: tf.Tensor,
        levels: TensorLike = None,
    ) -> HeadLoss:
        """As for any head. Give the `[B, size]` `levels` of `outputs` if not evenly spaced."""
        loss, (samples,) = losses.quantile_q_learning(
            outputs,
            *step,
            next_outputs,
            next_q_selector=selector,
            levels=levels,
            huber_delta=self._huber_delta,
        )
        return HeadLoss(loss, tf.reduce_mean(samples, -1), loss / self.size)
