"""The DQN agent: an epsilon-greedy policy, and a learner with replay."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import sampling
from rltk.agents.base import Agent, Cadence, Learner, Policy, PolicyStep
from rltk.agents.dqn_model import DQNModel
from rltk.agents.optimizer import Optimizer, after_running, prefixed
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.envs.spaces import EnvSpec, encode_observation, placeholders
from rltk.errors import UserError
from rltk.graph import (
    LossOutput,
    TimeStep,
    Transition,
    freeze_collection,
    make_key,
    schedule,
    split_key,
    state_variable,
)
from rltk.graph.types import Nest, TensorLike
from rltk.networks import MLP
from rltk.replay import Replay
from rltk.settings import DQNSettings


class DQNAgent(Agent):
    """DQN, for Discrete actions.

    Args:
        settings: The method's settings.
        network: A function `fn(observation, num_outputs)`, or a module class that takes
            `num_outputs`. It sees observations as `rltk.envs.encode_observation` gives them.
    """

    def __init__(self, settings: DQNSettings | None = None, network: NetworkFactory = MLP) -> None:
        self.settings = settings or DQNSettings()
        self.network = network

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> "DQNPolicy":
        return DQNPolicy(self.settings, self.network, spec, step)

    def make_learner(
        self, policy: "DQNPolicy", spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> "DQNLearner":
        return DQNLearner(self.settings, policy, spec, step, num_envs)


class DQNPolicy(Policy):
    """Epsilon-greedy choice among the allowed actions, from a `DQNModel` kept as `model`."""

    exported_extras = ("q_values",)

    def __init__(
        self, settings: DQNSettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        if not isinstance(spec.action_space, spaces.Discrete):
            raise UserError(f"DQN needs a Discrete action space, not {spec.action_space}")
        self.first_action = int(spec.action_space.start)
        self._settings, self._spec, self._step = settings, spec, step
        self.model = DQNModel(
            bind_network(network, int(spec.action_space.n) + settings.dueling),
            settings.double,
            dueling=settings.dueling,
            huber_delta=settings.huber_delta or None,
            clip_rewards=settings.clip_rewards,
        )
        self.act(placeholders(spec.timestep(), None), (), make_key(0))

    def encode(self, observation: Nest) -> Nest:
        """Observations as the network takes them."""
        space = self._spec.observation_space
        return encode_observation(space, observation, self._settings.scale_observations)

    def epsilon(self) -> tf.Tensor:
        """The current chance of a random action."""
        return schedule(self._step, self._settings.epsilon)

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        network_key = split_key(key, 1)[0]
        q_values = self.model.q_values(self.encode(timestep.observation), key=network_key)
        mask = timestep.action_mask
        if greedy:
            index = sampling.greedy(q_values, mask=mask)
        else:
            index = sampling.epsilon_greedy(q_values, self.epsilon(), mask=mask, seed=key)
        return PolicyStep(index + self.first_action, {"q_values": q_values}, state)


class _Item(NamedTuple):
    observation: Nest
    action: TensorLike
    reward: TensorLike
    discount: TensorLike
    next_observation: Nest
    next_action_mask: TensorLike


class DQNLearner(Learner):
    """Trains a `DQNPolicy` from its `replay`, and keeps the target network up to date."""

    def __init__(
        self,
        settings: DQNSettings,
        policy: DQNPolicy,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        self.cadence = Cadence(settings.train_every, settings.updates_per_train, settings.warmup)
        self._settings, self._policy, self._step = settings, policy, step
        timestep, scalar = spec.timestep(), tf.TensorSpec([], tf.float32)
        observation = timestep.observation
        item = _Item(observation, spec.action(), scalar, scalar, observation, timestep.action_mask)
        self.replay = Replay(item, settings.replay_size, num_envs)
        self._target_period = state_variable("target_period")
        # Building the loss makes the variables that only training uses.
        with freeze_collection(tf.GraphKeys.UPDATE_OPS):
            self._loss(placeholders(item, None), make_key(0))
        self._optimizer = Optimizer(
            tf.train.AdamOptimizer(self._learning_rate, epsilon=settings.adam_epsilon),
            policy.model.trainable_variables,
            settings.max_grad_norm,
        )

    def observe(self, transitions: Transition) -> tf.Operation:
        return self.replay.add(
            _Item(
                transitions.timestep.observation,
                transitions.action - self._policy.first_action,
                transitions.reward,
                tf.where_v2(transitions.terminated, 0.0, self._settings.gamma),
                transitions.next_timestep.observation,
                transitions.next_timestep.action_mask,
            )
        )

    def update(self, key: TensorLike) -> dict[str, tf.Tensor]:
        sample_key, network_key = split_key(key)
        with tf.control_dependencies([self._refresh_target()]):
            batch = self.replay.sample(self._settings.batch_size, sample_key)
            losses, extra = self._loss(batch, network_key)
        loss = tf.reduce_mean(losses)
        grad_norm = self._optimizer.minimize(loss, after=extra.updates)
        metrics = {
            "loss": loss,
            "max_q": tf.reduce_mean(tf.reduce_max(extra.q_values, axis=1)),
            "grad_norm": grad_norm,
            "learning_rate": self._learning_rate(),
            "epsilon": self._policy.epsilon(),
        }
        return after_running([grad_norm], metrics | prefixed("network", extra.metrics))

    def _loss(self, batch: _Item, key: TensorLike) -> LossOutput:
        return self._policy.model.loss(
            self._policy.encode(batch.observation),
            batch.action,
            batch.reward,
            batch.discount,
            self._policy.encode(batch.next_observation),
            next_action_mask=batch.next_action_mask,
            key=key,
        )

    def _learning_rate(self) -> tf.Tensor:
        return schedule(self._step, self._settings.learning_rate)

    def _refresh_target(self) -> tf.Tensor:
        """Updates the target if a multiple of `target_every` steps has passed since last time."""
        period = self._step // self._settings.target_every

        def refresh() -> tf.Tensor:
            tau = self._settings.target_tau
            if tau < 1:
                # The online weights stood still since last time, so the missed updates compound.
                tau = 1 - (1 - tau) ** tf.cast(period - self._target_period, tf.float32)
            with tf.control_dependencies([self._policy.model.update_target(tau)]):
                return tf.identity(self._target_period.assign(period))

        return tf.cond(period > self._target_period, refresh, lambda: period)
