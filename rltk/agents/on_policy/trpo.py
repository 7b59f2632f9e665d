"""TRPO and the natural policy gradient."""

import tensorflow.compat.v1 as tf

from rltk import losses
from rltk.agents.base import Metrics
from rltk.agents.on_policy.base import (
    ActorCriticPolicy,
    OnPolicyAgent,
    OnPolicyLearner,
    RolloutBatch,
)
from rltk.agents.updates import adam
from rltk.envs import EnvSpec, placeholders
from rltk.graph import after_running, make_key, split_key, trust_region_step
from rltk.graph.types import TensorLike
from rltk.replay import merge_time
from rltk.settings.actor_critic import TRPOSettings


class _TRPOLearner(OnPolicyLearner):
    settings: TRPOSettings

    def __init__(
        self,
        settings: TRPOSettings,
        policy: ActorCriticPolicy,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        super().__init__(settings, policy, spec, step, num_envs)
        variables = policy.model.trainable_variables
        probe = policy.predict(placeholders(spec.timestep(), None), (), make_key(0)).distribution
        action = placeholders(policy.model.actions.raw_spec, None)
        pairs = list(zip(variables, tf.gradients(probe.log_prob(action), variables), strict=True))
        self._actor_variables = [variable for variable, gradient in pairs if gradient is not None]
        others = [variable for variable, gradient in pairs if gradient is None]
        self._optimizer = adam(others, settings, step)

    def improve(self, batch: RolloutBatch, key: TensorLike) -> Metrics:
        settings, steps = self.settings, merge_time(batch)
        actor_key, critic_key = split_key(key)
        old = self.predict(batch, actor_key, is_training=False).distribution

        def evaluate() -> tuple[tf.Tensor, tf.Tensor]:
            new = self.predict(batch, actor_key, is_training=False).distribution
            log_prob = new.log_prob(steps.action)
            loss = losses.ppo(log_prob, steps.log_prob, steps.advantage, clip=None).loss
            loss -= settings.entropy_weight * new.entropy()
            return tf.reduce_mean(loss), tf.reduce_mean(old.kl(new))

        # The old policy must be read in full before the step moves the weights.
        with tf.control_dependencies([old.kl(old)]):
            step = trust_region_step(
                evaluate,
                self._actor_variables,
                max_kl=settings.max_kl,
                damping=settings.damping,
                cg_iterations=settings.cg_iterations,
                backtracks=settings.backtracks if settings.method == "trpo" else 0,
            )
        with tf.control_dependencies(list(step)):
            count = settings.count_minibatches(self.cadence.every)
            metrics = self.run_epochs(self._fit_critic, batch, critic_key, settings.epochs, count)
        accepted = tf.cast(step.accepted, tf.float32)
        return metrics | {"kl": step.kl, "policy_loss": step.loss_change, "accepted": accepted}

    def _fit_critic(self, batch: RolloutBatch, key: TensorLike, _: tf.Tensor) -> Metrics:
        steps = merge_time(batch)
        loss, extra = self.policy.model.loss(
            self.predict(batch, key),
            tf.zeros_like(steps.advantage),
            steps.value_target,
            steps.labels,
        )
        grad_norm = self._optimizer.minimize(tf.reduce_mean(loss), after=extra.updates)
        return after_running([grad_norm], extra.metrics | {"grad_norm": grad_norm})


class TRPOAgent(OnPolicyAgent[TRPOSettings]):
    """Trust region policy optimisation (Schulman et al., 2015), for feed-forward policies.

    Weights that affect the policy move only by the trust-region step. Adam trains the others on
    the value, auxiliary and network losses. The network's own updates, such as batch norm's, run
    with those steps, outside the trust region.
    """

    settings_class = TRPOSettings
    learner_class = _TRPOLearner
