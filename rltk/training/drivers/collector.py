"""A policy at play in Gymnasium environments."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Policy
from rltk.envs.host import HostEnvs
from rltk.envs.monitor import Monitor
from rltk.envs.outcomes import Outcomes
from rltk.envs.reading import Arrays
from rltk.envs.recording import Recorder, play
from rltk.envs.spaces import row_specs
from rltk.graph import Transition
from rltk.graph.nests import leaves
from rltk.graph.sessions import flat_callable
from rltk.runs.job import Totals
from rltk.training.acting import ActingGraph, explain_failed_act
from rltk.training.drivers.driver import episode_totals


class Collector:
    """Steps `envs` with one session call for each step. `step` is set before each.

    Attributes:
        specs: A `Transition` of one step's specs.
        monitor: Checks the steps, and counts their episodes. Set by `start`.
    """

    def __init__(
        self, policy: Policy, step: tf.Variable, envs: HostEnvs, log_info: Sequence[str] = ()
    ) -> None:
        self._envs, self._outcomes = envs, Outcomes(log_info)
        self._clock, self._key = tf.placeholder(tf.int64, []), tf.placeholder(tf.int32, [2])
        with tf.control_dependencies([step.assign(self._clock, read_value=False)]):
            self._acting = ActingGraph(policy, envs.spec, envs.num_envs, self._key, False)
        self.specs = envs.spec.transition(row_specs(self._acting.extras))

    def start(self, session: tf.Session, random: np.random.Generator, step: int) -> None:
        """Starts new episodes."""
        acting, envs = self._acting, self._envs
        self._call = flat_callable(
            session,
            leaves((acting.action, acting.extras, acting.next_state)),
            [self._clock, self._key, *leaves((acting.timestep, acting.state))],
        )
        self._state = session.run(leaves(acting.initial_state))
        self._output_ends = len(leaves(acting.action)), len(leaves((acting.action, acting.extras)))
        self._recorder = Recorder(self.specs, envs.num_envs)
        self.monitor = Monitor(envs.spec, envs.num_envs, step)
        # Larger seeds are left to evaluation.
        timestep = envs.reset(int(random.integers(2**30)))
        self._keys = _keys(random)
        self._steps = play(envs, timestep, self._act, self.monitor)

    def collect(self, start: int, stop: int) -> Transition:
        """The `[T, B, ...]` block that takes the step count from `start` to at least `stop`."""
        self._clocks, recorder = np.arange(start, stop, self._envs.num_envs), self._recorder
        while len(recorder.rows) < len(self._clocks):
            row, filler = next(self._steps)
            recorder.add(row, filler)
            if True in row.terminated or True in row.truncated:
                for index in np.flatnonzero(np.logical_or(row.terminated, row.truncated)).tolist():
                    self._outcomes.add(self._envs.last_info(index))
        block = recorder.take()
        # With filler steps, the block is not the rows that the monitor saw.
        if filler is None:
            self.monitor.swap_rows(block)
        return block

    def take_totals(self) -> Totals:
        """The metrics of the episodes that have ended since the last call."""
        return episode_totals(*self.monitor.take_episodes(), self._outcomes)

    def _act(self, timestep: Arrays) -> tuple[Arrays, Arrays]:
        clock = self._clocks[len(self._recorder.rows), ...]
        try:
            outputs = self._call(clock, next(self._keys), *timestep, *self._state)
        except tf.errors.InvalidArgumentError as error:
            raise explain_failed_act(timestep, error) from error
        action_end, extras_end = self._output_ends
        self._state = outputs[extras_end:]
        return outputs[:action_end], outputs[action_end:extras_end]


def _keys(random: np.random.Generator) -> Iterator[np.ndarray]:
    """Keys for acting, which cost a dozen more ops a step if the graph derives them."""
    while True:
        yield from random.integers(2**31, size=(1024, 2), dtype=np.int32)
