"""DQN's networks and loss, for any tensors and the caller's own session."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk import networks, sampling
from rltk.agents.value_based.value_heads import ScalarHead, ValueHead
from rltk.graph import LossOutput, checked_arguments, split_key, update_target, where_rows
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
        surprise: `[B]` for prioritised replay: the size of the error, or a distribution's loss.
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
        online_next = self._by_action(self._online(next_observation, key=keys[0]))
        target_next = self._by_action(self._target(next_observation, key=keys[1]))
        selector = self._head.values(online_next if self._double else target_next)
        selector = sampling.mask_values(selector, next_action_mask)
        # The network's updates must not change its state while the passes above read it.
        with tf.control_dependencies([selector]):
            observation = map_leaves(tf.identity, as_tensors(observation))
        output = self._online.train(observation, key=keys[2])
        outputs = self._by_action(output.value)
        q = self._head.values(outputs)
        if self._clip_rewards:
            reward = tf.clip_by_value(tf.convert_to_tensor(reward, dtype_hint=q.dtype), -1, 1)
        if next_action_mask is not None:
            # Where no action is allowed there is nothing to bootstrap from, even at a time limit.
            discount = tf.convert_to_tensor(discount, dtype_hint=q.dtype)
            discount = where_rows(tf.reduce_any(next_action_mask, -1), discount, 0 * discount)
        loss, target, surprise = self._head.loss(
            outputs, (action, reward, discount), target_next, selector
        )
        with checked_arguments("DQNModel") as check:
            taken = pick(check, "action", q, check.integers("action", action, "B"))
        extra = DQNExtra(
            target,
            target - taken,
            q,
            tf.argmax(selector, -1, output_type=tf.int32),
            output.updates,
            output.metrics,
            surprise,
            output.value[1:] if isinstance(output.value, tuple) else (),
            sum(output.losses, tf.zeros([], q.dtype)),
        )
        return LossOutput(sum(output.losses, loss), extra)

    def update_target(self, tau: TensorLike = 1.0) -> tf.Operation:
        """The op that moves the target a share `tau` of the way to the online network."""
        return update_target(self.target_variables, self.online_variables, tau)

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
