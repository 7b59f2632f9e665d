"""REINFORCE, TD actor-critic, A2C and PPO: on-policy methods that take Adam steps on one loss."""

import math

import tensorflow.compat.v1 as tf

from rltk import losses, returns
from rltk.agents.base import Metrics
from rltk.agents.on_policy.actor_critic_model import Prediction
from rltk.agents.on_policy.base import (
    ActorCriticPolicy,
    Batch,
    OnPolicyAgent,
    OnPolicyLearner,
)
from rltk.agents.optimizer import Optimizer, adam, after_running
from rltk.envs import EnvSpec
from rltk.graph.types import TensorLike
from rltk.replay import merge_time
from rltk.settings.actor_critic import ActorCriticSettings, OnPolicySettings, PPOSettings

_KL_MARGIN = 1.5


class ActorCriticAgent(OnPolicyAgent[ActorCriticSettings]):
    """REINFORCE (Williams, 1992), one-step TD actor-critic, or A2C (Mnih et al., 2016)."""

    settings_class = ActorCriticSettings

    def make_learner(
        self, policy: ActorCriticPolicy, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> OnPolicyLearner:
        return _ActorCriticLearner(self.settings, policy, spec, step, num_envs)


class PPOAgent(OnPolicyAgent[PPOSettings]):
    """Proximal policy optimisation (Schulman et al., 2017)."""

    settings_class = PPOSettings

    def make_learner(
        self, policy: ActorCriticPolicy, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> OnPolicyLearner:
        return _PPOLearner(self.settings, policy, spec, step, num_envs)


class GradientLearner(OnPolicyLearner):
    """Steps on one loss: `policy_loss`, and the model's other terms."""

    def __init__(
        self,
        settings: OnPolicySettings,
        policy: ActorCriticPolicy,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        super().__init__(settings, policy, spec, num_envs)
        self._optimizer = self.make_optimizer(policy.model.trainable_variables, step)

    def make_optimizer(self, variables: list[tf.Variable], step: tf.Variable) -> Optimizer:
        return adam(variables, self.settings, step)

    def policy_loss(self, log_prob: tf.Tensor, steps: Batch) -> tuple[tf.Tensor, Metrics]:
        """The loss of each of the flattened `steps`, and scalars to log."""
        return losses.reinforce(log_prob, steps.advantage).loss, {}

    def improve(self, batch: Batch, key: TensorLike) -> Metrics:
        return self.descend(batch, self.predict(batch, key))

    def descend(
        self, batch: Batch, prediction: Prediction, scale: float = 1.0, max_kl: TensorLike = None
    ) -> Metrics:
        """One step on `scale` times the mean loss, unless the `approx_kl` is above `max_kl`."""
        steps = merge_time(batch)
        log_prob = prediction.distribution.log_prob(steps.action)
        policy_loss, metrics = self.policy_loss(log_prob, steps)
        loss, extra = self.policy.model.loss(
            prediction, policy_loss, steps.value_target, steps.labels
        )
        # The mlp head limits each example's own gradient, so there the mean is taken afterwards.
        count = batch.advantage.shape.num_elements() if self.settings.head == "mlp" else 1
        loss, variables = tf.reduce_mean(loss), self._optimizer.variables
        gradients = tf.gradients(count * loss, variables, unconnected_gradients="zero")
        gradients = [tf.convert_to_tensor(gradient) * (scale / count) for gradient in gradients]
        if max_kl is None:
            grad_norm = self._optimizer.apply(gradients, after=extra.updates)
        else:
            stops = metrics["approx_kl"] > max_kl
            metrics["stopped_early"] = tf.cast(stops, tf.float32)
            with tf.control_dependencies(extra.updates):
                grad_norm = tf.cond(
                    stops,
                    lambda: tf.global_norm(gradients),
                    lambda: self._optimizer.apply(gradients),
                )
        metrics = {"loss": loss, "grad_norm": grad_norm} | metrics | extra.metrics
        return after_running([grad_norm], metrics)


class _ActorCriticLearner(GradientLearner):
    settings: ActorCriticSettings

    def advantages(self, values: tf.Tensor, **sequence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if self.settings.method == "reinforce":
            total = tf.stop_gradient(returns.discounted_returns(**sequence))
            return total, total
        if self.settings.method == "td":
            return returns.generalized_advantages(values=values, lambda_=0.0, **sequence)
        return super().advantages(values, **sequence)


class _PPOLearner(GradientLearner):
    settings: PPOSettings

    def policy_loss(self, log_prob: tf.Tensor, steps: Batch) -> tuple[tf.Tensor, Metrics]:
        loss, extra = losses.ppo(log_prob, steps.log_prob, steps.advantage, clip=self.settings.clip)
        log_ratio = log_prob - steps.log_prob
        return loss, {
            # Unlike -log_ratio, no term is negative, so noise does not swamp a small KL.
            "approx_kl": tf.reduce_mean(tf.math.expm1(log_ratio) - log_ratio),
            "clipped_share": tf.reduce_mean(extra.clipped),
        }

    def improve(self, batch: Batch, key: TensorLike) -> Metrics:
        settings = self.settings

        def step(minibatch: Batch, key: TensorLike, index: tf.Tensor) -> Metrics:
            max_kl = None
            if settings.target_kl:
                # The first step is always taken, or dropout's own KL could prevent all learning.
                max_kl = tf.where_v2(index > 0, _KL_MARGIN * settings.target_kl, math.inf)
            return self.descend(minibatch, self.predict(minibatch, key), max_kl=max_kl)

        return self.run_epochs(step, batch, key, settings.epochs, settings.minibatches)
