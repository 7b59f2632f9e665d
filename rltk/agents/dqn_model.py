"""DQN's networks and loss, for any tensors and the caller's own session."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk import losses, networks, sampling
from rltk.graph import LossOutput, checked_arguments, split_key, update_target, where_rows
from rltk.graph.nests import as_tensors, map_leaves
from rltk.graph.types import Nest, TensorLike


class DQNExtra(NamedTuple):
    """What `DQNModel.loss` found on the way.

    Attributes:
        target: `[B]` values to learn.
        td_error: `[B]` target minus prediction.
        q_values: `[B, A]` online values of `observation`.
        best_action: Int32 `[B]` action that the target bootstraps from.
        updates: The network's update ops, to run with each training step. Also in `UPDATE_OPS`.
        metrics: Scalars that the network asked to log.
    """

    target: tf.Tensor
    td_error: tf.Tensor
    q_values: tf.Tensor
    best_action: tf.Tensor
    updates: list[tf.Operation]
    metrics: dict[str, tf.Tensor]


class DQNModel:
    """An online network, its frozen target, and the loss between them (Mnih et al., 2015).

    The target is built only when the loss or its variables are asked for, so a graph that uses
    just `q_values` is an inference graph.

    Args:
        network: Maps observations to Q-values `[B, A]`; anything `rltk.networks.Network` takes.
        double: Let the online network choose the next action (van Hasselt et al., 2016).
        dueling: The network gives `[B, 1 + A]`: a state value, then advantages.
        huber_delta: Where the loss turns linear; `None` gives half the squared error.
        clip_rewards: Clip rewards to [-1, 1].
        name: Variable scope. The two networks are `<name>/online` and `<name>/target`.
    """

    def __init__(
        self,
        network: Callable[..., tf.Tensor],
        double: bool = True,
        *,
        dueling: bool = False,
        huber_delta: float | None = 1.0,
        clip_rewards: bool = False,
        name: str | None = None,
    ) -> None:
        self._double, self._dueling = double, dueling
        self._huber_delta, self._clip_rewards = huber_delta, clip_rewards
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
        return self._head(self._online(as_tensors(observation), key=key))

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
        keys = [None] * 3 if key is None else split_key(key, 3)
        next_observation = as_tensors(next_observation)
        # Also builds the online network before its copy; plain DQN leaves the result unused.
        selector = self.q_values(next_observation, key=keys[0])
        next_q = self._head(self._target(next_observation, key=keys[1]))
        selector = sampling.mask_values(selector if self._double else next_q, next_action_mask)
        # The network's updates must not change its state while the passes above read it.
        with tf.control_dependencies([selector]):
            observation = map_leaves(tf.identity, as_tensors(observation))
        output = self._online.train(observation, key=keys[2])
        q = self._head(output.value)
        if self._clip_rewards:
            reward = tf.clip_by_value(tf.convert_to_tensor(reward, dtype_hint=q.dtype), -1, 1)
        if next_action_mask is not None:
            # Where no action is allowed there is nothing to bootstrap from, even at a time limit.
            discount = tf.convert_to_tensor(discount, dtype_hint=q.dtype)
            discount = where_rows(tf.reduce_any(next_action_mask, -1), discount, 0 * discount)
        step, delta = (q, action, reward, discount), self._huber_delta
        if self._double:
            loss, extra = losses.double_q_learning(*step, next_q, selector, huber_delta=delta)
        else:
            loss, extra = losses.q_learning(*step, selector, huber_delta=delta)
        best_action = tf.argmax(selector, -1, output_type=tf.int32)
        return LossOutput(
            sum(output.losses, loss),
            DQNExtra(extra.target, extra.td_error, q, best_action, output.updates, output.metrics),
        )

    def update_target(self, tau: TensorLike = 1.0) -> tf.Operation:
        """The op that moves the target a share `tau` of the way to the online network."""
        return update_target(self.target_variables, self.online_variables, tau)

    def _head(self, output: tf.Tensor) -> tf.Tensor:
        with checked_arguments("DQNModel") as check:
            output = check.floats("the network's output", output, "B A")
            return networks.dueling(output[:, 0], output[:, 1:]) if self._dueling else output
