"""The host driver: any Gymnasium environment, with one session call for each step."""

import contextlib
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent
from rltk.envs.host import HostEnvs
from rltk.envs.vector import WorkerDied
from rltk.runs.job import Totals
from rltk.signals import StopRequested
from rltk.training.acting import explain_failed_act
from rltk.training.drivers.collector import Collector
from rltk.training.drivers.fed import FedDriver

# The most transitions that wait on the host before the learner sees them.
_BLOCK_SIZE = 1024


class HostDriver(FedDriver):
    """Trains `agent` on Gymnasium environments.

    Transitions wait on the host and enter the graph with the next update. Environments cannot be
    saved, so a resumed run marks the open episodes truncated and starts new ones.
    """

    def __init__(
        self, agent: Agent, envs: HostEnvs, seed: int, log_info: Sequence[str] = ()
    ) -> None:
        super().__init__(agent, envs.spec, envs.num_envs, seed)
        self._envs, self._collector = envs, Collector(self.policy, self.step, envs, log_info)
        most = min(self.learner.cadence.every, _BLOCK_SIZE)
        self.build(self._collector.specs, -(-most // self.num_envs))
        self._rewind = self.step.assign(self._clock, read_value=False)

    def compile_updates(self) -> None:
        super().compile_updates()
        self._collector.draw_ahead()

    def start(self, session: tf.Session) -> None:
        super().start(session)
        self._session = session
        self._collector.start(session, np.random.default_rng([self._seed, self._step]), self._step)

    def advance(self, until: int) -> tuple[int, Totals]:
        cadence, collector = self.learner.cadence, self._collector
        try:
            while self._step < until:
                stop = min(cadence.next_stop(self._step), until, self._step + _BLOCK_SIZE)
                self.feed(collector.collect(self._step, stop))
        except WorkerDied:
            # A scheduler signals every process at once. What has been learned can still be saved.
            with contextlib.suppress(StopRequested):
                self.check_stop()
                raise
            # Acting has counted steps that the learner will never see.
            self._session.run(self._rewind, {self._clock: self._step})
        except tf.errors.InvalidArgumentError as error:
            # The environment's faults come first.
            collector.monitor.review()
            raise explain_failed_act([], error) from error
        return self.report(collector.take_totals())

    def close(self) -> None:
        self._envs.close()
