"""The DQN agent: an epsilon-greedy policy, and a learner with replay."""

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import sampling
from rltk.agents.base import Metrics, Policy, PolicyStep
from rltk.agents.dqn_model import DQNModel
from rltk.agents.experience import Experience, ReplayLearner
from rltk.agents.observations import ObservationEncoder
from rltk.agents.optimizer import adam, after_running, prefixed
from rltk.agents.standard import StandardAgent
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.envs.spaces import EnvSpec, placeholders
from rltk.errors import UserError
from rltk.graph import (
    LossOutput,
    TimeStep,
    freeze_collection,
    make_key,
    schedule,
    split_key,
    state_variable,
)
from rltk.graph.types import Nest, TensorLike
from rltk.settings import DQNSettings


class DQNAgent(StandardAgent[DQNSettings]):
    """DQN, for Discrete actions."""

    settings_class = DQNSettings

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
        self._settings, self._step = settings, step
        self.model = DQNModel(
            bind_network(network, int(spec.action_space.n) + settings.dueling),
            settings.double,
            dueling=settings.dueling,
            huber_delta=settings.huber_delta or None,
        )
        self.encode = ObservationEncoder(spec.observation_space, settings)
        self.act(placeholders(spec.timestep(), None), (), make_key(0))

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


class DQNLearner(ReplayLearner):
    """Trains a `DQNPolicy` from its `replay`, and keeps the target network up to date."""

    settings: DQNSettings

    def __init__(
        self,
        settings: DQNSettings,
        policy: DQNPolicy,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        super().__init__(settings, spec, num_envs)
        self._policy, self._step = policy, step
        self._target_period = state_variable("target_period")
        # Building the loss makes the variables that only training uses.
        with freeze_collection(tf.GraphKeys.UPDATE_OPS):
            self._loss(placeholders(self.specs, None), make_key(0))
        self._optimizer = adam(policy.model.trainable_variables, settings, step)

    def update(self, key: TensorLike) -> Metrics:
        sample_key, network_key = split_key(key)
        with tf.control_dependencies([self._refresh_target()]):
            batch = self.replay.sample(self.settings.batch_size, sample_key)
            with tf.control_dependencies([self._policy.encode.update(batch.observation)]):
                losses, extra = self._loss(batch, network_key)
        loss = tf.reduce_mean(losses)
        grad_norm = self._optimizer.minimize(loss, after=extra.updates)
        metrics = {
            "loss": loss,
            "max_q": tf.reduce_mean(tf.reduce_max(extra.q_values, axis=1)),
            "grad_norm": grad_norm,
            "learning_rate": schedule(self._step, self.settings.learning_rate),
            "epsilon": self._policy.epsilon(),
        }
        return after_running([grad_norm], metrics | prefixed("network", extra.metrics))

    def _loss(self, batch: Experience, key: TensorLike) -> LossOutput:
        return self._policy.model.loss(
            self._policy.encode(batch.observation),
            batch.action - self._policy.first_action,
            batch.reward,
            batch.discount,
            self._policy.encode(batch.next_observation),
            next_action_mask=batch.next_action_mask,
            key=key,
        )

    def _refresh_target(self) -> tf.Tensor:
        """Updates the target if a multiple of `target_every` steps has passed since last time."""
        period = self._step // self.settings.target_every

        def refresh() -> tf.Tensor:
            tau = self.settings.target_tau
            if tau < 1:
                # The online weights stood still since last time, so the missed updates compound.
                tau = 1 - (1 - tau) ** tf.cast(period - self._target_period, tf.float32)
            with tf.control_dependencies([self._policy.model.update_target(tau)]):
                return tf.identity(self._target_period.assign(period))

        return tf.cond(period > self._target_period, refresh, lambda: period)
