"""Scaling rewards by the spread of the return."""

import tensorflow.compat.v1 as tf

from rltk.graph import Transition, state_variable
from rltk.graph.gradients import clip_or_nan
from rltk.networks import RunningMoments

_LIMIT = 10.0


class RewardScaler:
    """Divides by the deviation of each episode's discounted sum so far (Engstrom et al., 2020)."""

    def __init__(self, gamma: float, num_envs: int) -> None:
        self._gamma = gamma
        with tf.name_scope("reward_scaler"):
            self._sums = state_variable("sums", [num_envs], tf.float32)
            self._moments = RunningMoments()

    def __call__(self, rollout: Transition) -> tf.Tensor:
        """The scaled `[T, B]` rewards. Evaluating them adds the rollout to the statistics."""
        # A resumed host run starts new episodes too, which `first` shows.
        discounts = tf.where_v2(rollout.timestep.first, 0.0, self._gamma)
        sums = tf.scan(
            lambda total, row: row[0] + row[1] * total,
            (rollout.reward, discounts),
            self._sums.read_value(),
        )
        updates = [self._sums.assign(sums[-1]), self._moments.update(tf.reshape(sums, [-1]))]
        with tf.control_dependencies(updates):
            return clip_or_nan(rollout.reward / self._moments.deviation(), -_LIMIT, _LIMIT)
