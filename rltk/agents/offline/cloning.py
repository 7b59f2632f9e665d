"""Behaviour cloning."""

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import losses, sampling
from rltk.agents.base import Metrics, Policy
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.off_policy.categorical import CategoricalPolicy
from rltk.agents.off_policy.deterministic import DeterministicPolicy
from rltk.agents.replay_learner import ReplayAgent, ReplayLearner
from rltk.agents.updates import adam, prefixed
from rltk.envs import EnvSpec
from rltk.graph import after_running, freeze_collection, make_key
from rltk.graph.types import TensorLike
from rltk.replay import ReplayBatch, ReplaySource
from rltk.settings import BCSettings


class BCLearner(ReplayLearner):
    """Trains the actor on `loss`. Rewards play no part."""

    policy: CategoricalPolicy | DeterministicPolicy

    def __init__(
        self, settings: BCSettings, policy: Policy, source: ReplaySource, step: tf.Variable
    ) -> None:
        super().__init__(settings, policy, source, step)
        # A training pass makes the variables that only training uses.
        advice, key = "lower --batch_size or the network's widths", make_key(0)
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            self.policy.actor.train(self.policy.encode(source.sample(key).observation), key=key)
        self._optimizer = adam(self.policy.trainable_variables, settings, step)

    def loss(self, batch: ReplayBatch, outputs: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        """The `[B]` loss of the actor's `outputs`, and scalars to log."""
        action = self.policy.actions.to_raw(batch.action)
        if isinstance(self.policy, DeterministicPolicy):
            return losses.action_regression(self.policy.raw_action(outputs), action).loss, {}
        logits = sampling.mask_values(outputs, batch.action_mask)
        is_right = tf.equal(tf.argmax(logits, 1, output_type=tf.int32), action)
        accuracy = tf.reduce_mean(tf.cast(is_right, tf.float32))
        return losses.behavior_cloning(logits, action).loss, {"accuracy": accuracy}

    def learn(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        with tf.control_dependencies([self.policy.encode.update(batch.observation)]):
            output = self.policy.actor.train(self.policy.encode(batch.observation), key=key)
        each, metrics = self.loss(batch, output.value)
        loss = sum(output.losses, batch.mean(each))
        before = [*output.updates, self.source.update_priorities(batch, each), *metrics.values()]
        metrics |= {"loss": loss, "grad_norm": self._optimizer.minimize(loss, after=before)}
        return after_running([metrics["grad_norm"]], metrics | prefixed("actor", output.metrics))

    def validation_losses(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        outputs = self.policy.actor(self.policy.encode(batch.observation), key=key)
        each, metrics = self.loss(batch, outputs)
        return {"loss": batch.mean(each)} | metrics


class BCAgent(ReplayAgent[BCSettings]):
    """Behaviour cloning: cross-entropy for Discrete actions, squared error for a bounded Box."""

    settings_class = BCSettings
    learner_class = BCLearner
    reads_action_masks = True

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> Policy:
        is_discrete = isinstance(spec.action_space, spaces.Discrete)
        kind = CategoricalPolicy if is_discrete else DeterministicPolicy
        return kind(self.settings, self.network, spec, step)
