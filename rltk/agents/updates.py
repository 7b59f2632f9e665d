"""What every learner's update uses: its optimiser, and names for its metrics."""

from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from rltk.graph import Optimizer, schedule, state_variable
from rltk.settings.learning import LearningSettings

_BETA_2 = 0.999


def adam(
    variables: Sequence[tf.Variable],
    settings: LearningSettings,
    step: tf.Variable,
    *,
    factor: float = 1.0,
) -> Optimizer:
    """Adam with the learning-rate schedule, epsilon and gradient limit of `settings`.

    `factor` multiplies the learning rate.
    """
    optimizer = tf.train.AdamOptimizer(
        lambda: factor * schedule(step, settings.learning_rate), epsilon=settings.adam_epsilon
    )
    return Optimizer(optimizer, variables, settings.max_grad_norm)


def radam(
    variables: Sequence[tf.Variable], settings: LearningSettings, step: tf.Variable
) -> Optimizer:
    """Rectified Adam (Liu et al., 2020): `adam`, with a warm-up of a few thousand updates.

    The first five updates only gather moments, where the paper takes plain momentum steps.
    """
    updates = state_variable("radam_updates")

    def learning_rate() -> tf.Tensor:
        count = tf.cast(updates.assign_add(1), tf.float64)
        # How many gradients the second moment in effect averages: now, and in the limit.
        limit, decay = 2 / (1 - _BETA_2) - 1, _BETA_2**count
        now = limit - 2 * count * decay / (1 - decay)
        ratio = (now - 4) * (now - 2) * limit / ((limit - 4) * (limit - 2) * now)
        factor = tf.cast(tf.sqrt(tf.where_v2(now < 5, tf.zeros_like(ratio), ratio)), tf.float32)
        return factor * schedule(step, settings.learning_rate)

    optimizer = tf.train.AdamOptimizer(learning_rate, beta2=_BETA_2, epsilon=settings.adam_epsilon)
    return Optimizer(optimizer, variables, settings.max_grad_norm)


def prefixed(owner: str, metrics: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """A network's `metrics` as `owner/name`, so that they cannot replace the learner's."""
    return {f"{owner}/{name}": value for name, value in metrics.items()}
