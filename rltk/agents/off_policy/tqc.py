"""Truncated quantile critics."""

import tensorflow.compat.v1 as tf

from rltk import losses
from rltk.agents.off_policy.critics import Critics
from rltk.agents.off_policy.sac import SACLearner, SACPolicy
from rltk.agents.replay_learner import ReplayAgent, TDLoss
from rltk.graph import split_key
from rltk.graph.types import TensorLike
from rltk.memory import require_memory
from rltk.replay import ReplayBatch
from rltk.settings import TQCSettings


class TQCLearner(SACLearner):
    """SAC whose critics each give `[B, quantiles]`, and drop the highest from their targets."""

    settings: TQCSettings

    def make_critics(self) -> Critics:
        settings = self.settings
        # The loss compares every quantile with every target, in a few tensors of float32.
        pairs = settings.batch_size * (settings.critics * settings.quantiles) ** 2
        require_memory("TQC's loss", 16 * pairs, "lower --critics, --quantiles or --batch_size")
        return Critics(self.policy.network, settings.critics, outputs=settings.quantiles)

    def critic_loss(self, batch: ReplayBatch, values: list[tf.Tensor], key: TensorLike) -> TDLoss:
        action, bonus = self.draw(batch.next_observation, key)
        targets = self.critics.target_values(batch.next_observation, action, key=split_key(key)[1])
        loss, extra = losses.truncated_quantile_td_learning(
            tf.stack(values, 1),
            batch.reward,
            batch.discount,
            tf.stack(targets, 1) + bonus[:, None, None],
            self.settings.dropped_quantiles,
        )
        return TDLoss(loss, tf.reduce_mean(extra.target, 1) - self.combine(values))

    def combine(self, values: list[tf.Tensor]) -> tf.Tensor:
        """The mean of all the quantiles, with none dropped."""
        return tf.reduce_mean(tf.concat(values, 1), 1)


class TQCAgent(ReplayAgent[TQCSettings]):
    """Truncated quantile critics (Kuznetsov et al., 2020), for bounded Box actions."""

    settings_class = TQCSettings
    policy_class = SACPolicy
    learner_class = TQCLearner
