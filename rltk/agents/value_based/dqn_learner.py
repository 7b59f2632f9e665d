"""DQN's learners: from single transitions, and from windows of frame replay."""

from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from rltk.agents.base import Metrics
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.experience import ReplayLearner
from rltk.agents.optimizer import adam, after_running, prefixed
from rltk.agents.value_based.dqn_model import DQNExtra
from rltk.agents.value_based.dqn_policy import DQNPolicy
from rltk.envs.spaces import EnvSpec
from rltk.graph import (
    MovingSummaries,
    Transition,
    freeze_collection,
    make_key,
    schedule,
    split_key,
    state_variable,
)
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.replay import FrameReplay, Window, importance_weights, merge_time
from rltk.settings import DQNSettings

# Keeps a transition that is predicted exactly from never being drawn again.
_LEAST_SURPRISE = 1e-6


class Objective(NamedTuple):
    """The `loss` (for each row, until it is averaged), the model's `extra`, and more `metrics`."""

    loss: tf.Tensor
    extra: DQNExtra
    metrics: Metrics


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
        advice = "lower --batch_size, the network's widths, --history, --n_step or --atoms"
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            objective = self._objective(make_key(0), make_key(0))
        self._optimizer = adam(policy.model.trainable_variables, settings, step)
        gradients = [f"{variable.op.name}/gradient_rms" for variable in self._optimizer.variables]
        # The objective's metrics also reach TensorBoard as they are, so their averages need tags.
        further = [f"{name}_average" for name in objective.metrics]
        self._averages = MovingSummaries(["cost", "predict_reward", *further, *gradients])
        self.summaries = self._averages.summary

    def update(self, key: TensorLike) -> Metrics:
        with tf.control_dependencies([self._refresh_target()]):
            loss, extra, metrics = self._objective(*split_key(key))
        gradients = self._optimizer.gradients(loss)
        grad_norm = self._optimizer.apply(gradients, after=extra.updates)
        max_q = tf.reduce_mean(tf.reduce_max(extra.q_values, axis=1))
        # The gradient's norm needs the same sums of squares, so they are computed once.
        squares = tf.stack([tf.nn.l2_loss(gradient) for gradient in gradients])
        rms = tf.sqrt(squares * [2 / v.shape.num_elements() for v in self._optimizer.variables])
        averaged = self._averages.update(tf.concat([[loss, max_q, *metrics.values()], rms], 0))
        metrics = {
            "loss": loss,
            "max_q": max_q,
            "grad_norm": grad_norm,
            "learning_rate": schedule(self._step, self.settings.learning_rate),
            "epsilon": self._policy.epsilon(),
        } | metrics
        return after_running([grad_norm, averaged], metrics | prefixed("network", extra.metrics))

    @property
    def _trained_steps(self) -> int:
        return 1

    def _objective(self, sample_key: TensorLike, network_key: TensorLike) -> Objective:
        policy, batch = self._policy, self.replay.sample(self.settings.batch_size, sample_key)
        with tf.control_dependencies([policy.encode.update(batch.observation)]):
            losses, extra = policy.model.loss(
                policy.encode(batch.observation),
                batch.action - policy.first_action,
                batch.reward,
                batch.discount,
                policy.encode(batch.next_observation),
                next_action_mask=batch.next_action_mask,
                key=network_key,
            )
        return Objective(tf.reduce_mean(losses), extra, {})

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


class WindowLearner(DQNLearner):
    """A `DQNLearner` on `FrameReplay`: for images, histories, n-step returns and priorities."""

    def observe(self, transitions: Transition) -> tf.Operation:
        return self.replay.add(transitions._replace(reward=self._reward(transitions)))

    def _make_replay(self, spec: EnvSpec, num_envs: int) -> Any:
        size, history = self.settings.replay_size, self.settings.history
        return FrameReplay(spec.transition(), size, num_envs, history=history)

    def _objective(self, sample_key: TensorLike, network_key: TensorLike) -> Objective:
        settings, steps, policy = self.settings, self._trained_steps, self._policy
        places = self.replay.sample(settings.batch_size, sample_key)
        window = self.replay.read(places, settings.gamma, n_step=settings.n_step, steps=steps)
        newest = map_leaves(lambda frames: frames[:, -1], window.observation)
        with tf.control_dependencies([policy.encode.update(newest)]):
            rows = merge_time(window._replace(observation=None, next_observation=None))
            rows = rows._replace(
                observation=policy.encode_frames(window.observation),
                action=rows.action - policy.first_action,
                next_observation=policy.encode_frames(window.next_observation),
            )
        losses, extra, metrics = self._row_losses(rows, network_key)
        weights = real = tf.cast(window.real, tf.float32)
        if settings.prioritized:
            exponent = schedule(self._step, settings.importance_exponent)
            weights *= importance_weights(self.replay.priorities(places), exponent)[:, None]
            with tf.control_dependencies([weights]):
                extra.updates.append(self._reprioritise(places, extra.surprise, real))
        losses = tf.reshape(losses - extra.network_loss, [-1, steps])
        loss = tf.reduce_sum(losses * weights) / tf.reduce_sum(real) + extra.network_loss
        return Objective(loss, extra, metrics)

    def _row_losses(self, rows: Window, key: TensorLike) -> Objective:
        """`rows` has encoded histories, and its other fields have `B * U` rows."""
        loss, extra = self._policy.model.loss(
            *rows[:5], next_action_mask=rows.next_action_mask, key=key
        )
        return Objective(loss, extra, {})

    def _reprioritise(self, places: tf.Tensor, surprise: tf.Tensor, real: tf.Tensor) -> Nest:
        surprise = tf.reshape(surprise, tf.shape(real))
        surprise = tf.reduce_sum(surprise * real, 1) / tf.reduce_sum(real, 1)
        # A loss that is not finite is reported as such, and must not be blamed on replay.
        surprise = tf.where_v2(tf.is_finite(surprise), surprise, 0.0) + _LEAST_SURPRISE
        return self.replay.set_priorities(places, surprise**self.settings.priority_exponent)
