"""DQN, with Rainbow's parts, IQN and Munchausen rewards as options."""

import tensorflow.compat.v1 as tf

from rltk import returns, sampling
from rltk.agents.base import Metrics
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.replay_learner import ReplayAgent, ReplayLearner, TDLoss
from rltk.agents.updates import adam, prefixed
from rltk.agents.value_based.dqn_model import DQNOutputs, masked_discount
from rltk.agents.value_based.dqn_policy import DQNPolicy
from rltk.graph import (
    MovingSummaries,
    after_running,
    freeze_collection,
    make_key,
    schedule,
    split_key,
    state_variable,
)
from rltk.graph.nests import map_leaves
from rltk.graph.types import TensorLike
from rltk.replay import ReplayBatch, ReplaySource
from rltk.settings import DQNSettings


class DQNLearner(ReplayLearner):
    """Trains a `DQNPolicy` on `loss`, and keeps the target network up to date."""

    settings: DQNSettings
    policy: DQNPolicy

    def __init__(
        self, settings: DQNSettings, policy: DQNPolicy, source: ReplaySource, step: tf.Variable
    ) -> None:
        super().__init__(settings, policy, source, step)
        self._target_period = state_variable("target_period")
        # Building the loss makes the variables that only training uses.
        advice = "lower --batch_size, the network's widths, --history, --n_step or --atoms"
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            _, td = self._forward(source.sample(make_key(0)), make_key(0))
        self._optimizer = adam(policy.model.trainable_variables, settings, step)
        gradients = [f"{variable.op.name}/gradient_rms" for variable in self._optimizer.variables]
        # The loss's metrics also reach TensorBoard as they are, so their averages need other tags.
        further = [f"{name}_average" for name in td.metrics]
        self._averages = MovingSummaries(["cost", "predict_reward", *further, *gradients])
        self.summaries = self._averages.summary

    def loss(self, batch: ReplayBatch, outputs: DQNOutputs, key: TensorLike) -> TDLoss:
        """Each row's loss. Override it for another target or a further term.

        Here `batch` has encoded observations, and actions that count from 0. The learner applies
        its weights, and adds the network's own losses.
        """
        settings, model = self.settings, self.policy.model
        if not settings.munchausen:
            loss, _, error = model.td_loss(outputs, batch.action, batch.reward, batch.discount)
            return TDLoss(loss, error)
        target_q = model.target_q_values(batch.observation, key=split_key(key, 1)[0])
        reward, next_probs = returns.munchausen_rewards(
            sampling.mask_values(target_q, batch.action_mask),
            batch.action,
            batch.reward,
            batch.discount,
            outputs.next_target_q_values,
            temperature=settings.munchausen_temperature,
            scale=settings.munchausen_scale,
            clip=settings.munchausen_clip,
        )
        loss, _, error = model.expected_td_loss(
            outputs, batch.action, reward, batch.discount, next_probs
        )
        return TDLoss(loss, error)

    def learn(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        with tf.control_dependencies([self._refresh_target()]):
            outputs, td = self._forward(batch, key)
        network = outputs.network
        loss = sum(network.losses, batch.mean(td.loss))
        gradients = self._optimizer.gradients(loss)
        reprioritised = self.source.update_priorities(batch, td.td_error)
        # The metrics must read the weights before the step changes them.
        before = [*network.updates, reprioritised, *td.metrics.values()]
        grad_norm = self._optimizer.apply(gradients, after=before)
        max_q = tf.reduce_mean(tf.reduce_max(outputs.q_values, axis=1))
        # The gradient's norm needs the same sums of squares, so they are computed once.
        squares = tf.stack([tf.nn.l2_loss(gradient) for gradient in gradients])
        rms = tf.sqrt(squares * [2 / v.shape.num_elements() for v in self._optimizer.variables])
        averaged = self._averages.update(tf.concat([[loss, max_q, *td.metrics.values()], rms], 0))
        metrics = {
            "loss": loss,
            "max_q": max_q,
            "grad_norm": grad_norm,
            "learning_rate": schedule(self.step, self.settings.learning_rate),
            "epsilon": self.policy.epsilon(),
            **td.metrics,
        }
        return after_running([grad_norm, averaged], metrics | prefixed("network", network.metrics))

    def validation_losses(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        _, td = self._forward(batch, key, is_counted=False)
        return {"loss": batch.mean(td.loss), **td.metrics}

    def _forward(
        self, batch: ReplayBatch, key: TensorLike, is_counted: bool = True
    ) -> tuple[DQNOutputs, TDLoss]:
        policy, newest = self.policy, batch.observation
        frames = batch.observation, batch.next_observation
        if self.settings.history > 1:
            newest = map_leaves(lambda history: history[:, -1], newest)
        else:
            frames = map_leaves(lambda frame: tf.expand_dims(frame, 1), frames)
        with tf.control_dependencies([policy.encode.update(newest)] if is_counted else []):
            batch = batch._replace(
                observation=policy.encode_frames(frames[0]),
                action=batch.action - policy.first_action,
                discount=masked_discount(batch.discount, batch.next_action_mask),
                next_observation=policy.encode_frames(frames[1]),
            )
        outputs = policy.model.outputs(
            batch.observation,
            batch.next_observation,
            next_action_mask=batch.next_action_mask,
            key=key,
        )
        # The model takes the first three keys.
        td = self.loss(batch, outputs, split_key(key, 4)[3])
        means = {name: tf.reduce_mean(tf.cast(x, tf.float32)) for name, x in td.metrics.items()}
        return outputs, td._replace(metrics=means)

    def _refresh_target(self) -> tf.Tensor:
        """Updates the target if a multiple of `target_every` steps has passed since last time."""
        period = self.step // self.settings.target_every

        def refresh() -> tf.Tensor:
            tau = self.settings.target_tau
            if tau < 1:
                # The online weights stood still since last time, so the missed updates compound.
                tau = 1 - (1 - tau) ** tf.cast(period - self._target_period, tf.float32)
            with tf.control_dependencies([self.policy.model.update_target(tau)]):
                return tf.identity(self._target_period.assign(period))

        return tf.cond(period > self._target_period, refresh, lambda: period)


class DQNAgent(ReplayAgent[DQNSettings]):
    """DQN, for Discrete actions."""

    settings_class = DQNSettings
    policy_class = DQNPolicy
    learner_class = DQNLearner
