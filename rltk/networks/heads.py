"""Heads that turn shared features into a policy and a value."""

from collections.abc import Sequence
from typing import NamedTuple

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments, clip_gradient
from rltk.graph.types import Nest, TensorLike


class HeadOutput(NamedTuple):
    """`logits` `[B, A]` (or a Gaussian's means), `value` `[B]`, and the `auxiliary` outputs."""

    logits: tf.Tensor
    value: tf.Tensor
    auxiliary: Nest = ()


class LinearHead(snt.Module):
    """One linear layer for the policy and one for the value (Espeholt et al., 2018).

    Args:
        num_outputs: The number of logits.
        logit_scale: A factor on the policy's weights, but not on its bias.
        name: Name of the module.
    """

    def __init__(self, num_outputs: int, logit_scale: float = 1.0, name: str = "head") -> None:
        super().__init__(name=name)
        self._policy = snt.Linear(num_outputs, name="policy")
        self._value = snt.Linear(1, name="value")
        self._logit_scale = logit_scale

    def __call__(self, features: TensorLike, auxiliary: Nest = ()) -> HeadOutput:
        """Reads `features` `[B, F]`, and passes `auxiliary` through unchanged."""
        with checked_arguments("LinearHead") as check:
            features = check.floats("features", features, "B F")
        logits = self._policy(features * self._logit_scale)
        return HeadOutput(logits, self._value(features)[:, 0], auxiliary)


class MLPHead(snt.Module):
    """Tanh MLPs for the policy, and for a value that also sees the policy (Hung et al., 2019).

    Args:
        num_outputs: The number of logits.
        hidden: Hidden widths of each MLP.
        gradient_limit: Each element of the gradient that reaches an output is clipped to this;
            0 for no clipping.
        name: Name of the module.
    """

    def __init__(
        self,
        num_outputs: int,
        hidden: Sequence[int] = (),
        gradient_limit: float = 10.0,
        name: str = "head",
    ) -> None:
        super().__init__(name=name)
        self._policy = snt.nets.MLP([*hidden, num_outputs], activation=tf.tanh, name="policy")
        self._value = snt.nets.MLP([*hidden, 1], activation=tf.tanh, name="value")
        self._gradient_limit = gradient_limit

    def __call__(
        self, features: TensorLike, auxiliary: Nest = (), *, policy_input: TensorLike = None
    ) -> HeadOutput:
        """As `LinearHead`. Only the policy sees the further `policy_input`, `[B, E]`."""
        with checked_arguments("MLPHead") as check:
            inputs = features = check.floats("features", features, "B F")
            if policy_input is not None:
                inputs = tf.concat([features, check.floats("policy_input", policy_input, "B E")], 1)
        logits = self._policy(inputs)
        value = self._value(tf.concat([features, tf.stop_gradient(logits)], 1))[:, 0]
        limit = self._gradient_limit
        return HeadOutput(clip_gradient(logits, limit), clip_gradient(value, limit), auxiliary)
