"""DPIQN's networks and loss, for any tensors and the caller's own session."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from rltk.agents.value_based.dqn_model import DQNExtra, DQNModel
from rltk.graph import LossOutput, checked_arguments
from rltk.graph.nests import as_tensors
from rltk.graph.types import Nest, TensorLike
from rltk.networks import PolicyFeatureOutput
from rltk.sampling import Categorical


class DPIQNExtra(NamedTuple):
    """What `DPIQNModel.joint_loss` found on the way, for its `N = B * U` rows.

    Attributes:
        dqn: The `DQNExtra` of the Q loss.
        q_loss: `[N]`.
        policy_loss: `[N]`; the weighted cross-entropies of the other players' actions.
        q_weight: The scalar factor on `q_loss`, with no gradient.
        logits: `[N, M, A]` predictions of those actions.
    """

    dqn: DQNExtra | None
    q_loss: tf.Tensor
    policy_loss: tf.Tensor
    q_weight: tf.Tensor
    logits: tf.Tensor


class DPIQNModel(DQNModel):
    """A `DQNModel` that also learns to predict `M` other players' actions (Hong et al., 2018).

    Args:
        network: Gives a `PolicyFeatureOutput`, as `rltk.networks.PolicyFeatureNetwork` does.
        double: As for `DQNModel`, like the further `options`.
        steps: `U`, the rows that the network gives for each history.
        player_weights: The weight of each player's cross-entropy; 0 leaves that player out.
        adaptive: Weigh the Q loss by one over the root of the mean policy loss.
        max_q_weight: The bound on that weight.
    """

    def __init__(
        self,
        network: Callable[..., PolicyFeatureOutput],
        double: bool = True,
        *,
        steps: int = 1,
        player_weights: Sequence[float] = (1.0,),
        adaptive: bool = True,
        max_q_weight: float = 10.0,
        **options: Any,
    ) -> None:
        if not any(player_weights) or min(player_weights) < 0:
            raise ValueError(
                "DPIQNModel: `player_weights` must not be negative, and one must be above 0, got "
                f"{player_weights}"
            )
        super().__init__(network, double, **options)
        self._steps, self._player_weights = steps, list(player_weights)
        self._adaptive, self._max_q_weight = adaptive, max_q_weight

    def q_values(self, observation: Nest, *, key: TensorLike = None) -> tf.Tensor:
        """`[B, A]` online values at the end of each history."""
        return self.predict(observation, key=key)[0]

    def predict(self, observation: Nest, *, key: TensorLike = None) -> PolicyFeatureOutput:
        """The `[B, A]` values, `[B, M, A]` logits and states at the end of each history."""
        output = PolicyFeatureOutput(*self._online(as_tensors(observation), key=key))
        values, last = self._head.values(self._by_action(output)), self._steps - 1
        return output._replace(
            values=values[last :: self._steps], logits=output.logits[last :: self._steps]
        )

    def joint_loss(
        self,
        observation: Nest,
        action: TensorLike,
        reward: TensorLike,
        discount: TensorLike,
        next_observation: Nest,
        other_actions: TensorLike,
        *,
        real: TensorLike = None,
        next_action_mask: TensorLike = None,
        key: TensorLike = None,
    ) -> LossOutput:
        """The `[N]` loss `q_weight * q_loss + policy_loss`, and a `DPIQNExtra`.

        Takes the arguments of `loss`, with `B` histories and `N = B * U` rows of the rest, and the
        integer `[N, M]` `other_actions`. `real` is the bool `[N]` valid mask: where it is false,
        a row has only the `network_loss`, which is added to every row.
        """
        q_loss, extra = self.loss(
            observation,
            action,
            reward,
            discount,
            next_observation,
            next_action_mask=next_action_mask,
            key=key,
        )
        loss, joint = self.add_policy_loss(
            q_loss - extra.network_loss, extra.auxiliary[0], other_actions, real
        )
        return LossOutput(loss + extra.network_loss, joint._replace(dqn=extra))

    def add_policy_loss(
        self, q_loss: tf.Tensor, logits: tf.Tensor, other_actions: TensorLike, valid: TensorLike
    ) -> LossOutput:
        """As `joint_loss`, from any `[N]` `q_loss`; with no `network_loss`, and `dqn` is `None`."""
        with checked_arguments("DPIQNModel") as check:
            players = len(self._player_weights)
            logits = check.floats("the network's logits", logits, f"N {players} A")
            other_actions = check.integers("other_actions", other_actions, f"N {players}")
            # Nothing is asked of the actions of a player who is left out.
            other_actions *= [int(weight > 0) for weight in self._player_weights]
            count = tf.cast(tf.shape(logits)[2], other_actions.dtype)
            inside = (other_actions >= 0) & (other_actions < count)
            expected = "from 0, and below the number of actions that the network predicts"
            other_actions = check.require("other_actions", other_actions, inside, expected)
            valid = tf.ones_like(q_loss) if valid is None else check.bools("real", valid, "N")
        valid = tf.cast(valid, q_loss.dtype)
        log_probs = Categorical(logits).log_prob(other_actions)
        policy_loss = -valid * tf.reduce_sum(log_probs * self._player_weights, 1)
        q_loss, q_weight = valid * q_loss, tf.ones([], q_loss.dtype)
        if self._adaptive:
            mean = tf.reduce_sum(policy_loss) / tf.maximum(tf.reduce_sum(valid), 1)
            q_weight = tf.stop_gradient(tf.rsqrt(tf.maximum(mean, self._max_q_weight**-2)))
        extra = DPIQNExtra(None, q_loss, policy_loss, q_weight, logits)
        return LossOutput(q_weight * q_loss + policy_loss, extra)
