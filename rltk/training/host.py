"""The host driver: any Gymnasium environment, with one session call for each step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent, after_running
from rltk.envs import placeholders
from rltk.envs.host import HostEnvs
from rltk.envs.spaces import row_specs
from rltk.graph.nests import leaves, pack_leaves
from rltk.training.acting import ActingGraph, explain_failed_act
from rltk.training.denormals import without_denormals
from rltk.training.driver import Driver, check_metrics
from rltk.training.job import Totals
from rltk.training.monitor import Monitor
from rltk.training.recorder import Recorder
from rltk.training.sessions import flat_callable

# The most transitions that wait on the host before the learner sees them.
_BLOCK_SIZE = 1024


class HostDriver(Driver):
    """Trains `agent` on Gymnasium environments.

    Transitions wait on the host and enter the graph with the next update. Environments cannot be
    saved, so a resumed run marks the open episodes truncated and starts new ones.
    """

    def __init__(self, agent: Agent, envs: HostEnvs, seed: int) -> None:
        super().__init__(agent, envs.spec, envs.num_envs, seed)
        self._envs = envs
        self._clock = tf.placeholder(tf.int64, [])
        self._act_key = tf.placeholder(tf.int32, [2])
        set_clock = self.step.assign(self._clock, read_value=False)
        with tf.control_dependencies([set_clock]):
            self._acting = ActingGraph(self.policy, self.spec, self.num_envs, self._act_key, False)

        specs = self.spec.transition(row_specs(self._acting.extras))
        self._block = placeholders(specs, None, self.num_envs)
        self._dtypes = [spec.dtype.as_numpy_dtype for spec in leaves(specs)]
        self._columns = pack_leaves(specs, range(len(self._dtypes)))
        with tf.control_dependencies([set_clock]):
            observe = self.learner.observe(self._block)
        self._observed = after_running([observe], {"": self._clock})[""]
        self._update_index = tf.placeholder(tf.int64, [])
        self._metrics = self.learner.update(self._key("update", self._update_index))

    def start(self, session: tf.Session) -> None:
        acting = self._acting
        self._act = flat_callable(
            session,
            leaves((acting.action, acting.extras, acting.next_state)),
            [self._clock, self._act_key, *leaves((acting.timestep, acting.state))],
        )
        self._observe = flat_callable(
            session, [self._observed], [self._clock, *leaves(self._block)]
        )
        learn = flat_callable(session, list(self._metrics.values()), [self._update_index])
        self._learn = without_denormals(learn)
        self._step = int(session.run(self.step))
        if self._step:
            session.run(self.learner.truncate_episodes())
        self._state = session.run(leaves(acting.initial_state))
        random = np.random.default_rng([self._seed, self._step])
        # Larger seeds are left to evaluation.
        self._timestep = self._envs.reset(int(random.integers(2**30)))
        self._keys = _keys(random)
        self._output_ends = len(leaves(acting.action)), len(leaves((acting.action, acting.extras)))
        self._recorder = Recorder(self.num_envs)
        self._monitor = Monitor(
            self._columns, self.spec.observation_space, self.num_envs, self._step
        )

    def advance(self, until: int) -> tuple[int, Totals]:
        cadence, start = self.learner.cadence, self._step
        first_update = due = cadence.updates_by(start)
        metrics = []
        try:
            while self._step < until:
                self._collect(min(cadence.next_stop(self._step), until, self._step + _BLOCK_SIZE))
                done, due = due, cadence.updates_by(self._step)
                metrics += [self._learn(np.array(index)) for index in range(done, due)]
        except tf.errors.InvalidArgumentError as error:
            self._monitor.review()
            raise explain_failed_act(self._timestep, error) from error
        totals = self._monitor.take_totals()
        sums = np.array(metrics, np.float64).reshape(-1, len(self._metrics)).sum(axis=0).tolist()
        totals |= {
            name: (x, due - first_update) for name, x in zip(self._metrics, sums, strict=True)
        }
        check_metrics(totals, start, self._step)
        return self._step, totals

    def close(self) -> None:
        self._envs.close()

    def _collect(self, stop: int) -> None:
        """Steps the environments until the count reaches `stop`, and shows the learner."""
        rows, timestep, state = self._recorder.rows, self._timestep, self._state
        actions, extras = self._output_ends
        clocks = np.arange(self._step, stop, self.num_envs)
        while len(rows) < len(clocks):
            outputs = self._act(clocks[len(rows), ...], next(self._keys), *timestep, *state)
            action, state = outputs[:actions], outputs[extras:]
            result = self._envs.step(action)
            row: list[Any] = [*timestep, *action, *result[:3], *result.reached]
            self._recorder.add([*row, *outputs[actions:extras], *result.info], result.filler)
            self._timestep = timestep = result.timestep
        self._state = state
        self._step += len(clocks) * self.num_envs
        block = self._recorder.take(self._dtypes)
        self._monitor.add(block)
        self._observe(np.array(self._step), *block)


def _keys(random: np.random.Generator) -> Iterator[np.ndarray]:
    """Keys for acting, which cost a dozen more ops a step if the graph derives them."""
    while True:
        yield from random.integers(2**31, size=(1024, 2), dtype=np.int32)
