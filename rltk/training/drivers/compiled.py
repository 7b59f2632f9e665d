"""The compiled driver: acting, stepping, storing and learning in one XLA loop."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent
from rltk.envs import EnvSpec, GraphEnv, faults, reset_graph_env, step_graph_env
from rltk.envs.monitor import EpisodeSums
from rltk.envs.outcomes import Outcomes
from rltk.errors import UserError
from rltk.graph import TimeStep, Transition, split_key
from rltk.graph.loops import count_up
from rltk.graph.nests import map_leaves
from rltk.graph.programs import COMPILE_ERRORS, compile_by_calling, compiled_call, why_not_compiled
from rltk.graph.sessions import flat_callable
from rltk.graph.types import Nest, TensorLike
from rltk.runs.job import Totals
from rltk.training.acting import explain_assertion
from rltk.training.drivers.driver import Driver, episode_totals
from rltk.training.drivers.updates import UpdateLoop

_NO_FAULT = np.iinfo(np.int64).max


class _Episodes(NamedTuple):
    """The open episodes: all that one step hands to the next."""

    env_state: Nest
    timestep: TimeStep
    policy_state: Nest
    sums: EpisodeSums


class _Tally(NamedTuple):
    """What a chunk of steps adds up to.

    Attributes:
        finished: float64 `[3]`: the number of finished episodes, then their `EpisodeSums`.
        outcomes: What `Outcomes.sum_tensors` gives.
        fault: `step * len(checks) + index` of the first check to fail. XLA drops assertions.
    """

    finished: TensorLike
    outcomes: TensorLike
    fault: TensorLike


class CompiledDriver(Driver):
    """Trains `agent` on `num_envs` copies of an in-graph environment.

    All its state is in variables and its keys follow from counts, so results do not depend on
    how a run is cut into calls of `advance`.
    """

    has_compiled_updates = True
    # A call costs as much as a hundred steps or more, so one serves many rows of metrics.
    max_stops = 16

    def __init__(
        self,
        agent: Agent,
        env: GraphEnv,
        spec: EnvSpec,
        num_envs: int,
        seed: int,
        time_limit: int | None,
        log_info: Sequence[str] = (),
    ) -> None:
        super().__init__(agent, spec, num_envs, seed)
        self._env, self._time_limit, self._outcomes = env, time_limit, Outcomes(log_info)
        state, timestep = reset_graph_env(env, self._key("start", 0), num_envs)
        zeros = tf.zeros([num_envs], tf.float64)
        start = _Episodes(
            state, timestep, self.policy.initial_state(num_envs), EpisodeSums(zeros, zeros)
        )
        with tf.name_scope("episodes"):
            self._episodes = map_leaves(_local_variable, start)
        self._updates = UpdateLoop(self.learner, self._streams["update"])
        self._metric_names = self._updates.names
        self._stops = tf.placeholder(tf.int64, [self.max_stops])
        self._outputs = compiled_call(self._run, self._stops)

    def start(self, session: tf.Session) -> None:
        session.run(self._updates.assertions.failed.initializer)
        self._call = flat_callable(session, self._outputs, [self._stops])
        try:
            self._step = int(
                compile_by_calling(self._call, np.zeros(self.max_stops, np.int64))[0][0]
            )
        except COMPILE_ERRORS as error:
            cause = why_not_compiled(error)
            raise UserError(f"XLA cannot compile this agent; try --driver=host. {cause}") from error

    def advance(self, until: int) -> tuple[int, Totals]:
        return next(self.advance_through([until]))

    def advance_through(self, stops: Sequence[int]) -> Iterator[tuple[int, Totals]]:
        padded = np.zeros(self.max_stops, np.int64)
        padded[: len(stops)] = stops
        columns = [column[: len(stops)] for column in self._call(padded)]
        for step, metrics, failed, *tally in zip(*columns, strict=True):
            yield self._read(int(step), metrics, failed, _Tally(*tally))

    def _read(
        self, step: int, metrics: np.ndarray, failed: int, tally: _Tally
    ) -> tuple[int, Totals]:
        start, self._step = self._step, step
        if tally.fault != _NO_FAULT:
            before, index = divmod(int(tally.fault), len(self._checks))
            if self._checks[index].fault is faults.Fault.NO_ACTION:
                # A NaN loss causes bad actions, and is the better thing to report.
                self._update_totals(metrics, start, self._step)
            raise self._checks[index].error(f"(at step {before + self.num_envs:,})")
        count, *sums = tally.finished
        self._outcomes.add_sums(tally.outcomes, int(count))
        totals = episode_totals(int(count), EpisodeSums(*sums), self._outcomes)
        totals |= self._update_totals(metrics, start, self._step)
        if failed:
            raise explain_assertion(self._updates.assertions.message(failed))
        return self._step, totals

    def _run(self, stops: tf.Tensor) -> list[tf.Tensor]:
        """The arguments of `_read`, flattened, each with a row for every stop."""

        def run_one(index: tf.Tensor, episodes: _Episodes, columns: list[tf.Tensor]) -> Any:
            episodes, row = self._run_until(stops[index], episodes)
            pairs = zip(columns, row, strict=True)
            return (
                index + 1,
                episodes,
                [tf.tensor_scatter_update(x, [[index]], [y]) for x, y in pairs],
            )

        episodes = map_leaves(lambda variable: variable.read_value(), self._episodes)
        blank = self._row(self.step.read_value(), self._updates.zeros(), self._empty_tally())
        columns = [tf.zeros([self.max_stops, *x.shape], x.dtype) for x in blank]
        # Stops of 0 are padding, but the first row always gives the step.
        count = tf.maximum(tf.count_nonzero(stops, dtype=tf.int32), 1)
        _, episodes, columns = count_up(count, run_one, tf.constant(0), episodes, columns)
        map_leaves(lambda variable, value: variable.assign(value), self._episodes, episodes)
        return columns

    def _row(self, step: tf.Tensor, metrics: tf.Tensor, tally: _Tally) -> list[tf.Tensor]:
        return [step, metrics, self._updates.assertions.failed.read_value(), *tally]

    def _empty_tally(self) -> _Tally:
        return _Tally(
            finished=tf.zeros([3], tf.float64),
            outcomes=tf.zeros([len(self._outcomes.names), 2], tf.float64),
            fault=tf.constant(_NO_FAULT, tf.int64),
        )

    def _run_until(
        self, until: tf.Tensor, episodes: _Episodes
    ) -> tuple[_Episodes, list[tf.Tensor]]:
        cadence = self.learner.cadence

        def cycle(start: tf.Tensor, episodes: _Episodes, tally: _Tally, metrics: Nest) -> Any:
            stop = tf.minimum(cadence.next_stop(start), until)
            step, episodes, tally = count_up(stop, self._take_step, start, episodes, tally)
            first, last = cadence.updates_by(start), cadence.updates_by(step)
            return step, episodes, tally, self._updates.run(first, last, metrics)

        start = self.step.read_value(), episodes, self._empty_tally(), self._updates.zeros()
        step, episodes, tally, metrics = count_up(until, cycle, *start)
        return episodes, self._row(step, metrics, tally)

    def _take_step(self, step: tf.Tensor, episodes: _Episodes, tally: _Tally) -> Any:
        policy_key, env_key, reset_key = split_key(self._key("act", step), 3)
        action, extras, policy_state = self.policy.act(
            episodes.timestep, episodes.policy_state, policy_key
        )
        stepped = step_graph_env(
            self._env,
            episodes.env_state,
            map_leaves(without_nan, action),
            env_key,
            out_of_time=episodes.sums.length + 1 >= (self._time_limit or np.inf),
            reset_key=reset_key,
        )
        result = stepped.result
        transition = Transition(
            timestep=episodes.timestep,
            action=action,
            reward=tf.cast(result.reward, tf.float32),
            terminated=result.terminated,
            truncated=result.truncated,
            next_timestep=stepped.reached,
            extras=extras,
            info={name: result.info[name] for name in self.spec.info},
        )
        self.learner.observe(map_leaves(lambda value: value[None], transition))
        self.step.assign(step + self.num_envs)

        self._checks = checks = faults.transition_checks(self.spec, transition, stepped.checks)
        failed = faults.first_failure(checks)
        fault = tf.where_v2(failed < len(checks), step * len(checks) + failed, _NO_FAULT)
        ended = result.terminated | result.truncated
        done = tf.cast(ended, tf.float64)
        finished, sums = episodes.sums.add(tf.cast(result.reward, tf.float64), done)
        tally = _Tally(
            tally.finished + tf.stack([tf.reduce_sum(part) for part in (done, *finished)]),
            tally.outcomes + self._outcomes.sum_tensors(result.info, ended),
            tf.minimum(tally.fault, fault),
        )
        episodes = _Episodes(stepped.state, stepped.timestep, policy_state, sums)
        return step + self.num_envs, episodes, tally


def without_nan(action: tf.Tensor) -> tf.Tensor:
    """A NaN action is counted as the policy's fault; it must not look like the environment's."""
    return tf.where_v2(tf.is_nan(action), 0.0, action) if action.dtype.is_floating else action


def _local_variable(value: tf.Tensor) -> tf.Variable:
    collections = [tf.GraphKeys.LOCAL_VARIABLES]
    return tf.Variable(value, trainable=False, collections=collections, use_resource=True)
