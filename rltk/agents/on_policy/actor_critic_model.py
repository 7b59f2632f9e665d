"""An actor-critic's network and loss, for any tensors and the caller's own session."""

from typing import Any, NamedTuple

import sonnet as snt
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import losses, networks, sampling
from rltk.agents.actions import action_head
from rltk.agents.updates import prefixed
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.graph import LossOutput, split_key
from rltk.graph.nests import as_tensors
from rltk.graph.types import Nest, TensorLike
from rltk.networks import HeadOutput, NetworkOutput
from rltk.networks.recurrent import run_core
from rltk.networks.torsos import with_output_scale
from rltk.settings.actor_critic import OnPolicySettings


class Prediction(NamedTuple):
    """What an `ActorCriticModel` makes of `N` observations.

    Attributes:
        distribution: Over raw actions: indices from 0, or vectors scaled so the bounds are ±1.
        value: `[N]`.
        auxiliary: Logits `[N, classes]`, by name.
        state: The recurrent state after the last step.
        network: The losses, updates and metrics that the network added while training.
    """

    distribution: Any
    value: tf.Tensor
    auxiliary: dict[str, tf.Tensor]
    state: Nest
    network: NetworkOutput


class TrainingExtra(NamedTuple):
    """Scalar `metrics` to log, and the network's `updates` to run with each training step."""

    metrics: dict[str, tf.Tensor]
    updates: list[tf.Operation]


class ActorCriticModel:
    """A policy and a state value on the caller's network, with an optional recurrent core.

    Args:
        network: A function `fn(observation, num_outputs)`, or a module class that takes
            `num_outputs`. It is built twice with the separate head, and otherwise gives features.
        action_space: Discrete, MultiDiscrete, MultiBinary or a float Box; or a Dict or Tuple of
            these, whose raw action is a flat tuple.
        settings: The head, the core and the weights of the losses.
        name: Variable scope.

    Attributes:
        actions: Its `to_env` turns raw actions into the environment's own.
    """

    def __init__(
        self,
        network: NetworkFactory,
        action_space: spaces.Space,
        settings: OnPolicySettings | None = None,
        name: str | None = None,
    ) -> None:
        self._settings = settings = settings or OnPolicySettings()
        with tf.variable_scope(None, name or "actor_critic"):
            self.actions = action_head(action_space, settings.initial_log_std)
            size = self.actions.num_outputs
            kind = _SeparateNetworks if settings.head == "separate" else _SharedNetwork
            self._module: Any = kind(network, size, settings)
            self._network = networks.Network(self._module, "network")

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """Everything that an optimiser should change."""
        return [*self._network.trainable_variables, *self.actions.variables]

    def initial_state(self, batch_size: int) -> Nest:
        """The recurrent state at an episode's start; `()` without a core."""
        return self._module.core.initial_state(batch_size) if self._module.core else ()

    def predict(
        self,
        observation: Nest,
        action_mask: TensorLike = None,
        *,
        first: TensorLike = None,
        state: Nest = (),
        key: TensorLike = None,
        is_training: bool = False,
    ) -> Prediction:
        """Runs the network.

        Args:
            observation: A float nest of `[N, ...]`. Sequences are flattened time-major, N = T * B.
            action_mask: Bool `[N, A]` of the allowed actions.
            first: For a core: bool `[B]` or `[T, B]`, true where an episode starts.
            state: For a core: its `[B, ...]` state before the first step.
            key: A stateless key for a network that takes one.
            is_training: Whether this pass is for learning.
        """
        inputs = [as_tensors(nest) for nest in (observation, first, state)]
        if is_training:
            output = self._network.train(*inputs, key=key)
        else:
            output = NetworkOutput(self._network(*inputs, key=key), [], [], {})
        head, state = output.value
        distribution = self.actions.distribution(head.logits, action_mask)
        return Prediction(distribution, head.value, dict(head.auxiliary), state, output)

    def loss(
        self,
        prediction: Prediction,
        policy_loss: TensorLike,
        value_target: TensorLike,
        labels: dict[str, TensorLike] | None = None,
    ) -> LossOutput:
        """Adds the value, entropy, auxiliary and network terms to a policy loss.

        Args:
            prediction: From `predict`, with `is_training`.
            policy_loss: `[N]`, such as `rltk.losses.ppo` or `rltk.losses.reinforce` gives.
            value_target: `[N]`; it gets no gradient.
            labels: Integer `[N]` classes for each auxiliary output.

        Returns:
            The `[N]` loss and a `TrainingExtra`.
        """
        zeros = tf.zeros_like(prediction.value)
        # With no discount the target is the reward; the builder halves the squared error.
        value_loss = 2 * losses.td_learning(prediction.value, value_target, zeros, zeros).loss
        entropy = prediction.distribution.entropy()
        auxiliary = {
            f"{name}_loss": -sampling.Categorical(logits).log_prob((labels or {})[name])
            for name, logits in prediction.auxiliary.items()
        }
        settings = self._settings
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
        loss = sum([*auxiliary.values(), *prediction.network.losses], loss)
        terms = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        metrics = {name: tf.reduce_mean(term) for name, term in (terms | auxiliary).items()}
        network = prediction.network
        return LossOutput(
            loss, TrainingExtra(metrics | prefixed("network", network.metrics), network.updates)
        )


class _SeparateNetworks:
    core = None

    def __init__(self, network: NetworkFactory, size: int, settings: OnPolicySettings) -> None:
        self._actor = bind_network(with_output_scale(network, settings.policy_init_scale), size)
        self._critic = bind_network(network, 1)

    def __call__(
        self, observation: Nest, first: Any, state: Nest, is_training: bool, key: TensorLike
    ) -> tuple[HeadOutput, Nest]:
        keys = [None, None] if key is None else split_key(key)
        with tf.variable_scope("actor"):
            logits = self._actor(observation, is_training, keys[0])
        with tf.variable_scope("critic"):
            value = self._critic(observation, is_training, keys[1])
        return HeadOutput(logits, value[:, 0], {}), state


class _SharedNetwork:
    def __init__(self, network: NetworkFactory, size: int, settings: OnPolicySettings) -> None:
        self._settings, self._torso = settings, bind_network(network, settings.features)
        cores = {"lstm": networks.LSTM, "gru": networks.GRU}
        with tf.name_scope("shared"):
            self.core = cores[settings.core](settings.features) if settings.core in cores else None
            self._head: Any = (
                networks.MLPHead(size, settings.head_hidden, settings.head_gradient_limit)
                if settings.head == "mlp"
                else networks.LinearHead(size, settings.logit_scale)
            )
            self._classifiers = {
                name: snt.Linear(classes, name=f"auxiliary_{index}")
                for index, (name, classes) in enumerate(sorted(settings.auxiliary.items()))
            }

    def __call__(
        self, observation: Nest, first: Any, state: Nest, is_training: bool, key: TensorLike
    ) -> tuple[HeadOutput, Nest]:
        features = tf.nn.relu(self._torso(observation, is_training, key))
        if self.core:
            if first is None:
                raise ValueError("ActorCriticModel: a recurrent core needs `first` and `state`")
            features, state = run_core(self.core, features, state, first)
        detached = self._settings.detached_names()
        auxiliary = {
            name: classify(tf.stop_gradient(features) if name in detached else features)
            for name, classify in self._classifiers.items()
        }
        return self._head(features, auxiliary), state
