"""Learning from blocks of arrays, op by op or in one compiled call."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import ReplayLearner
from rltk.envs import placeholders
from rltk.envs.reading import Arrays
from rltk.graph import Transition, after_running
from rltk.graph.denormals import without_denormals
from rltk.graph.loops import count_up
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.programs import (
    COMPILE_ERRORS,
    compile_by_calling,
    compiled_call,
    require_no_outside_ops,
    why_not_compiled,
)
from rltk.graph.sessions import flat_callable
from rltk.runs.job import Totals
from rltk.training.acting import explain_assertion
from rltk.training.drivers.driver import Driver
from rltk.training.drivers.updates import (
    LearningApart,
    UpdateLoop,
    tries_compiling,
    warn_of_fallback,
)

# Takes a block's leaves, and the number of updates that were made before it.
Learn = Callable[[Arrays, int], None]


class FedDriver(Driver):
    """A driver whose learner is fed blocks of arrays. A subclass's constructor calls `build`."""

    def build(self, specs: Transition, rows: int) -> None:
        """Builds learning, from blocks of up to so many `rows` with these `specs` for one."""
        self._specs, self._rows = specs, rows
        self._clock, self._update_index = tf.placeholder(tf.int64, []), tf.placeholder(tf.int64, [])
        self._block = placeholders(specs, None, self.num_envs)
        with tf.control_dependencies([self.step.assign(self._clock, read_value=False)]):
            observe = self.learner.observe(self._block)
        self._observed = after_running([observe], {"": self._clock})[""]
        self._metrics = self.learner.update(self._key("update", self._update_index))
        self._metric_names = list(self._metrics)

    def compile_updates(self) -> None:
        """Has XLA store each block and make its updates in one call, or warns why it cannot."""
        learner = self.learner
        if isinstance(learner, ReplayLearner) and not learner.source.is_compilable:
            self.has_compiled_updates = tries_compiling(
                learner, lambda: self._compile_learning(learner)
            )
        else:
            self.has_compiled_updates = tries_compiling(learner, self._compile_whole)

    def start(self, session: tf.Session) -> None:
        self._step = self._reported = int(session.run(self.step))
        self._updates, self._values = self.learner.cadence.updates_by(self._step), list[Any]()
        if self._step:
            session.run(self.learner.truncate_episodes())
        if self.has_compiled_updates:
            try:
                self._learn = self._start_compiled(session)
                return
            except COMPILE_ERRORS as error:
                self.has_compiled_updates = False
                warn_of_fallback(why_not_compiled(error))
        self._learn = self._start_plain(session)

    def feed(self, block: Arrays) -> None:
        """Counts the steps in a block's leaves, stores them, and makes the updates that are due."""
        self._step += len(block[0]) * self.num_envs
        done, self._updates = self._updates, self.learner.cadence.updates_by(self._step)
        self._learn(block, done)

    def report(self, totals: Totals) -> tuple[int, Totals]:
        """What `advance` returns: `totals`, with the updates' metrics since the last call."""
        values = np.array(self._values, np.float64).reshape(-1, len(self._metric_names))
        self._values.clear()
        totals |= self._update_totals(values.sum(axis=0), self._reported, self._step)
        self._reported = self._step
        return self._step, totals

    def _compile_whole(self) -> None:
        self._counts = tf.placeholder(tf.int64, [4])
        self._padded = placeholders(self._specs, self._rows, self.num_envs)
        self._loop = UpdateLoop(self.learner, self._streams["update"])
        require_no_outside_ops(self._loop.traced)
        self._outputs = compiled_call(
            self._store_and_learn, self._counts, self._padded, strict=True
        )
        self._start_compiled = self._start_whole

    def _compile_learning(self, learner: ReplayLearner) -> None:
        self._apart = LearningApart(learner, self._key("update", self._update_index))
        self._start_compiled = self._start_apart

    def _start_plain(self, session: tf.Session) -> Learn:
        metrics = list(self._metrics.values())
        update = without_denormals(flat_callable(session, metrics, [self._update_index]))
        return self._in_turn(session, update)

    def _start_apart(self, session: tf.Session) -> Learn:
        update = self._apart.start(session, self._update_index)
        self._metric_names = self._apart.names
        return self._in_turn(session, update)

    def _in_turn(self, session: tf.Session, update: Callable[[np.ndarray], Any]) -> Learn:
        """One call stores a block, and one more makes each update."""
        observe = flat_callable(session, [self._observed], [self._clock, *leaves(self._block)])

        def learn(block: Arrays, done: int) -> None:
            observe(np.array(self._step), *block)
            self._values += [update(np.array(index)) for index in range(done, self._updates)]

        return learn

    def _start_whole(self, session: tf.Session) -> Learn:
        assertions, padded = self._loop.assertions, leaves(self._padded)
        session.run(assertions.failed.initializer)
        call = flat_callable(session, [self._outputs], [self._counts, *padded])

        def learn(block: Arrays, done: int) -> None:
            counts = np.array([len(block[0]), self._step, done, self._updates])
            if counts[0] < self._rows:
                # XLA would compile again for each length.
                block = [np.resize(part, (self._rows, *part.shape[1:])) for part in block]
            (values,) = call(counts, *block)
            self._values.append(values[1:])
            if values[0]:
                raise explain_assertion(assertions.message(int(values[0])))

        empty = [np.zeros((0, *x.shape[1:]), x.dtype.as_numpy_dtype) for x in padded]
        compile_by_calling(learn, empty, self._updates)
        self._metric_names = self._loop.names
        return learn

    def _store_and_learn(self, counts: tf.Tensor, block: Transition) -> tf.Tensor:
        """The number of any assertion that failed, and then the sums of the metrics."""
        rows, step, first, stop = tf.unstack(counts)

        def store(row: tf.Tensor) -> tuple[tf.Tensor]:
            self.learner.observe(map_leaves(lambda part: part[row][None], block))
            return (row + 1,)

        self.step.assign(step)
        with self._loop.assertions.keeping():
            count_up(rows, store, tf.zeros_like(rows))
        sums = self._loop.run(first, stop, self._loop.zeros())
        return tf.concat([[tf.cast(self._loop.assertions.failed, tf.float64)], sums], 0)
