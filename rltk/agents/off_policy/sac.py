"""Soft actor-critic."""

import copy
import functools
import math
from typing import Any, Self

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import losses, sampling
from rltk.agents.base import Learner, Metrics, Policy
from rltk.agents.off_policy.base import BoundedPolicy, OffPolicyLearner
from rltk.agents.off_policy.categorical import CategoricalPolicy
from rltk.agents.off_policy.critics import Critics, DiscreteCritics
from rltk.agents.replay_learner import ReplayAgent, TDLoss
from rltk.agents.updates import adam
from rltk.agents.value_based.dqn_model import masked_discount
from rltk.envs import EnvSpec
from rltk.errors import UserError, warn
from rltk.graph import after_running, split_key
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Nest, TensorLike
from rltk.replay import ReplayBatch, ReplaySource
from rltk.settings.actor_critic import SACSettings, SoftSettings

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

    settings: SoftSettings
    policy: SACPolicy

    def __init__(
        self, settings: SoftSettings, policy: SACPolicy, source: ReplaySource, step: tf.Variable
    ) -> None:
        super().__init__(settings, policy, source, step)
        self.log_temperature = tf.Variable(
            math.log(settings.temperature), name="log_temperature", use_resource=True
        )
        self._temperature_optimizer = adam([self.log_temperature], settings, step)

    def draw(self, observation: Nest, key: TensorLike) -> tuple[tf.Tensor, tf.Tensor]:
        """The policy's actions at `observation`, and their `[B]` entropy bonus."""
        outputs = self.policy.actor(observation, key=split_key(key)[0])
        action, log_prob = self.policy.distribution(outputs).sample_and_log_prob(key)
        return action, -tf.exp(self.log_temperature) * log_prob

    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        action, bonus = self.draw(observation, key)
        return self.critics.target_value(observation, action, key=split_key(key)[1]) + bonus

    def combine(self, values: list[tf.Tensor]) -> tf.Tensor:
        """The value that the actor maximises, from each critic's: here the least."""
        return functools.reduce(tf.minimum, values)

    def target_entropy(self, batch: ReplayBatch) -> TensorLike:
        """The mean entropy that the temperature is adjusted to give."""
        return self.settings.target_entropy * self.policy.actions.size

    def actor_loss(
        self, batch: ReplayBatch, outputs: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, Metrics]:
        # The gradient reaches the actor through the draw itself.
        action, log_prob = self.policy.distribution(outputs).sample_and_log_prob(key)
        values = self.critics.values(batch.observation, action, key=split_key(key)[1])
        temperature, entropy = tf.exp(self.log_temperature), -tf.reduce_mean(log_prob)
        loss = -tf.reduce_mean(self.combine(values)) - temperature * entropy
        return loss, {"entropy": entropy, "temperature": temperature}

    def improve_actor(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        metrics = super().improve_actor(batch, key)
        if not self.settings.learn_temperature:
            return metrics
        surplus = metrics["entropy"] - self.target_entropy(batch)
        return after_running([self._temperature_optimizer.apply([surplus])], metrics)


class DiscreteSACLearner(SACLearner):
    """SAC for a `CategoricalPolicy`, with exact means over the allowed actions, not draws."""

    settings: SACSettings

    def make_critics(self) -> Critics:
        return DiscreteCritics(
            self.policy.network, self.num_critics, outputs=self.policy.actions.size
        )

    def next_value(self, observation: Nest, key: TensorLike, mask: TensorLike = None) -> tf.Tensor:
        actor_key, critic_key = split_key(key)
        if mask is not None:
            # A state that allows no action has a discount of 0, but still needs a distribution.
            mask |= ~tf.reduce_any(mask, 1, keepdims=True)
        logits = sampling.mask_values(self.policy.actor(observation, key=actor_key), mask)
        q = self.critics.target_value(observation, None, key=critic_key)
        return -losses.discrete_sac_actor(logits, q, tf.exp(self.log_temperature)).loss

    def critic_loss(self, batch: ReplayBatch, values: list[tf.Tensor], key: TensorLike) -> TDLoss:
        mask = batch.next_action_mask
        batch = batch._replace(discount=masked_discount(batch.discount, mask))
        return self.td_loss(batch, values, self.next_value(batch.next_observation, key, mask))

    def actor_loss(
        self, batch: ReplayBatch, outputs: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, Metrics]:
        q = self.combine(self.critics.values(batch.observation, None, key=split_key(key)[1]))
        logits = sampling.mask_values(outputs, batch.action_mask)
        temperature = tf.exp(self.log_temperature)
        loss, extra = losses.discrete_sac_actor(logits, q, temperature)
        metrics = {"entropy": tf.reduce_mean(extra.entropy), "temperature": temperature}
        return tf.reduce_mean(loss), metrics

    def target_entropy(self, batch: ReplayBatch) -> TensorLike:
        allowed: TensorLike = float(self.policy.actions.size)
        if batch.action_mask is not None:
            allowed = tf.reduce_sum(tf.cast(batch.action_mask, tf.float32), 1)
        return self.settings.target_entropy_share * tf.reduce_mean(tf.log(allowed))


class SACAgent(ReplayAgent[SACSettings]):
    """Soft actor-critic (Haarnoja et al., 2018), for bounded Box or Discrete actions.

    For Discrete actions it takes a `CategoricalPolicy` and a `DiscreteSACLearner`, unless a
    subclass has named classes of its own.
    """

    settings_class = SACSettings
    policy_class: Any = SACPolicy
    learner_class: Any = SACLearner
    reads_action_masks = True

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> Policy:
        return ReplayAgent.make_policy(self._for(spec), spec, step)

    def make_learner(self, policy: Any, spec: EnvSpec, step: tf.Variable, num_envs: int) -> Learner:
        is_discrete = isinstance(spec.action_space, spaces.Discrete)
        unused = "target_entropy" if is_discrete else "target_entropy_share"
        if getattr(self.settings, unused) != getattr(SACSettings(), unused):
            warn(f"--{unused} has no effect with the actions {spec.action_space}")
        return ReplayAgent.make_learner(self._for(spec), policy, spec, step, num_envs)

    def _for(self, spec: EnvSpec) -> Self:
        is_stock = (self.policy_class, self.learner_class) == (SACPolicy, SACLearner)
        if is_stock and not isinstance(spec.action_space, spaces.Box | spaces.Discrete):
            raise UserError(f"SAC needs Box or Discrete actions, not {spec.action_space}")
        if not (is_stock and isinstance(spec.action_space, spaces.Discrete)):
            return self
        agent = copy.copy(self)
        agent.policy_class, agent.learner_class = CategoricalPolicy, DiscreteSACLearner
        return agent
