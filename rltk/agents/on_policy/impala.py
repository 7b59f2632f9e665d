"""IMPALA (Espeholt et al., 2018): an actor-critic that corrects for the lag of its actors."""

import logging

import tensorflow.compat.v1 as tf

from rltk import returns
from rltk.agents.base import Metrics
from rltk.agents.on_policy.base import ActorCriticPolicy, OnPolicyAgent
from rltk.agents.on_policy.policy_gradient import GradientLearner
from rltk.graph import Optimizer, Transition, after_running, schedule
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.replay import merge_time
from rltk.settings import IMPALASettings

_RMSPROP_DECAY = 0.99


def _is_not_about_slots(record: logging.LogRecord) -> bool:
    return "calling Ones.__init__" not in record.getMessage()


class _RecordingPolicy(ActorCriticPolicy):
    def extra_specs(self) -> dict[str, Nest]:
        return super().extra_specs() | {"log_prob": tf.TensorSpec([], tf.float32)}


class _IMPALALearner(GradientLearner):
    settings: IMPALASettings

    def make_optimizer(self, variables: list[tf.Variable], step: tf.Variable) -> Optimizer:
        settings = self.settings
        if settings.optimizer == "adam":
            return super().make_optimizer(variables, step)
        rmsprop = tf.train.RMSPropOptimizer(
            lambda: schedule(step, settings.learning_rate),
            _RMSPROP_DECAY,
            epsilon=settings.rmsprop_epsilon,
        )
        # TensorFlow's RMSProp makes its slots by a call that TensorFlow itself has deprecated.
        tf.get_logger().addFilter(_is_not_about_slots)
        try:
            return Optimizer(rmsprop, variables, settings.max_grad_norm)
        finally:
            tf.get_logger().removeFilter(_is_not_about_slots)

    def advantages(self, values: tf.Tensor, **sequence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        vs, advantages = returns.vtrace(
            values=values,
            clip_rho_threshold=self.settings.clip_rho or None,
            clip_pg_rho_threshold=self.settings.clip_pg_rho or None,
            **sequence,
        )
        return advantages, vs

    def learn(self, rollout: Transition, key: TensorLike) -> Metrics:
        if self.settings.squash_rewards:
            rollout = rollout._replace(reward=returns.squash_rewards(rollout.reward))
        # The actor's states came from older weights, so the learner makes its own from the first.
        timestep = merge_time(rollout.timestep)._replace(first=rollout.timestep.first)
        state = map_leaves(lambda states: states[0], rollout.extras["state"])
        now = self.policy.predict(timestep, state, key, is_training=True)
        log_prob = now.distribution.log_prob(merge_time(rollout.extras["raw_action"]))
        log_rhos = tf.reshape(log_prob, rollout.reward.shape) - rollout.extras["log_prob"]
        reached = tf.nest.map_structure(
            lambda old, last: tf.concat([old[:-1], tf.stop_gradient(last)[None]], 0),
            rollout.extras["next_state"],
            now.state,
        )
        rollout = rollout._replace(extras=rollout.extras | {"next_state": reached})
        batch = self.make_batch(rollout, now, key, log_rhos=log_rhos)
        metrics = self.descend(batch, now, scale=rollout.reward.shape.num_elements())
        drift = {"log_ratio": tf.reduce_mean(tf.abs(log_rhos))}
        return after_running([metrics["grad_norm"]], metrics | drift)


class IMPALAAgent(OnPolicyAgent[IMPALASettings]):
    """IMPALA (Espeholt et al., 2018): one V-trace step on each unroll, whoever played it."""

    settings_class = IMPALASettings
    learns_from_actors = True
    policy_class = _RecordingPolicy
    learner_class = _IMPALALearner
