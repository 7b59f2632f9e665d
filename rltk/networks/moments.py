"""Standardising by the mean and deviation of everything seen so far."""

from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from rltk.graph import state_variable
from rltk.graph.types import TensorLike

_VARIANCE_FLOOR = 1e-8


class RunningMoments:
    """The mean and variance of float32 rows of `shape`, in three new non-trainable variables.

    Before the first update it changes nothing.
    """

    def __init__(self, shape: Sequence[int] = (), name: str = "moments") -> None:
        with tf.name_scope(name):
            self._count = state_variable("count", [], tf.float64)
            self._mean = state_variable("mean", shape, tf.float64)
            self._squares = state_variable("squares", shape, tf.float64)

    def update(self, rows: TensorLike) -> tf.Operation:
        """Adds `[N, *shape]` rows, by the pairwise rule of Chan, Golub and LeVeque (1979)."""
        rows = tf.cast(rows, tf.float64)
        # The rows may come from `denormalize`, which must not see the new count.
        with tf.control_dependencies([rows]):
            count, mean = self._count.read_value(), self._mean.read_value()
        added = tf.cast(tf.shape(rows)[0], tf.float64)
        new_mean, new_variance = tf.nn.moments(rows, [0])
        gap, share = new_mean - mean, added / (count + added)
        return tf.group(
            self._count.assign(count + added),
            self._mean.assign(mean + share * gap),
            self._squares.assign_add(added * new_variance + count * share * tf.square(gap)),
        )

    def normalize(self, values: TensorLike) -> tf.Tensor:
        """`[..., *shape]` values as deviations from the mean."""
        return (values - tf.cast(self._mean, tf.float32)) / self.deviation()

    def denormalize(self, values: TensorLike) -> tf.Tensor:
        """The inverse of `normalize`."""
        return values * self.deviation() + tf.cast(self._mean, tf.float32)

    def deviation(self) -> tf.Tensor:
        """The float32 standard deviation; 1 before the first update."""
        count = self._count.read_value()
        variance = self._squares / tf.maximum(count, 1) + _VARIANCE_FLOOR
        return tf.cast(tf.sqrt(tf.where_v2(count > 0, variance, 1)), tf.float32)
