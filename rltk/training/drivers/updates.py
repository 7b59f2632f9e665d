"""A learner's updates inside compiled functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Learner, ReplayLearner
from rltk.errors import warn
from rltk.graph import fold_in, freeze_collection, split_key
from rltk.graph.assertions import KeptAssertions
from rltk.graph.fusion import compiled
from rltk.graph.kernels import fast_gradients
from rltk.graph.loops import count_up
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.programs import compile_by_calling, compiled_call, require_no_outside_ops
from rltk.graph.sessions import flat_callable
from rltk.training.acting import explain_assertion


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


class LearningApart:
    """An update whose batch is drawn op by op, for a source that XLA cannot run.

    Attributes:
        names: Those of its metrics.
    """

    def __init__(self, learner: ReplayLearner, key: tf.Tensor) -> None:
        if not type(learner).update.__module__.startswith("rltk."):
            raise ValueError("its source is not compilable, and the learner has its own `update`")
        sample_key, learn_key = split_key(key)
        batch = map_leaves(tf.convert_to_tensor, learner.source.sample(sample_key))
        self._batch, self._assertions = leaves(batch), KeptAssertions()
        self._is_real = tf.placeholder(tf.bool, [])
        with fast_gradients(), self._assertions.keeping():
            traced = compiled(
                lambda parts, key: learner.learn(pack_leaves(batch, parts), key)
            ).get_concrete_function(self._batch, learn_key)
        require_no_outside_ops(traced)
        self.names = list(traced.structured_outputs)

        def learn_if(is_real: tf.Tensor, parts: list[tf.Tensor], key: tf.Tensor) -> tf.Tensor:
            def learn() -> tf.Tensor:
                metrics = traced(parts, key)
                return tf.stack([tf.cast(metrics[name], tf.float64) for name in self.names])

            values = tf.cond(is_real, learn, lambda: tf.zeros([len(self.names)], tf.float64))
            return tf.concat([[tf.cast(self._assertions.failed, tf.float64)], values], 0)

        self._outputs = compiled_call(learn_if, self._is_real, self._batch, learn_key, strict=True)

    def start(self, session: tf.Session, index: tf.Tensor) -> Callable[[np.ndarray], np.ndarray]:
        """Compiles it, and gives a function from the `index` of an update to its metrics."""
        session.run(self._assertions.failed.initializer)
        # Replay may still be empty, so this call is fed a blank batch, and skips the update.
        blank = {x: np.zeros(x.shape.as_list(), x.dtype.as_numpy_dtype) for x in self._batch}
        compile_by_calling(session.run, self._outputs, blank | {index: 0, self._is_real: False})
        call = flat_callable(session, [self._outputs], [index, self._is_real])

        def update(number: np.ndarray) -> np.ndarray:
            (values,) = call(number, np.array(True))
            if values[0]:
                raise explain_assertion(self._assertions.message(int(values[0])))
            return values[1:]

        return update


def tries_compiling(learner: Learner, build: Callable[[], None]) -> bool:
    """Whether `build` could trace the updates of a `learner` that works outside a function."""
    attributes = dict(vars(learner))
    try:
        with freeze_collection(tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.LOCAL_VARIABLES):
            build()
    # So whatever fails is XLA's limit.
    except Exception as error:
        warn_of_fallback(str(error).strip().partition("\n")[0] or type(error).__name__)
        return False
    finally:
        # A tensor that the learner kept while it was traced could not be run outside the function.
        vars(learner).update(attributes)
    return True


def warn_of_fallback(cause: str) -> None:
    """Says why XLA does not run the updates."""
    warn(
        f"updates are not compiled, so they are slower: {cause}. --compile_updates=never does not "
        "try"
    )
