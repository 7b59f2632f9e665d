"""A learner's updates as a loop inside a compiled function."""

from typing import Any

import tensorflow.compat.v1 as tf

from rltk.agents import Learner
from rltk.graph import fold_in
from rltk.graph.assertions import KeptAssertions
from rltk.graph.fusion import compiled
from rltk.graph.kernels import fast_gradients
from rltk.graph.loops import count_up


class UpdateLoop:
    """Traces `learner.update` once. The update with index `i` gets `fold_in(key, i)`.

    Attributes:
        traced: The concrete function of one update.
        names: Those of its metrics.
        assertions: Those that it has.
    """

    def __init__(self, learner: Learner, key: tf.Tensor) -> None:
        self._key, self.assertions = key, KeptAssertions()
        with fast_gradients(), self.assertions.keeping():
            update = compiled(learner.update)
            self.traced: Any = update.get_concrete_function(tf.TensorSpec([2], tf.int32))
        self.names = list(self.traced.structured_outputs)

    def zeros(self) -> tf.Tensor:
        """The sums of the metrics of no updates."""
        return tf.zeros([len(self.names)], tf.float64)

    def run(self, first: tf.Tensor, stop: tf.Tensor, sums: tf.Tensor) -> tf.Tensor:
        """Makes the updates from `first` up to `stop`, and adds their metrics to `sums`."""

        def learn(index: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            metrics = self.traced(fold_in(self._key, index))
            return index + 1, sums + [tf.cast(metrics[name], tf.float64) for name in self.names]

        return count_up(stop, learn, first, sums)[1]
