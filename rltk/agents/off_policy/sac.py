"""Soft actor-critic."""

import functools
import math

import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.agents.base import Metrics
from rltk.agents.off_policy.base import BoundedPolicy, OffPolicyLearner
from rltk.agents.replay_learner import ReplayAgent
from rltk.agents.updates import adam
from rltk.graph import after_running, split_key
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Nest, TensorLike
from rltk.replay import ReplayBatch, ReplaySource
from rltk.settings.actor_critic import SACSettings

_LOG_STD_RANGE = (-20.0, 2.0)


class SACPolicy(BoundedPolicy):
    """Draws from a Gaussian that tanh squashes into the bounds."""

    outputs_per_dimension = 2
    exported_extras = ("mean", "log_std")

    def distribution(self, outputs: tf.Tensor) -> sampling.SquashedGaussian:
        """The distribution over actions in [-1, 1], from the actor's outputs."""
        mean, log_std = tf.split(outputs, 2, axis=1)
        return sampling.SquashedGaussian(mean, clip_or_nan(log_std, *_LOG_STD_RANGE))

    def extras(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        gaussian = self.distribution(outputs).unsquashed
        return {"mean": gaussian.mean, "log_std": gaussian.log_std}

    def raw_action(self, outputs: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        distribution = self.distribution(outputs)
        return distribution.mode() if key is None else distribution.sample(key)


class SACLearner(OffPolicyLearner):
    """Adds the policy's entropy to values, weighted by the exponential of `log_temperature`."""

    settings: SACSettings
    policy: SACPolicy

    def __init__(
        self, settings: SACSettings, policy: SACPolicy, source: ReplaySource, step: tf.Variable
    ) -> None:
        super().__init__(settings, policy, source, step)
        self.log_temperature = tf.Variable(
            math.log(settings.temperature), name="log_temperature", use_resource=True
        )
        self._temperature_optimizer = adam([self.log_temperature], settings, step)

    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        actor_key, critic_key = split_key(key)
        outputs = self.policy.actor(observation, key=actor_key)
        action, log_prob = self.policy.distribution(outputs).sample_and_log_prob(key)
        value = self.critics.target_value(observation, action, key=critic_key)
        return value - tf.exp(self.log_temperature) * log_prob

    def actor_loss(
        self, batch: ReplayBatch, outputs: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, Metrics]:
        # The gradient reaches the actor through the draw itself.
        action, log_prob = self.policy.distribution(outputs).sample_and_log_prob(key)
        values = self.critics.values(batch.observation, action, key=split_key(key)[1])
        temperature, entropy = tf.exp(self.log_temperature), -tf.reduce_mean(log_prob)
        loss = -tf.reduce_mean(functools.reduce(tf.minimum, values)) - temperature * entropy
        return loss, {"entropy": entropy, "temperature": temperature}

    def improve_actor(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        metrics = super().improve_actor(batch, key)
        if not self.settings.learn_temperature:
            return metrics
        surplus = metrics["entropy"] - self.settings.target_entropy * self.policy.actions.size
        return after_running([self._temperature_optimizer.apply([surplus])], metrics)


class SACAgent(ReplayAgent[SACSettings]):
    """Soft actor-critic with a learned temperature (Haarnoja et al., 2018), for bounded Boxes."""

    settings_class = SACSettings
    policy_class = SACPolicy
    learner_class = SACLearner
