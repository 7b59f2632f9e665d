"""DDPG, and TD3, which is DDPG with twin critics, smoothed targets and a delayed actor."""

import dataclasses
from typing import Any

import tensorflow.compat.v1 as tf

from rltk import losses, sampling
from rltk.agents.base import Metrics
from rltk.agents.off_policy.base import BoundedPolicy, Critics, OffPolicyLearner
from rltk.agents.optimizer import after_running, prefixed
from rltk.agents.standard import StandardAgent
from rltk.envs import EnvSpec
from rltk.graph import split_key, state_variable, update_target
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Nest, TensorLike
from rltk.networks import TargetNetwork
from rltk.settings.actor_critic import DDPGSettings, TD3Settings


class TD3Agent(StandardAgent[TD3Settings]):
    """Twin delayed DDPG (Fujimoto et al., 2018), for bounded Box actions."""

    settings_class = TD3Settings

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> BoundedPolicy:
        return _NoisyPolicy(self.settings, self.network, spec, step)

    def make_learner(
        self, policy: BoundedPolicy, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> OffPolicyLearner:
        return _DeterministicLearner(policy, Critics(self.network), spec, step, num_envs)


class DDPGAgent(StandardAgent[DDPGSettings]):
    """Deep deterministic policy gradient (Lillicrap et al., 2016), for bounded Box actions."""

    settings_class = DDPGSettings

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> BoundedPolicy:
        plain: dict[str, Any] = dataclasses.asdict(self.settings) | {
            "policy_delay": 1,
            "target_noise": 0.0,
        }
        return _NoisyPolicy(TD3Settings(**plain), self.network, spec, step)

    def make_learner(
        self, policy: BoundedPolicy, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> OffPolicyLearner:
        return _DeterministicLearner(policy, Critics(self.network, 1), spec, step, num_envs)


def _noise_like(action: tf.Tensor, key: TensorLike) -> tf.Tensor:
    return sampling.gaussian(tf.zeros_like(action), 0.0, seed=key)


class _NoisyPolicy(BoundedPolicy):
    settings: TD3Settings

    def raw_action(self, outputs: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        action = tf.tanh(outputs)
        if key is None:
            return action
        return action + self.settings.action_noise * _noise_like(action, key)


class _DeterministicLearner(OffPolicyLearner):
    settings: TD3Settings

    def __init__(
        self,
        policy: BoundedPolicy,
        critics: Critics,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        super().__init__(policy, critics, spec, step, num_envs)
        self._target_actor = TargetNetwork(policy.actor, "target_actor")
        self._target_variables = self._target_actor.variables
        self._updates = state_variable("critic_updates")

    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        actor_key, critic_key = split_key(key)
        action = tf.tanh(self._target_actor(observation, key=actor_key))
        if self.settings.target_noise:
            limit = self.settings.target_noise_limit
            noise = self.settings.target_noise * _noise_like(action, key)
            action = clip_or_nan(action + tf.clip_by_value(noise, -limit, limit), -1, 1)
        return self.critics.target_value(observation, action, key=critic_key)

    def improve_actor(self, observation: Nest, key: TensorLike) -> Metrics:
        delay = self.settings.policy_delay
        names: list[str] = []

        def step() -> Metrics:
            metrics = self._step_actor(observation, key)
            names.extend(metrics)
            # Scaled up, so that the mean over all updates is the mean over those that ran.
            return {name: delay * value for name, value in metrics.items()}

        if delay == 1:
            return step()
        is_due = tf.equal(self._updates.assign_add(1) % delay, 0)
        return tf.cond(is_due, step, lambda: dict.fromkeys(names, 0.0))

    def _step_actor(self, observation: Nest, key: TensorLike) -> Metrics:
        actor_key, critic_key = split_key(key)
        output = self.policy.actor.train(observation, key=actor_key)
        action = tf.tanh(output.value)
        value = self.critics.values(observation, action, key=critic_key)[0]
        loss = sum(output.losses, tf.reduce_mean(losses.dpg(value, action).loss))
        tau = self.settings.target_tau
        with tf.control_dependencies([self.actor_optimizer.minimize(loss, after=output.updates)]):
            moves = [update_target(self._target_variables, self.policy.actor.variables, tau)]
            moves.append(self.critics.update_target(tau))
        return after_running(
            moves, {"actor_loss": -tf.reduce_mean(value)} | prefixed("actor", output.metrics)
        )
