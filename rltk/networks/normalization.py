"""Batch normalisation for v1 graphs, where Sonnet's own never updates its averages."""

import numpy as np
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, state_variable
from rltk.graph.types import TensorLike


class BatchNorm(snt.Module):
    """Normalises each channel, then scales and shifts it (Ioffe and Szegedy, 2015).

    A training call adds one op to `UPDATE_OPS`, which moves the averages when it is run, so
    `maybe_freeze_updates` governs it. Eager mode and `tf.function` run that op unasked.

    Args:
        decay: Of the moving averages, in [0, 1). They are bias-corrected, so the first update
            sets them to its batch's statistics.
        epsilon: Added to the variance.
        name: The scope of its variables.

    Attributes:
        scale: Trainable `[C]`, made by the first call, as the others are.
        offset: Trainable `[C]`.
        moving_mean: `[C]`; 0 before any update.
        moving_variance: `[C]`; 1 before any update.
    """

    def __init__(
        self, decay: float = 0.99, epsilon: float = 1e-5, name: str = "batch_norm"
    ) -> None:
        super().__init__(name=name)
        check = ArgumentChecker("BatchNorm")
        if not 0 <= decay < 1:
            raise check.error("decay", "in [0, 1)", decay)
        if not epsilon > 0:
            raise check.error("epsilon", "above 0", epsilon)
        self._decay, self._epsilon = decay, epsilon

    def __call__(self, inputs: TensorLike, is_training: TensorLike) -> tf.Tensor:
        """Normalises `inputs` `[B, ..., C]`.

        If `is_training`, a bool or a scalar bool tensor, the statistics are the batch's, over all
        axes but the last. Otherwise they are the moving averages, which then stay as they are.
        """
        check = ArgumentChecker("BatchNorm")
        inputs = check.floats("inputs", inputs, "B ... C")
        channels = tf.dimension_value(inputs.shape[-1])
        if channels is None:
            raise check.error("inputs", "of a known rank and number of channels", inputs.shape)
        self._create_variables(channels, inputs.dtype.base_dtype)
        if self.scale.shape.as_list() != [channels]:
            raise check.error("inputs", f"of shape [B, ..., {self.scale.shape[0]}]", inputs.shape)
        mean, variance = self._statistics(inputs, check.bools("is_training", is_training, ""))
        return tf.nn.batch_normalization(
            inputs, mean, variance, self.offset, self.scale, self._epsilon
        )

    @snt.once
    def _create_variables(self, channels: int, dtype: tf.DType) -> None:
        def filled(name: str, value: float, trainable: bool) -> tf.Variable:
            start = np.full(channels, value, dtype.as_numpy_dtype)
            return tf.Variable(lambda: start, trainable, name=name, use_resource=True)

        self.scale = filled("scale", 1, trainable=True)
        self.offset = filled("offset", 0, trainable=True)
        self.moving_mean = filled("moving_mean", 0, trainable=False)
        self.moving_variance = filled("moving_variance", 1, trainable=False)
        self._num_updates = state_variable("num_updates")

    def _statistics(self, inputs: tf.Tensor, is_training: tf.Tensor) -> list[tf.Tensor]:
        """The mean and variance to normalise with. Registers the update, if there may be one."""
        variables = [self.moving_mean, self.moving_variance]
        averages = [variable.read_value() for variable in variables]
        known = tf.get_static_value(is_training)
        if known is not None and not known:
            return averages
        moments = tf.nn.moments(inputs, list(range(inputs.shape.rank - 1)))
        # A select, since an update built inside a `cond` could not be run from outside it.
        statistics = [
            tf.where_v2(is_training, moment, average)
            for moment, average in zip(moments, averages, strict=True)
        ]
        count = self._num_updates.assign_add(tf.cast(is_training, tf.int64))
        weight = 1 - self._decay ** tf.cast(tf.maximum(count, 1), tf.float64)
        rate = tf.cast((1 - self._decay) / weight, inputs.dtype.base_dtype)
        updates = [
            variable.assign(average + rate * (statistic - average))
            for variable, average, statistic in zip(variables, averages, statistics, strict=True)
        ]
        if not tf.executing_eagerly():
            tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.group(updates, name="update"))
        return statistics
