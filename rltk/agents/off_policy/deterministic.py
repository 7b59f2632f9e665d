"""DDPG, and TD3, which is DDPG with twin critics, smoothed targets and a delayed actor."""

import tensorflow.compat.v1 as tf

from rltk import losses, sampling
from rltk.agents.base import Metrics
from rltk.agents.off_policy.base import BoundedPolicy, OffPolicyLearner
from rltk.agents.replay_learner import ReplayAgent
from rltk.graph import split_key, state_variable, update_target
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Nest, TensorLike
from rltk.networks import TargetNetwork
from rltk.replay import ReplayBatch, ReplaySource
from rltk.settings.actor_critic import DDPGSettings, TD3Settings


def _noise_like(action: tf.Tensor, key: TensorLike) -> tf.Tensor:
    return sampling.gaussian(tf.zeros_like(action), 0.0, seed=key)


class DeterministicPolicy(BoundedPolicy):
    """The tanh of the actor's outputs. It explores with Gaussian `action_noise`, if that is set."""

    def raw_action(self, outputs: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        action = tf.tanh(outputs)
        if key is None:
            return action
        return action + getattr(self.settings, "action_noise", 0.0) * _noise_like(action, key)


class DDPGLearner(OffPolicyLearner):
    """Moves the actor up one critic's gradient, and bootstraps from the `target_actor`."""

    num_critics = 1

    def __init__(
        self, settings: DDPGSettings, policy: BoundedPolicy, source: ReplaySource, step: tf.Variable
    ) -> None:
        super().__init__(settings, policy, source, step)
        self.target_actor = TargetNetwork(policy.actor, "target_actor")
        self._target_variables = self.target_actor.variables
        # Only TD3 counts, but DDPG's checkpoints hold this too.
        self._updates = state_variable("critic_updates")

    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        actor_key, critic_key = split_key(key)
        action = self._smooth(tf.tanh(self.target_actor(observation, key=actor_key)), key)
        return self.critics.target_value(observation, action, key=critic_key)

    def actor_loss(
        self, batch: ReplayBatch, outputs: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, Metrics]:
        action = tf.tanh(outputs)
        value = self.critics.values(batch.observation, action, key=split_key(key)[1])[0]
        loss = tf.reduce_mean(losses.dpg(value, action).loss)
        # That loss has the right gradient, but its value says little.
        return loss, {"actor_loss": -tf.reduce_mean(value)}

    def update_targets(self) -> tf.Operation:
        online, tau = self.policy.actor.variables, self.settings.target_tau
        return tf.group(
            update_target(self._target_variables, online, tau), super().update_targets()
        )

    def _smooth(self, action: tf.Tensor, key: TensorLike) -> tf.Tensor:
        return action


class TD3Learner(DDPGLearner):
    """Adds a second critic, noise on the target's actions, and a delay to the actor's steps."""

    settings: TD3Settings
    num_critics = 2

    def improve_actor(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        delay, improve = self.settings.policy_delay, super().improve_actor
        names: list[str] = []

        def step() -> Metrics:
            metrics = improve(batch, key)
            names.extend(metrics)
            # Scaled up, so that the mean over all updates is the mean over those that ran.
            return {name: delay * value for name, value in metrics.items()}

        if delay == 1:
            return step()
        is_due = tf.equal(self._updates.assign_add(1) % delay, 0)
        return tf.cond(is_due, step, lambda: dict.fromkeys(names, 0.0))

    def _smooth(self, action: tf.Tensor, key: TensorLike) -> tf.Tensor:
        if not self.settings.target_noise:
            return action
        limit = self.settings.target_noise_limit
        noise = self.settings.target_noise * _noise_like(action, key)
        return clip_or_nan(action + tf.clip_by_value(noise, -limit, limit), -1, 1)


class DDPGAgent(ReplayAgent[DDPGSettings]):
    """Deep deterministic policy gradient (Lillicrap et al., 2016), for bounded Box actions."""

    settings_class = DDPGSettings
    policy_class = DeterministicPolicy
    learner_class = DDPGLearner


class TD3Agent(ReplayAgent[TD3Settings]):
    """Twin delayed DDPG (Fujimoto et al., 2018), for bounded Box actions."""

    settings_class = TD3Settings
    policy_class = DeterministicPolicy
    learner_class = TD3Learner
