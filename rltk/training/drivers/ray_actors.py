"""Ray actors that play with lagging weights, for one learner."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent, ReplayLearner
from rltk.envs.source import EnvSource
from rltk.envs.spaces import row_specs
from rltk.errors import UserError, collecting_warnings, warn
from rltk.graph import Transition, make_key, state_variable
from rltk.graph.nests import leaves, pack_leaves
from rltk.graph.sessions import open_session
from rltk.runs.job import Totals, add_totals
from rltk.runs.ray_instance import IN_TRIAL, connected, import_ray
from rltk.runs.variables import VariableStore
from rltk.settings import ActorSettings
from rltk.training.acting import ActingGraph, explain_failed_act
from rltk.training.drivers.collector import Collector
from rltk.training.drivers.fed import FedDriver

_WAIT_SECONDS, _WAITS_BETWEEN_NOTICES = 0.5, 240
_CLOSE_SECONDS = 5
# An actor that dies this often without sending an unroll will never send one.
_MOST_DEATHS = 3


class Unroll(NamedTuple):
    """A `block` that weights of so many `updates` played, and the `totals` of its episodes."""

    block: Transition
    updates: int
    totals: Totals
    warnings: list[str]


class Actor:
    """A policy and its environments, in a process of their own."""

    def start(
        self,
        agent: Agent,
        source: EnvSource,
        num_envs: int,
        seed: list[int],
        log_info: Sequence[str],
    ) -> None:
        with tf.Graph().as_default():
            step = state_variable("step")
            policy = agent.make_policy(source.spec, step)
            self._store = VariableStore(tf.global_variables()[1:])
            self._envs = source.host_envs(num_envs, training=True)
            self._collector = Collector(policy, step, self._envs, log_info)
            self._session = open_session()
            self._session.run(tf.global_variables_initializer())
            self._collector.start(self._session, np.random.default_rng(seed), seed[1])

    def unroll(self, weights: dict[str, np.ndarray], updates: int, start: int, stop: int) -> Unroll:
        started = time.perf_counter()
        self._store.write(self._session, weights)
        # The learner prints these, once each, and reports them in result.json.
        with collecting_warnings(quiet=True) as warnings:
            block = pack_leaves(self._collector.specs, self._collector.collect(start, stop))
        seconds = {"actor_seconds": (time.perf_counter() - started, 1)}
        return Unroll(block, updates, self._collector.take_totals() | seconds, warnings)

    def close(self) -> None:
        self._envs.close()


@dataclasses.dataclass
class _Worker:
    handle: Any
    number: int
    deaths: int


class ActorDriver(FedDriver):
    """Feeds the learner whole unrolls, each from one actor, as they arrive.

    An actor is asked for an unroll, with the newest weights, only when one of its own is taken. So
    at most `actors * queue_size` exist, however slow the learner is.
    """

    def __init__(
        self,
        agent: Agent,
        source: EnvSource,
        num_envs: int,
        seed: int,
        settings: ActorSettings,
        log_info: Sequence[str] = (),
    ) -> None:
        if not agent.learns_from_actors:
            raise UserError(
                f"{type(agent).__name__} cannot learn from actors, whose weights lag its own; use "
                "--actors=0, or IMPALA or an agent with replay"
            )
        super().__init__(agent, source.spec, num_envs, seed)
        self._ray, self._stack = import_ray(), contextlib.ExitStack()
        self._agent, self._source, self._settings = agent, source, settings
        self._store, self._log_info = VariableStore(self.policy_variables), log_info
        acting = ActingGraph(self.policy, self.spec, num_envs, make_key(0), False)
        rows = -(-self.learner.cadence.every // num_envs)
        self.build(self.spec.transition(row_specs(acting.extras)), rows)
        self._share = tf.placeholder(tf.int64, [])
        self._switch_actor = self.learner.switch_actor(self._share)
        self._last_sender: dict[int, int] = {}
        self._starting: dict[Any, _Worker] = {}
        self._owed: dict[Any, _Worker] = {}
        self._started = self._waits = 0

    def start(self, session: tf.Session) -> None:
        super().start(session)
        if self._step % self.learner.cadence.every:
            raise UserError(
                "the run stopped within an unroll, so it can only go on with --actors=0"
            )
        self._session, settings = session, self._settings
        self._stack.enter_context(connected(settings.ray_address, settings.actors))
        self._cpus = int(IN_TRIAL not in os.environ)
        if (cpus := self._ray.cluster_resources().get("CPU", 0)) < self._cpus * settings.actors:
            raise UserError(f"--actors={settings.actors}, but the cluster has {cpus:g} CPUs")
        for number in range(settings.actors):
            self._start_actor(number, deaths=0)
        starts = list(self._starting)
        while late := self._ray.wait(starts, num_returns=len(starts), timeout=_WAIT_SECONDS)[1]:
            self.check_stop()
            self._count_wait(len(late))

    def advance(self, until: int) -> tuple[int, Totals]:
        totals: Totals = {}
        while self._step < until:
            # The oldest request that is answered comes first, so no actor starves.
            waiting = [*self._starting, *self._owed]
            if not (ready := self._ray.wait(waiting, timeout=_WAIT_SECONDS)[0]):
                self._count_wait(len(self._starting))
                break
            add_totals(totals, self._take(ready[0]))
        return self.report(totals)

    def close(self) -> None:
        if playing := {worker.handle for worker in self._owed.values()}:
            closed = [handle.close.remote() for handle in playing]
            self._ray.wait(closed, num_returns=len(closed), timeout=_CLOSE_SECONDS)
        for worker in (*self._starting.values(), *self._owed.values()):
            self._ray.kill(worker.handle)
        self._starting, self._owed = {}, {}
        self._stack.close()

    def _count_wait(self, late: int) -> None:
        self._waits = self._waits + 1 if late else 0
        if late and self._waits % _WAITS_BETWEEN_NOTICES == 0:
            warn(f"{late} actors have not started; has the cluster a free CPU for each?")

    def _start_actor(self, number: int, deaths: int) -> None:
        kind = self._ray.remote(num_cpus=self._cpus, scheduling_strategy="SPREAD")(Actor)
        worker = _Worker(kind.remote(), number, deaths)
        seed = [self._seed, self._step, self._started]
        started = worker.handle.start.remote(
            self._agent, self._source, self.num_envs, seed, self._log_info
        )
        self._starting[started], self._started = worker, self._started + 1

    def _ask(self, worker: _Worker) -> None:
        weights, stop = self._store.read(self._session), self.learner.cadence.next_stop(self._step)
        self._owed[worker.handle.unroll.remote(weights, self._updates, self._step, stop)] = worker

    def _take(self, answer: Any) -> Totals:
        worker = self._starting.pop(answer, None) or self._owed.pop(answer)
        errors = self._ray.exceptions
        try:
            unroll = self._ray.get(answer)
        except errors.RayTaskError as error:
            if isinstance(error.cause, UserError):
                raise error.cause from None
            if not isinstance(error.cause, errors.RaySystemError):
                raise
            raise UserError(f"an actor cannot load its work: {error.cause.client_exc}") from error
        except (errors.RayActorError, errors.ObjectLostError, errors.OutOfMemoryError) as error:
            self._replace(worker, error)
            return {}
        if unroll is None:
            for _ in range(self._settings.queue_size):
                self._ask(worker)
            return {}
        for text in unroll.warnings:
            warn(text)
        worker.deaths, lag, started = 0, self._updates - unroll.updates, time.perf_counter()
        try:
            self.feed(leaves(self._route(worker.number, unroll.block)))
        except tf.errors.InvalidArgumentError as error:
            raise explain_failed_act([], error) from error
        seconds = time.perf_counter() - started
        self._ask(worker)
        return unroll.totals | {"policy_lag": (lag, 1), "learner_seconds": (seconds, 1)}

    def _route(self, actor: int, block: Transition) -> Transition:
        """Points the learner at the actor's share of replay."""
        share = actor % (self._settings.replay_shares or self._settings.actors)
        self._session.run(self._switch_actor, {self._share: share})
        previous, self._last_sender[share] = self._last_sender.get(share, actor), actor
        if previous == actor or not isinstance(self.learner, ReplayLearner):
            return block
        # Replay would otherwise take these steps for the sequel of another actor's.
        first = block.timestep.first.copy()
        first[0] = True
        return block._replace(timestep=block.timestep._replace(first=first))

    def _replace(self, worker: _Worker, error: Exception) -> None:
        self._ray.kill(worker.handle)
        self._owed = {answer: x for answer, x in self._owed.items() if x is not worker}
        if worker.deaths + 1 >= _MOST_DEATHS:
            raise UserError(f"an actor died {_MOST_DEATHS} times without an unroll: {error}")
        warn(f"an actor died at step {self._step:,}; starting another")
        self._start_actor(worker.number, worker.deaths + 1)
