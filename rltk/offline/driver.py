"""A driver with no environment: each of its steps is one update."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent
from rltk.envs import EnvSpec
from rltk.graph.denormals import without_denormals
from rltk.graph.loops import count_up
from rltk.graph.programs import (
    COMPILE_ERRORS,
    compile_by_calling,
    compiled_call,
    require_no_outside_ops,
    why_not_compiled,
)
from rltk.graph.sessions import failed_assertion, flat_callable
from rltk.runs.job import Totals
from rltk.training.acting import explain_assertion
from rltk.training.drivers.driver import Driver
from rltk.training.drivers.updates import UpdateLoop, tries_compiling, warn_of_fallback


class UpdateDriver(Driver):
    """Trains an `agent` whose learner has its data already, and makes one update for each step."""

    def __init__(self, agent: Agent, spec: EnvSpec, seed: int) -> None:
        super().__init__(agent, spec, 1, seed)
        self._stop = tf.placeholder(tf.int64, [])
        with tf.control_dependencies([self.step.assign(self._stop, read_value=False)]):
            self._metrics = self.learner.update(self._key("update", self._stop - 1))
        self._metric_names = list(self._metrics)

    def compile_updates(self) -> None:
        """Has XLA make many updates in one call, or warns why it cannot."""

        def build() -> None:
            self._loop = UpdateLoop(self.learner, self._streams["update"])
            require_no_outside_ops(self._loop.traced)
            self._outputs = compiled_call(self._update_until, self._stop, strict=True)

        self.has_compiled_updates = tries_compiling(self.learner, build)

    def start(self, session: tf.Session) -> None:
        self._step = int(session.run(self.step))
        if self.has_compiled_updates:
            try:
                self._run = self._start_compiled(session)
                return
            except COMPILE_ERRORS as error:
                self.has_compiled_updates = False
                warn_of_fallback(why_not_compiled(error))
        update = without_denormals(flat_callable(session, [*self._metrics.values()], [self._stop]))
        self._run = lambda until: np.sum(
            [update(np.array(step + 1)) for step in range(self._step, until)], 0, np.float64
        )

    def advance(self, until: int) -> tuple[int, Totals]:
        try:
            sums = self._run(until)
        except tf.errors.InvalidArgumentError as error:
            raise explain_assertion(failed_assertion(error) or error.message) from error
        start, self._step = self._step, until
        return until, self._update_totals(sums, start, until)

    def _start_compiled(self, session: tf.Session) -> Callable[[int], Any]:
        session.run(self._loop.assertions.failed.initializer)
        call = flat_callable(session, self._outputs, [self._stop])

        def run(until: int) -> np.ndarray:
            failed, sums = call(np.array(until))
            if failed:
                raise explain_assertion(self._loop.assertions.message(int(failed)))
            return sums

        compile_by_calling(run, 0)
        self._metric_names = self._loop.names
        return run

    def _update_until(self, stop: tf.Tensor) -> list[tf.Tensor]:
        def update(index: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            self.step.assign(index + 1)
            return index + 1, self._loop.run(index, index + 1, sums)

        _, sums = count_up(stop, update, self.step.read_value(), self._loop.zeros())
        return [self._loop.assertions.failed.read_value(), sums]
