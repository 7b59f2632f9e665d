"""IQN's networks and loss, for any tensors and the caller's own session."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.agents.value_based.dqn_model import DQNModel, DQNOutputs
from rltk.agents.value_based.value_heads import HeadLoss, QuantileHead, Step
from rltk.graph import fold_in
from rltk.graph.types import Nest, TensorLike


class IQNModel(DQNModel):
    """A `DQNModel` that learns quantiles at random levels (Dabney et al., 2018).

    Its `loss` and `outputs` need a `key`. Without one, `q_values` uses evenly spaced levels.

    Args:
        network: Gives quantiles `[B, A * N]` and their levels `[B, N]`, as
            `rltk.networks.ImplicitQuantileNetwork` does.
        double: As for `DQNModel`, like the further `options`.
        head: A `QuantileHead` of `N` quantiles.
    """

    _head: QuantileHead

    def __init__(
        self,
        network: Callable[..., Nest],
        double: bool = True,
        *,
        head: QuantileHead,
        **options: Any,
    ) -> None:
        super().__init__(network, double, head=head, **options)

    def outputs(
        self,
        observation: Nest,
        next_observation: Nest,
        *,
        next_action_mask: TensorLike = None,
        key: TensorLike = None,
    ) -> DQNOutputs:
        if key is None:
            raise ValueError("IQNModel: `key` is needed, to draw the levels that it learns at")
        outputs = super().outputs(
            observation, next_observation, next_action_mask=next_action_mask, key=key
        )
        # Choosing the next action by the very quantiles that score it would bias them upward.
        next_q = self.target_q_values(next_observation, key=fold_in(key, 1))
        return outputs._replace(next_target_q_values=sampling.mask_values(next_q, next_action_mask))

    def _head_loss(
        self, outputs: DQNOutputs, step: Step, next_outputs: tf.Tensor, selector: tf.Tensor
    ) -> HeadLoss:
        levels = outputs.network.value[1]
        return self._head.loss(outputs.head_outputs, step, next_outputs, selector, levels)
