"""The host driver: any Gymnasium environment, with one session call for each step."""

import contextlib
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent
from rltk.envs import placeholders
from rltk.envs.host import HostEnvs
from rltk.envs.reading import Arrays
from rltk.envs.vector import WorkerDied
from rltk.graph import Transition, after_running
from rltk.graph.denormals import without_denormals
from rltk.graph.nests import leaves
from rltk.graph.sessions import flat_callable
from rltk.runs.job import Totals
from rltk.signals import StopRequested
from rltk.training.acting import explain_failed_act
from rltk.training.drivers.collector import Collector
from rltk.training.drivers.driver import Driver

# The most transitions that wait on the host before the learner sees them.
_BLOCK_SIZE = 1024


class FedDriver(Driver):
    """A driver whose learner is fed blocks of arrays. A subclass's constructor calls `build`."""

    def build(self, specs: Transition) -> None:
        """Builds learning, from blocks with these `specs` for one row."""
        self._clock, self._update_index = tf.placeholder(tf.int64, []), tf.placeholder(tf.int64, [])
        self._block = placeholders(specs, None, self.num_envs)
        with tf.control_dependencies([self.step.assign(self._clock, read_value=False)]):
            observe = self.learner.observe(self._block)
        self._observed = after_running([observe], {"": self._clock})[""]
        self._metrics = self.learner.update(self._key("update", self._update_index))

    def start(self, session: tf.Session) -> None:
        self._observe = flat_callable(
            session, [self._observed], [self._clock, *leaves(self._block)]
        )
        learn = flat_callable(session, list(self._metrics.values()), [self._update_index])
        self._learn = without_denormals(learn)
        self._step = self._reported = int(session.run(self.step))
        self._updates, self._values = self.learner.cadence.updates_by(self._step), list[Arrays]()
        if self._step:
            session.run(self.learner.truncate_episodes())

    def feed(self, block: Transition) -> None:
        """Counts a block's steps, shows it to the learner, and makes the updates that are due."""
        self._step += block.reward.size
        self._observe(np.array(self._step), *leaves(block))
        done, self._updates = self._updates, self.learner.cadence.updates_by(self._step)
        self._values += [self._learn(np.array(index)) for index in range(done, self._updates)]

    def report(self, totals: Totals) -> tuple[int, Totals]:
        """What `advance` returns: `totals`, with the updates' metrics since the last call."""
        values, self._values = self._values, []
        sums = np.array(values, np.float64).reshape(-1, len(self._metrics)).sum(axis=0).tolist()
        metrics = dict(zip(self._metrics, sums, strict=True))
        totals |= self._update_totals(metrics, self._reported, self._step)
        self._reported = self._step
        return self._step, totals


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
        self.build(self._collector.specs)
        self._rewind = self.step.assign(self._clock, read_value=False)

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
