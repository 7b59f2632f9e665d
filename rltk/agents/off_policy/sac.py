"""Soft actor-critic."""

import math

import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.agents.base import Metrics
from rltk.agents.off_policy.base import BoundedPolicy, Critics, OffPolicyLearner
from rltk.agents.optimizer import adam, after_running, prefixed
from rltk.agents.standard import StandardAgent
from rltk.envs import EnvSpec
from rltk.graph import split_key
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Nest, TensorLike
from rltk.settings.actor_critic import SACSettings

_LOG_STD_RANGE = (-20.0, 2.0)


class SACAgent(StandardAgent[SACSettings]):
    """Soft actor-critic with a learned temperature (Haarnoja et al., 2018), for bounded Boxes."""

    settings_class = SACSettings

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> BoundedPolicy:
        return _SACPolicy(self.settings, self.network, spec, step)

    def make_learner(
        self, policy: BoundedPolicy, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> OffPolicyLearner:
        return _SACLearner(policy, Critics(self.network), spec, step, num_envs)


def _distribution(outputs: tf.Tensor) -> sampling.SquashedGaussian:
    mean, log_std = tf.split(outputs, 2, axis=1)
    return sampling.SquashedGaussian(mean, clip_or_nan(log_std, *_LOG_STD_RANGE))


class _SACPolicy(BoundedPolicy):
    outputs_per_dimension = 2

    def raw_action(self, outputs: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        distribution = _distribution(outputs)
        return distribution.mode() if key is None else distribution.sample(key)


class _SACLearner(OffPolicyLearner):
    settings: SACSettings

    def __init__(
        self,
        policy: BoundedPolicy,
        critics: Critics,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        super().__init__(policy, critics, spec, step, num_envs)
        self._log_temperature = tf.Variable(
            math.log(self.settings.temperature), name="log_temperature", use_resource=True
        )
        self._temperature_optimizer = adam([self._log_temperature], self.settings, step)

    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        actor_key, critic_key = split_key(key)
        outputs = self.policy.actor(observation, key=actor_key)
        action, log_prob = _distribution(outputs).sample_and_log_prob(key)
        value = self.critics.target_value(observation, action, key=critic_key)
        return value - tf.exp(self._log_temperature) * log_prob

    def improve_actor(self, observation: Nest, key: TensorLike) -> Metrics:
        actor_key, critic_key = split_key(key)
        output = self.policy.actor.train(observation, key=actor_key)
        # The gradient reaches the actor through the draw itself.
        action, log_prob = _distribution(output.value).sample_and_log_prob(key)
        value = tf.minimum(*self.critics.values(observation, action, key=critic_key))
        temperature, entropy = tf.exp(self._log_temperature), -tf.reduce_mean(log_prob)
        loss = sum(output.losses, -tf.reduce_mean(value) - temperature * entropy)
        stepped = self.actor_optimizer.minimize(loss, after=output.updates)
        work = [stepped, self.critics.update_target(self.settings.target_tau)]
        if self.settings.learn_temperature:
            surplus = entropy - self.settings.target_entropy * self.policy.actions.size
            work.append(self._temperature_optimizer.apply([surplus], after=[stepped]))
        metrics = {"actor_loss": loss, "entropy": entropy, "temperature": temperature}
        return after_running(work, metrics | prefixed("actor", output.metrics))
