"""DQN's networks and loss, for any tensors and the caller's own session."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk import networks, sampling
from rltk.agents.value_based.value_heads import HeadLoss, ScalarHead, Step, ValueHead
from rltk.graph import LossOutput, checked_arguments, split_key, update_target
from rltk.graph.indexing import pick
from rltk.graph.nests import as_tensors, map_leaves
from rltk.graph.types import Nest, TensorLike


class DQNExtra(NamedTuple):
    """What `DQNModel.loss` found on the way.

    Attributes:
        target: `[B]` values to learn; for a distribution, its mean.
        td_error: `[B]` target minus prediction.
        q_values: `[B, A]` online values of `observation`.
        best_action: Int32 `[B]` action that the target bootstraps from.
        updates: The network's update ops, to run with each training step. Also in `UPDATE_OPS`.
        metrics: Scalars that the network asked to log.
        surprise: `[B]` for priorities: the size of the TD error, or a distribution's loss.
        auxiliary: The rest of the network's output, if that was a tuple.
        network_loss: The scalar sum of the losses that the network added to every row.
    """

    target: tf.Tensor
    td_error: tf.Tensor
    q_values: tf.Tensor
    best_action: tf.Tensor
    updates: list[tf.Operation]
    metrics: dict[str, tf.Tensor]
    surprise: tf.Tensor
    auxiliary: tuple[Nest, ...]
    network_loss: tf.Tensor


class DQNOutputs(NamedTuple):
    """What the online and target networks make of `B` transitions.

    Attributes:
        q_values: `[B, A]` online values of the observations, from the training pass.
        next_q_values: `[B, A]` online values of the next ones; -inf for actions ruled out.
        next_target_q_values: The same from the target network.
        head_outputs: `[B, A, size]` behind `q_values`, such as logits or quantiles.
        next_target_head_outputs: `[B, A, size]` behind `next_target_q_values`.
        network: The training pass's whole output, with its losses, updates and metrics.
    """

    q_values: tf.Tensor
    next_q_values: tf.Tensor
    next_target_q_values: tf.Tensor
    head_outputs: tf.Tensor
    next_target_head_outputs: tf.Tensor
    network: networks.NetworkOutput


def masked_discount(discount: TensorLike, next_action_mask: TensorLike) -> TensorLike:
    """0 where no action is allowed next: even at a time limit, there is no value to bootstrap."""
    if next_action_mask is None:
        return discount
    return tf.where_v2(tf.reduce_any(next_action_mask, -1), discount, tf.zeros_like(discount))


class DQNModel:
    """An online network, its frozen target, and the loss between them (Mnih et al., 2015).

    The target is built only when the loss or its variables are asked for, so a graph that uses
    just `q_values` is an inference graph.

    Args:
        network: Maps observations to Q-values `[B, A]`, or to a tuple that starts with them;
            anything `rltk.networks.Network` takes.
        double: Let the online network choose the next action (van Hasselt et al., 2016).
        dueling: The network gives `[B, 1 + A]`: a state value, then advantages.
        huber_delta: Where the loss turns linear; `None` gives half the squared error.
        clip_rewards: Clip rewards to [-1, 1].
        head: A `CategoricalHead` or `QuantileHead`, whose loss replaces the Huber loss. The network
            then gives `head.size` outputs in a row in place of each one.
        name: Variable scope. The two networks are `<name>/online` and `<name>/target`.
    """

    def __init__(
        self,
        network: Callable[..., Nest],
        double: bool = True,
        *,
        dueling: bool = False,
        huber_delta: float | None = 1.0,
        clip_rewards: bool = False,
        head: ValueHead | None = None,
        name: str | None = None,
    ) -> None:
        self._double, self._dueling = double, dueling
        self._head, self._clip_rewards = head or ScalarHead(huber_delta), clip_rewards
        with tf.variable_scope(None, name or "dqn", auxiliary_name_scope=False):
            self._online = networks.Network(network, "online")
            self._target = networks.TargetNetwork(self._online, "target")

    @property
    def online_variables(self) -> list[tf.Variable]:
        """The online network's variables, non-trainable state included."""
        return self._online.variables

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """The `online_variables` that an optimiser should change."""
        return self._online.trainable_variables

    @property
    def target_variables(self) -> list[tf.Variable]:
        """Their copies. They are initialised and saved, but are not trainable."""
        return self._target.variables

    def q_values(self, observation: Nest, *, key: TensorLike = None) -> tf.Tensor:
        """`[B, A]` online values, for acting. `key` goes to a network that takes one."""
        return self._head.values(self._by_action(self._online(as_tensors(observation), key=key)))

    def target_q_values(self, observation: Nest, *, key: TensorLike = None) -> tf.Tensor:
        """`[B, A]` values of the target network. Call the online network first."""
        return self._head.values(self._by_action(self._target(as_tensors(observation), key=key)))

    def outputs(
        self,
        observation: Nest,
        next_observation: Nest,
        *,
        next_action_mask: TensorLike = None,
        key: TensorLike = None,
    ) -> DQNOutputs:
        """Runs both networks, on those arguments of `loss`. An unused output costs nothing."""
        keys = [None] * 3 if key is None else split_key(key, 3)
        next_observation = as_tensors(next_observation)
        # Also builds the online network before its copy.
        online_next = self._by_action(self._online(next_observation, key=keys[0]))
        target_next = self._by_action(self._target(next_observation, key=keys[1]))
        next_q, next_target_q = (
            sampling.mask_values(self._head.values(part), next_action_mask)
            for part in (online_next, target_next)
        )
        # The network's updates must not change its state while the passes above read it.
        with tf.control_dependencies([next_q if self._double else next_target_q]):
            observation = map_leaves(tf.identity, as_tensors(observation))
        network = self._online.train(observation, key=keys[2])
        online = self._by_action(network.value)
        return DQNOutputs(
            q_values=self._head.values(online),
            next_q_values=next_q,
            next_target_q_values=next_target_q,
            head_outputs=online,
            next_target_head_outputs=target_next,
            network=network,
        )

    def td_loss(
        self, outputs: DQNOutputs, action: TensorLike, reward: TensorLike, discount: TensorLike
    ) -> HeadLoss:
        """The head's loss alone, the target's mean and the size of the TD error, each `[B]`."""
        step, target = (action, reward, discount), outputs.next_target_head_outputs
        return self._head_loss(outputs, step, target, self._selector(outputs))

    def expected_td_loss(
        self,
        outputs: DQNOutputs,
        action: TensorLike,
        reward: TensorLike,
        discount: TensorLike,
        next_probs: TensorLike,
    ) -> HeadLoss:
        """As `td_loss`, but the next action is drawn with the `[B, A]` `next_probs`."""
        target = outputs.next_target_head_outputs
        # Every next action is given the mixture, so it does not matter which one the head picks.
        mixed = tf.broadcast_to(self._head.mix(target, next_probs), tf.shape(target))
        return self._head_loss(outputs, (action, reward, discount), mixed, next_probs)

    def loss(
        self,
        observation: Nest,
        action: TensorLike,
        reward: TensorLike,
        discount: TensorLike,
        next_observation: Nest,
        *,
        next_action_mask: TensorLike = None,
        key: TensorLike = None,
    ) -> LossOutput:
        """The `[B]` loss, with any losses the network added, and a `DQNExtra`.

        Args:
            observation: A nest of `[B, ...]`.
            action: Integer `[B]`, from 0.
            reward: `[B]`.
            discount: `[B]`; gamma times (1 - terminated). A time limit does not terminate.
            next_observation: What followed, before any reset.
            next_action_mask: Bool `[B, A]` of the actions allowed there.
            key: A stateless key for a network that takes one.
        """
        outputs = self.outputs(
            observation, next_observation, next_action_mask=next_action_mask, key=key
        )
        q, network = outputs.q_values, outputs.network
        if self._clip_rewards:
            reward = tf.clip_by_value(tf.convert_to_tensor(reward, dtype_hint=q.dtype), -1, 1)
        if next_action_mask is not None:
            discount = tf.convert_to_tensor(discount, dtype_hint=q.dtype)
        discount = masked_discount(discount, next_action_mask)
        loss, target, error = self.td_loss(outputs, action, reward, discount)
        with checked_arguments("DQNModel") as check:
            taken = pick(check, "action", q, check.integers("action", action, "B"))
        extra = DQNExtra(
            target=target,
            td_error=target - taken,
            q_values=q,
            best_action=tf.argmax(self._selector(outputs), -1, output_type=tf.int32),
            updates=network.updates,
            metrics=network.metrics,
            surprise=error,
            auxiliary=network.value[1:] if isinstance(network.value, tuple) else (),
            network_loss=sum(network.losses, tf.zeros([], q.dtype)),
        )
        return LossOutput(sum(network.losses, loss), extra)

    def update_target(self, tau: TensorLike = 1.0) -> tf.Operation:
        """The op that moves the target a share `tau` of the way to the online network."""
        return update_target(self.target_variables, self.online_variables, tau)

    def _head_loss(
        self, outputs: DQNOutputs, step: Step, next_outputs: tf.Tensor, selector: tf.Tensor
    ) -> HeadLoss:
        return self._head.loss(outputs.head_outputs, step, next_outputs, selector)

    def _selector(self, outputs: DQNOutputs) -> tf.Tensor:
        """The values that choose the next action."""
        return outputs.next_q_values if self._double else outputs.next_target_q_values

    def _by_action(self, output: Nest) -> tf.Tensor:
        """The network's output as the head reads it: `[B, A, size]`."""
        with checked_arguments("DQNModel") as check:
            output = output[0] if isinstance(output, tuple) else output
            output, size = check.floats("the network's output", output, "B A"), self._head.size
            width = tf.dimension_value(output.shape[1])
            if size == 1:
                outputs = tf.expand_dims(output, 2)
            elif width is None or width % size:
                raise check.error("the network's output", f"a multiple of {size} wide", width)
            else:
                outputs = tf.reshape(output, [-1, width // size, size])
            if not self._dueling:
                return outputs
            advantages = tf.matrix_transpose(outputs[:, 1:])
            return tf.matrix_transpose(networks.dueling(outputs[:, 0], advantages))
