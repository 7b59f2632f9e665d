"""A policy at play in Gymnasium environments."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Policy
from rltk.envs.host import Arrays, HostEnvs
from rltk.envs.spaces import row_specs
from rltk.graph.nests import leaves, pack_leaves
from rltk.training.acting import ActingGraph, explain_failed_act
from rltk.training.monitor import Monitor
from rltk.training.recorder import Recorder
from rltk.training.sessions import flat_callable


class Collector:
    """Steps `envs` with one session call for each step. `step` is set before each.

    Attributes:
        specs: A `Transition` of one row's specs. Blocks are its leaves, as `[T, B, ...]` arrays.
        monitor: Checks the blocks, and counts their episodes. Set by `start`.
    """

    def __init__(self, policy: Policy, step: tf.Variable, envs: HostEnvs) -> None:
        self._envs = envs
        self._clock, self._key = tf.placeholder(tf.int64, []), tf.placeholder(tf.int32, [2])
        with tf.control_dependencies([step.assign(self._clock, read_value=False)]):
            self._acting = ActingGraph(policy, envs.spec, envs.num_envs, self._key, False)
        self.specs = envs.spec.transition(row_specs(self._acting.extras))
        self._dtypes = [spec.dtype.as_numpy_dtype for spec in leaves(self.specs)]

    def start(self, session: tf.Session, random: np.random.Generator, step: int) -> None:
        """Starts new episodes."""
        acting, envs = self._acting, self._envs
        self._act = flat_callable(
            session,
            leaves((acting.action, acting.extras, acting.next_state)),
            [self._clock, self._key, *leaves((acting.timestep, acting.state))],
        )
        self._state = session.run(leaves(acting.initial_state))
        # Larger seeds are left to evaluation.
        self._timestep = envs.reset(int(random.integers(2**30)))
        self._keys = _keys(random)
        self._output_ends = len(leaves(acting.action)), len(leaves((acting.action, acting.extras)))
        self._recorder = Recorder(envs.num_envs)
        columns = pack_leaves(self.specs, range(len(self._dtypes)))
        self.monitor = Monitor(columns, envs.spec.observation_space, envs.num_envs, step)

    def collect(self, start: int, stop: int) -> Arrays:
        """The block that takes the step count from `start` to `stop`, or just past it."""
        rows, state = self._recorder.rows, self._state
        actions, extras = self._output_ends
        clocks = np.arange(start, stop, self._envs.num_envs)
        while len(rows) < len(clocks):
            timestep = self._timestep
            try:
                outputs = self._act(clocks[len(rows), ...], next(self._keys), *timestep, *state)
            except tf.errors.InvalidArgumentError as error:
                raise self.explain(error) from error
            action, state = outputs[:actions], outputs[extras:]
            result = self._envs.step(action)
            row: list[Any] = [*timestep, *action, *result[:3], *result.reached]
            self._recorder.add([*row, *outputs[actions:extras], *result.info], result.filler)
            self._timestep = result.timestep
        self._state = state
        block = self._recorder.take(self._dtypes)
        self.monitor.add(block)
        return block

    def explain(self, error: tf.errors.OpError) -> Exception:
        """Why an assertion failed. The environment's faults come first."""
        self.monitor.review()
        return explain_failed_act(self._timestep, error)


def _keys(random: np.random.Generator) -> Iterator[np.ndarray]:
    """Keys for acting, which cost a dozen more ops a step if the graph derives them."""
    while True:
        yield from random.integers(2**31, size=(1024, 2), dtype=np.int32)
