"""The compiled driver: acting, stepping, storing and learning in one XLA loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent
from rltk.envs import EnvSpec, GraphEnv, faults, reset_graph_env, step_graph_env
from rltk.envs.monitor import EpisodeSums
from rltk.envs.outcomes import Outcomes
from rltk.errors import UserError
from rltk.graph import TimeStep, Transition, split_key
from rltk.graph.fusion import compiled
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.sessions import NestCallable
from rltk.graph.types import Nest, TensorLike
from rltk.runs.job import Totals
from rltk.training.drivers.driver import Driver, episode_totals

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
        # Traced ahead of the loop, which has to know the metrics' names.
        update = compiled(self.learner.update)
        self._update = update.get_concrete_function(tf.TensorSpec([2], tf.int32))
        self._until = tf.placeholder(tf.int64, [])
        self._outputs = compiled(self._run)(self._until)

    def start(self, session: tf.Session) -> None:
        self._call = NestCallable(session, self._outputs, self._until)
        try:
            self._step = int(self._call(0)[0])
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
            cause = error.message.strip().splitlines()[0]
            raise UserError(f"XLA cannot compile this agent; try --driver=host. {cause}") from error

    def advance(self, until: int) -> tuple[int, Totals]:
        step, tally, metrics = self._call(until)
        start, self._step = self._step, int(step)
        if tally.fault != _NO_FAULT:
            before, index = divmod(int(tally.fault), len(self._checks))
            if self._checks[index].fault is faults.Fault.NO_ACTION:
                # A NaN loss causes bad actions, and is the better thing to report.
                self._update_totals(metrics, start, self._step)
            raise self._checks[index].error(f"(at step {before + self.num_envs:,})")
        count, *sums = tally.finished
        self._outcomes.add_sums(tally.outcomes, int(count))
        totals = episode_totals(int(count), EpisodeSums(*sums), self._outcomes)
        return self._step, totals | self._update_totals(metrics, start, self._step)

    def _run(self, until: tf.Tensor) -> tuple[Any, ...]:
        cadence = self.learner.cadence

        def cycle(start: tf.Tensor, episodes: _Episodes, tally: _Tally, metrics: Nest) -> Any:
            stop = tf.minimum(cadence.next_stop(start), until)
            step, episodes, tally = _loop(stop, self._take_step, start, episodes, tally)
            first, last = cadence.updates_by(start), cadence.updates_by(step)
            return step, episodes, tally, _loop(last, self._learn, first, metrics)[1]

        episodes = map_leaves(lambda variable: variable.read_value(), self._episodes)
        tally = _Tally(
            finished=tf.zeros([3], tf.float64),
            outcomes=tf.zeros([len(self._outcomes.names), 2], tf.float64),
            fault=tf.constant(_NO_FAULT, tf.int64),
        )
        metrics = {name: tf.zeros([], tf.float64) for name in self._update.structured_outputs}
        step, episodes, tally, metrics = _loop(
            until, cycle, self.step.read_value(), episodes, tally, metrics
        )
        map_leaves(lambda variable, value: variable.assign(value), self._episodes, episodes)
        return step, tally, metrics

    def _learn(self, index: tf.Tensor, sums: Nest) -> tuple[tf.Tensor, Nest]:
        metrics = self._update(self._key("update", index))
        return index + 1, {name: sums[name] + tf.cast(metrics[name], tf.float64) for name in sums}

    def _take_step(self, step: tf.Tensor, episodes: _Episodes, tally: _Tally) -> Any:
        policy_key, env_key, reset_key = split_key(self._key("act", step), 3)
        action, extras, policy_state = self.policy.act(
            episodes.timestep, episodes.policy_state, policy_key
        )
        stepped = step_graph_env(
            self._env,
            episodes.env_state,
            map_leaves(_without_nan, action),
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


def _loop(stop: tf.Tensor, body: Any, counter: tf.Tensor, *carried: Nest) -> Any:
    """Runs `body(counter, *carried)` while `counter < stop`, keeping every static shape."""
    start = (counter, *carried)

    def flat_body(*values: tf.Tensor) -> list[tf.Tensor]:
        results = leaves(body(*pack_leaves(start, values)))
        return [tf.ensure_shape(new, old.shape) for new, old in zip(results, values, strict=True)]

    final = tf.while_loop(lambda count, *_: count < stop, flat_body, leaves(start))
    return pack_leaves(start, tf.nest.flatten(final))


def _without_nan(action: tf.Tensor) -> tf.Tensor:
    """A NaN action is counted as the policy's fault; it must not look like the environment's."""
    return tf.where_v2(tf.is_nan(action), 0.0, action) if action.dtype.is_floating else action


def _local_variable(value: tf.Tensor) -> tf.Variable:
    collections = [tf.GraphKeys.LOCAL_VARIABLES]
    return tf.Variable(value, trainable=False, collections=collections, use_resource=True)
