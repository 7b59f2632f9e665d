"""TD3+BC."""

import tensorflow.compat.v1 as tf

from rltk import losses
from rltk.agents.base import Metrics
from rltk.agents.off_policy.deterministic import DeterministicPolicy, TD3Learner
from rltk.agents.replay_learner import ReplayAgent
from rltk.graph import split_key
from rltk.graph.types import TensorLike
from rltk.replay import ReplayBatch
from rltk.settings import TD3BCSettings


class TD3BCLearner(TD3Learner):
    """TD3 whose actor is also held close to the logged actions."""

    settings: TD3BCSettings

    def actor_loss(
        self, batch: ReplayBatch, outputs: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, Metrics]:
        action = self.policy.raw_action(outputs)
        value = self.critics.values(batch.observation, action, key=split_key(key)[1])[0]
        loss, extra = losses.td3_bc(value, action, batch.action, self.settings.q_weight)
        return tf.reduce_mean(loss), {"action_error": tf.reduce_mean(extra.action_error)}


class TD3BCAgent(ReplayAgent[TD3BCSettings]):
    """TD3+BC (Fujimoto and Gu, 2021), for bounded Box actions."""

    settings_class = TD3BCSettings
    policy_class = DeterministicPolicy
    learner_class = TD3BCLearner
