"""Action-value networks and their targets."""

import tensorflow.compat.v1 as tf

from rltk import losses
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.graph import LossOutput, batched_index, update_target
from rltk.graph.types import Nest, TensorLike
from rltk.networks import Network, NetworkOutput, TargetNetwork


class Critics:
    """Action values `Q(observation, action)` with frozen targets, for the caller's own session.

    Args:
        network: As for any agent. It sees a vector observation joined to the action, and any
            other observation as the pair `(observation, action)`.
        count: How many independent critics.
        name: Variable scope.
        outputs: If given, each critic gives `[B, outputs]`, such as quantiles, in place of `[B]`.
    """

    def __init__(
        self,
        network: NetworkFactory,
        count: int = 2,
        name: str = "critics",
        *,
        outputs: int | None = None,
    ) -> None:
        self._outputs = outputs
        with tf.variable_scope(None, name, auxiliary_name_scope=False):
            self._online = [
                Network(bind_network(network, outputs or 1), f"online_{i}") for i in range(count)
            ]
            self._targets = [TargetNetwork(q, f"target_{i}") for i, q in enumerate(self._online)]

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """Everything that an optimiser should change."""
        return [variable for q in self._online for variable in q.trainable_variables]

    def values(
        self, observation: Nest, action: tf.Tensor, *, key: TensorLike = None
    ) -> list[tf.Tensor]:
        """Each online critic's `[B]` values of actions `[B, A]`."""
        inputs = self._inputs(observation, action)
        return [self._read(q(inputs, key=key), action) for q in self._online]

    def target_values(
        self, observation: Nest, action: tf.Tensor, *, key: TensorLike = None
    ) -> list[tf.Tensor]:
        """Each target critic's `[B]` values. Call an online critic first."""
        inputs = self._inputs(observation, action)
        return [self._read(q(inputs, key=key), action) for q in self._targets]

    def target_value(
        self, observation: Nest, action: tf.Tensor, *, key: TensorLike = None
    ) -> tf.Tensor:
        """The least of the `target_values`, `[B]`."""
        return tf.reduce_min(tf.stack(self.target_values(observation, action, key=key), 1), 1)

    def train(
        self, observation: Nest, action: tf.Tensor, *, key: TensorLike = None
    ) -> NetworkOutput:
        """`values` for learning, with every critic's losses and updates and the first's metrics."""
        outputs = [q.train(self._inputs(observation, action), key=key) for q in self._online]
        return NetworkOutput(
            value=[self._read(output.value, action) for output in outputs],
            losses=[loss for output in outputs for loss in output.losses],
            updates=[update for output in outputs for update in output.updates],
            metrics=outputs[0].metrics,
        )

    def loss(
        self,
        observation: Nest,
        action: tf.Tensor,
        reward: TensorLike,
        discount: TensorLike,
        next_value: TensorLike,
        *,
        key: TensorLike = None,
    ) -> LossOutput:
        """The `[B]` TD loss summed over critics, and a `NetworkOutput` with the first's values."""
        output = self.train(observation, action, key=key)
        terms = [losses.td_learning(q, reward, discount, next_value).loss for q in output.value]
        loss = sum(output.losses, tf.add_n(terms))
        return LossOutput(loss, output._replace(value=output.value[0]))

    def update_target(self, tau: TensorLike = 1.0) -> tf.Operation:
        """The op that moves the targets a share `tau` of the way to the online critics."""
        pairs = zip(self._targets, self._online, strict=True)
        return tf.group([update_target(target.variables, q.variables, tau) for target, q in pairs])

    def _inputs(self, observation: Nest, action: tf.Tensor) -> Nest:
        if tf.is_tensor(observation) and observation.shape.rank == 2:
            return tf.concat([observation, action], 1)
        return observation, action

    def _read(self, output: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        return output if self._outputs else tf.squeeze(output, 1)


class DiscreteCritics(Critics):
    """`Critics` whose networks see only the observation, and have `outputs` Discrete actions.

    An action is an integer `[B]`, from 0. `None` in its place gives all the values, `[B, A]`.
    """

    def _inputs(self, observation: Nest, action: tf.Tensor) -> Nest:
        return observation

    def _read(self, output: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        return output if action is None else batched_index(output, action)
