"""Conservative Q-learning, for Discrete actions."""

import tensorflow.compat.v1 as tf

from rltk import losses, sampling
from rltk.agents.replay_learner import ReplayAgent, TDLoss
from rltk.agents.value_based.dqn import DQNLearner
from rltk.agents.value_based.dqn_model import DQNOutputs
from rltk.agents.value_based.dqn_policy import DQNPolicy
from rltk.graph.types import TensorLike
from rltk.replay import ReplayBatch
from rltk.settings import CQLSettings


class CQLLearner(DQNLearner):
    """DQN with a penalty on the values of actions that the data lack."""

    settings: CQLSettings

    def loss(self, batch: ReplayBatch, outputs: DQNOutputs, key: TensorLike) -> TDLoss:
        td = super().loss(batch, outputs, key)
        q_values = sampling.mask_values(outputs.q_values, batch.action_mask)
        penalty = losses.conservative_penalty(q_values, batch.action).loss
        metrics = {"td_loss": tf.reduce_mean(td.loss), "penalty": tf.reduce_mean(penalty)}
        return TDLoss(td.loss + self.settings.conservative_weight * penalty, td.td_error, metrics)


class CQLAgent(ReplayAgent[CQLSettings]):
    """Conservative Q-learning (Kumar et al., 2020), for Discrete actions."""

    settings_class = CQLSettings
    policy_class = DQNPolicy
    learner_class = CQLLearner
    reads_action_masks = True
