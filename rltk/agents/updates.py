"""What every learner's update uses: its optimiser, and names for its metrics."""

from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from rltk.graph import Optimizer, schedule
from rltk.settings.learning import LearningSettings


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


def prefixed(owner: str, metrics: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """A network's `metrics` as `owner/name`, so that they cannot replace the learner's."""
    return {f"{owner}/{name}": value for name, value in metrics.items()}
