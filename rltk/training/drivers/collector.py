"""A policy at play in Gymnasium environments."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Policy
from rltk.envs.host import HostEnvs
from rltk.envs.monitor import Monitor
from rltk.envs.outcomes import Outcomes
from rltk.envs.reading import Arrays
from rltk.envs.recording import Recorder, play
from rltk.envs.spaces import row_specs
from rltk.graph.ahead import Ahead
from rltk.graph.nests import leaves
from rltk.graph.programs import COMPILE_ERRORS, compile_by_calling, compiled_call
from rltk.graph.sessions import flat_callable
from rltk.runs.job import Totals
from rltk.training.acting import ActingGraph, explain_failed_act
from rltk.training.drivers.driver import episode_totals

# Steps whose draws are made at once.
_WINDOW = 256


class Collector:
    """Steps `envs` with one session call for each step, in which `step` has that step's value.

    Attributes:
        specs: A `Transition` of one step's specs.
        monitor: Checks the steps, and counts their episodes. Set by `start`.
    """

    def __init__(
        self, policy: Policy, step: tf.Variable, envs: HostEnvs, log_info: Sequence[str] = ()
    ) -> None:
        self._policy, self._step, self._envs = policy, step, envs
        self._outcomes = Outcomes(log_info)
        self._clock, self._key = tf.placeholder(tf.int64, []), tf.placeholder(tf.int32, [2])
        with tf.control_dependencies([step.assign(self._clock, read_value=False)]):
            self._acting = ActingGraph(policy, envs.spec, envs.num_envs, self._key, False)
        self._ahead: tuple[ActingGraph, list[tf.Tensor], list[tf.Tensor]] | None = None
        self.specs = envs.spec.transition(row_specs(self._acting.extras))

    def draw_ahead(self) -> None:
        """Has XLA work out the policy's draws and schedules for many steps at once, if it can."""
        acting = ActingGraph(self._policy, self._envs.spec, self._envs.num_envs, self._key, False)
        ahead = Ahead(_outputs(acting), self._key, self._step)
        if ahead.tensors:
            self._window = (
                tf.placeholder(tf.int64, [_WINDOW]),
                tf.placeholder(tf.int32, [_WINDOW, 2]),
            )
            self._ahead = acting, ahead.tensors, compiled_call(ahead.for_steps, *self._window)

    def start(self, session: tf.Session, random: np.random.Generator, step: int) -> None:
        """Starts new episodes."""
        acting, envs = self._acting, self._envs
        # Larger seeds are left to evaluation.
        timestep = envs.reset(int(random.integers(2**30)))
        fed, prepare = [self._clock, self._key], _as_given
        with contextlib.suppress(*COMPILE_ERRORS):
            if self._ahead:
                compute = flat_callable(session, self._ahead[2], self._window)
                zeros = np.zeros(_WINDOW, np.int64), np.zeros((_WINDOW, 2), np.int32)
                compile_by_calling(compute, *zeros)
                (acting, fed, _), prepare = self._ahead, compute
        self._call = flat_callable(
            session, _outputs(acting), [*fed, *leaves((acting.timestep, acting.state))]
        )
        self._state = session.run(leaves(acting.initial_state))
        self._output_ends = len(leaves(acting.action)), len(leaves((acting.action, acting.extras)))
        self._recorder = Recorder(self.specs, envs.num_envs)
        self.monitor = Monitor(envs.spec, envs.num_envs, step)
        self._feeds = self._feeds_of_steps(prepare, random)
        self._steps = play(envs, timestep, self._act, self.monitor)

    def collect(self, start: int, stop: int) -> Arrays:
        """The leaves of the block that takes the step count from `start` to at least `stop`."""
        recorder, count = self._recorder, -(-(stop - start) // self._envs.num_envs)
        self._start = start
        for row, filler in self._steps:
            recorder.add(row, filler)
            if True in row.terminated or True in row.truncated:
                for index in np.flatnonzero(np.logical_or(row.terminated, row.truncated)).tolist():
                    self._outcomes.add(self._envs.last_info(index))
            if len(recorder.rows) == count:
                break
        block = recorder.take_leaves()
        # With filler steps, the block is not the rows that the monitor saw.
        if filler is None:
            self.monitor.swap_rows(block, self.specs)
        return block

    def take_totals(self) -> Totals:
        """The metrics of the episodes that have ended since the last call."""
        return episode_totals(*self.monitor.take_episodes(), self._outcomes)

    def _feeds_of_steps(
        self, prepare: Callable[..., Sequence[np.ndarray]], random: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """What each step is fed besides its timestep: `prepare` of step counts and keys."""
        recorder, stride = self._recorder, self._envs.num_envs
        while True:
            clocks = self._start + stride * (
                len(recorder.rows) + np.arange(_WINDOW, dtype=np.int64)
            )
            keys = random.integers(2**31, size=(_WINDOW, 2), dtype=np.int32)
            rows = zip(*prepare(clocks, keys), strict=True)
            for clock, row in zip(clocks.tolist(), rows, strict=True):
                # A step that only resets is not counted, and an actor's blocks are not consecutive.
                if clock != self._start + stride * len(recorder.rows):
                    break
                yield row

    def _act(self, timestep: Arrays) -> tuple[Arrays, Arrays]:
        try:
            outputs = self._call(*next(self._feeds), *timestep, *self._state)
        except tf.errors.InvalidArgumentError as error:
            raise explain_failed_act(timestep, error) from error
        action_end, extras_end = self._output_ends
        self._state = outputs[extras_end:]
        return outputs[:action_end], outputs[action_end:extras_end]


def _outputs(acting: ActingGraph) -> list[tf.Tensor]:
    return leaves((acting.action, acting.extras, acting.next_state))


def _as_given(*arrays: np.ndarray) -> Sequence[np.ndarray]:
    return arrays
