"""REINFORCE, TD actor-critic, A2C and PPO: on-policy methods that take Adam steps on one loss."""

import functools

import tensorflow.compat.v1 as tf

from rltk import losses, returns
from rltk.agents.base import Metrics
from rltk.agents.on_policy.actor_critic_model import Prediction
from rltk.agents.on_policy.base import (
    ActorCriticPolicy,
    OnPolicyAgent,
    OnPolicyLearner,
    RolloutBatch,
)
from rltk.agents.updates import adam
from rltk.envs import EnvSpec
from rltk.errors import UserError
from rltk.graph import Optimizer, Transition, after_running, schedule
from rltk.graph.types import TensorLike
from rltk.replay import merge_time
from rltk.settings.actor_critic import ActorCriticSettings, OnPolicySettings, PPOSettings

_KL_MARGIN = 1.5
# The entry of a batch's `labels` with the critic's output before the update.
_OLD_VALUE = "rltk/old_value"


class GradientLearner(OnPolicyLearner):
    """Takes a gradient step on `loss`. By itself, it is A2C."""

    def __init__(
        self,
        settings: OnPolicySettings,
        policy: ActorCriticPolicy,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        super().__init__(settings, policy, spec, step, num_envs)
        self._optimizer = self.make_optimizer(policy.model.trainable_variables, step)

    def make_optimizer(self, variables: list[tf.Variable], step: tf.Variable) -> Optimizer:
        """Adam, as the settings describe it."""
        return adam(variables, self.settings, step)

    def policy_loss(self, log_prob: tf.Tensor, steps: RolloutBatch) -> tuple[tf.Tensor, Metrics]:
        """The policy's `[N]` loss on the flattened `steps`, and scalars to log."""
        return losses.reinforce(log_prob, steps.advantage).loss, {}

    def loss(self, steps: RolloutBatch, prediction: Prediction) -> tuple[tf.Tensor, Metrics]:
        """The whole `[N]` loss of the flattened `steps`, and scalars to log.

        It is `policy_loss` with the value, entropy, auxiliary and network terms. Override it to add
        another.
        """
        log_prob = prediction.distribution.log_prob(steps.action)
        policy_loss, metrics = self.policy_loss(log_prob, steps)
        loss, extra = self.policy.model.loss(
            prediction, policy_loss, steps.value_target, steps.labels
        )
        return loss, metrics | extra.metrics

    def improve(self, batch: RolloutBatch, key: TensorLike) -> Metrics:
        return self.descend(batch, self.predict(batch, key))

    def descend(
        self,
        batch: RolloutBatch,
        prediction: Prediction,
        scale: float = 1.0,
        skip: TensorLike = None,
    ) -> Metrics:
        """One step on `scale` times the mean loss, unless the bool scalar `skip` is true."""
        loss, metrics = self.loss(merge_time(batch), prediction)
        # The mlp head limits each example's own gradient, so there the mean is taken afterwards.
        count = batch.advantage.shape.num_elements() if self.settings.head == "mlp" else 1
        loss, variables = tf.reduce_mean(loss), self._optimizer.variables
        gradients = tf.gradients(count * loss, variables, unconnected_gradients="zero")
        gradients = [tf.convert_to_tensor(gradient) * (scale / count) for gradient in gradients]
        # The metrics must read the weights before the step changes them.
        with tf.control_dependencies([*prediction.network.updates, *metrics.values()]):
            step = functools.partial(self._optimizer.apply, gradients)
            norm = functools.partial(tf.global_norm, gradients)
            grad_norm = step() if skip is None else tf.cond(skip, norm, step)
        return after_running([grad_norm], {"loss": loss, "grad_norm": grad_norm} | metrics)


class _ActorCriticLearner(GradientLearner):
    settings: ActorCriticSettings

    def advantages(self, values: tf.Tensor, **sequence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if self.settings.method == "reinforce":
            total = tf.stop_gradient(returns.discounted_returns(**sequence))
            return total, total
        if self.settings.method == "td":
            return returns.generalized_advantages(values=values, lambda_=0.0, **sequence)
        return super().advantages(values, **sequence)


class PPOLearner(GradientLearner):
    """Several epochs of steps on the clipped surrogate."""

    settings: PPOSettings

    def policy_loss(self, log_prob: tf.Tensor, steps: RolloutBatch) -> tuple[tf.Tensor, Metrics]:
        clip = self.settings.clip
        clip = schedule(self.step, clip) if isinstance(clip, tuple) else clip
        loss, extra = losses.ppo(log_prob, steps.log_prob, steps.advantage, clip=clip)
        return loss, {"clipped_share": tf.reduce_mean(extra.clipped)}

    def loss(self, steps: RolloutBatch, prediction: Prediction) -> tuple[tf.Tensor, Metrics]:
        loss, metrics = super().loss(steps, prediction)
        if not (limit := self.settings.value_clip_range):
            return loss, metrics
        old, value = steps.labels[_OLD_VALUE], prediction.value
        clipped = old + tf.clip_by_value(value - old, -limit, limit)
        errors = [tf.square(x - steps.value_target) for x in (clipped, value)]
        # With the squared error that the loss has already, this makes the larger of the two.
        return loss + self.settings.value_weight * tf.nn.relu(errors[0] - errors[1]), metrics

    def make_batch(
        self, rollout: Transition, now: Prediction, key: TensorLike, **options: tf.Tensor
    ) -> RolloutBatch:
        batch = super().make_batch(rollout, now, key, **options)
        if not self.settings.value_clip_range:
            return batch
        old = tf.stop_gradient(tf.reshape(now.value, batch.advantage.shape))
        return batch._replace(labels=batch.labels | {_OLD_VALUE: old})

    def improve(self, batch: RolloutBatch, key: TensorLike) -> Metrics:
        settings = self.settings
        count = settings.count_minibatches(self.cadence.every)
        if settings.recompute_advantages and not self._remake_batch:
            raise UserError("--recompute_advantages needs a `learn` that calls super().learn")
        retarget = self._remake_batch if settings.recompute_advantages else None
        return self.run_epochs(self._step, batch, key, settings.epochs, count, retarget=retarget)

    def _step(self, batch: RolloutBatch, key: TensorLike, index: tf.Tensor) -> Metrics:
        prediction, steps = self.predict(batch, key), merge_time(batch)
        log_ratio = prediction.distribution.log_prob(steps.action) - steps.log_prob
        # Unlike -log_ratio, no term is negative, so noise does not swamp a small KL.
        kl = tf.reduce_mean(tf.math.expm1(log_ratio) - log_ratio)
        if not self.settings.target_kl:
            return self.descend(batch, prediction) | {"approx_kl": kl}
        # The first step is always taken, or dropout's own KL could prevent all learning.
        stops = (index > 0) & (kl > _KL_MARGIN * self.settings.target_kl)
        metrics = self.descend(batch, prediction, skip=stops)
        return metrics | {"approx_kl": kl, "stopped_early": tf.cast(stops, tf.float32)}


class ActorCriticAgent(OnPolicyAgent[ActorCriticSettings]):
    """REINFORCE (Williams, 1992), one-step TD actor-critic, or A2C (Mnih et al., 2016)."""

    settings_class = ActorCriticSettings
    learner_class = _ActorCriticLearner


class PPOAgent(OnPolicyAgent[PPOSettings]):
    """Proximal policy optimisation (Schulman et al., 2017)."""

    settings_class = PPOSettings
    learner_class = PPOLearner
