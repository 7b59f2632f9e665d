"""The compiled driver: acting, stepping, storing and learning in one XLA loop."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import Agent
from rltk.envs import EnvSpec, GraphEnv
from rltk.errors import UserError, not_finite
from rltk.graph import TimeStep, Transition, split_key, where_rows
from rltk.graph.fusion import compiled
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.training.driver import NO_ACTION, Driver, check_metrics
from rltk.training.job import Totals
from rltk.training.sessions import NestCallable


class _Episodes(NamedTuple):
    """The open episodes: all that one step hands to the next."""

    env_state: Nest
    timestep: TimeStep
    policy_state: Nest
    length: TensorLike
    total_reward: TensorLike


class _Tally(NamedTuple):
    """Sums over a chunk. XLA drops assertions, so faults are counted here too."""

    episodes: TensorLike
    episode_return: TensorLike
    episode_length: TensorLike
    bad_observations: TensorLike
    bad_rewards: TensorLike
    bad_actions: TensorLike
    empty_masks: TensorLike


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
    ) -> None:
        super().__init__(agent, spec, num_envs, seed)
        self._env, self._time_limit = env, time_limit
        state, timestep = self._reset(self._key("start", 0))
        zeros = tf.zeros([num_envs], tf.float64)
        start = _Episodes(state, timestep, self.policy.initial_state(num_envs), zeros, zeros)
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
        step, sums, metrics = self._call(until)
        start, self._step = self._step, int(step)
        tally = _Tally(*sums)
        if tally.bad_observations or tally.bad_rewards:
            what = "an observation" if tally.bad_observations else "a reward"
            raise not_finite(what, start, self._step)
        cadence = self.learner.cadence
        updates = cadence.updates_by(self._step) - cadence.updates_by(start)
        totals = {
            "episode_return": (float(tally.episode_return), int(tally.episodes)),
            "episode_length": (float(tally.episode_length), int(tally.episodes)),
        } | {name: (float(total), updates) for name, total in metrics.items()}
        # An empty mask causes a NaN loss, whereas a NaN loss causes bad actions.
        if not tally.empty_masks:
            check_metrics(totals, start, self._step)
        if tally.bad_actions:
            raise UserError(f"{NO_ACTION} (between steps {start:,} and {self._step:,})")
        return self._step, totals

    def _run(self, until: tf.Tensor) -> tuple[Any, ...]:
        cadence = self.learner.cadence

        def cycle(start: tf.Tensor, episodes: _Episodes, sums: tf.Tensor, metrics: Nest) -> Any:
            stop = tf.minimum(cadence.next_stop(start), until)
            step, episodes, sums = _loop(stop, self._take_step, start, episodes, sums)
            first, last = cadence.updates_by(start), cadence.updates_by(step)
            return step, episodes, sums, _loop(last, self._learn, first, metrics)[1]

        episodes = map_leaves(lambda variable: variable.read_value(), self._episodes)
        sums = tf.zeros([len(_Tally._fields)], tf.float64)
        metrics = {name: tf.zeros([], tf.float64) for name in self._update.structured_outputs}
        step, episodes, sums, metrics = _loop(
            until, cycle, self.step.read_value(), episodes, sums, metrics
        )
        map_leaves(lambda variable, value: variable.assign(value), self._episodes, episodes)
        return step, sums, metrics

    def _learn(self, index: tf.Tensor, sums: Nest) -> tuple[tf.Tensor, Nest]:
        metrics = self._update(self._key("update", index))
        return index + 1, {name: sums[name] + tf.cast(metrics[name], tf.float64) for name in sums}

    def _take_step(self, step: tf.Tensor, episodes: _Episodes, sums: tf.Tensor) -> Any:
        policy_key, env_key, reset_key = split_key(self._key("act", step), 3)
        action, extras, policy_state = self.policy.act(
            episodes.timestep, episodes.policy_state, policy_key
        )
        result = self._env.step(episodes.env_state, map_leaves(_without_nan, action), env_key)
        length = episodes.length + 1
        total_reward = episodes.total_reward + tf.cast(result.reward, tf.float64)
        truncated = length >= (self._time_limit or np.inf)
        if result.truncated is not None:
            truncated |= result.truncated
        reached = self._timestep(result.state, result.observation, first=False)
        info = result.info or {}
        self.spec.require_info(info)
        transition = Transition(
            episodes.timestep,
            action,
            tf.cast(result.reward, tf.float32),
            result.terminated,
            truncated,
            reached,
            extras,
            {name: tf.cast(info[name], spec.dtype) for name, spec in self.spec.info.items()},
        )
        self.learner.observe(map_leaves(lambda value: value[None], transition))
        self.step.assign(step + self.num_envs)

        ended = result.terminated | truncated
        done = tf.cast(ended, tf.float64)
        observations = episodes.timestep.observation, reached.observation
        mask = episodes.timestep.action_mask
        tally = _Tally(
            done,
            done * total_reward,
            done * length,
            _not_finite(observations),
            _not_finite(result.reward),
            self._is_no_action(action),
            False if mask is None else ~tf.reduce_any(mask, axis=1),
        )
        sums += tf.stack([tf.reduce_sum(tf.cast(part, tf.float64)) for part in tally])
        state, timestep = where_rows(ended, self._reset(reset_key), (result.state, reached))
        episodes = _Episodes(
            state, timestep, policy_state, (1 - done) * length, (1 - done) * total_reward
        )
        return step + self.num_envs, episodes, sums

    def _reset(self, key: tf.Tensor) -> tuple[Nest, TimeStep]:
        state, observation = self._env.reset(key, self.num_envs)
        return state, self._timestep(state, observation, first=True)

    def _timestep(self, state: Nest, observation: Nest, first: bool) -> TimeStep:
        flags = tf.fill([self.num_envs], first)
        timestep = TimeStep(observation, flags, self._env.action_mask(state))
        return map_leaves(
            lambda spec, value: tf.cast(value, spec.dtype), self.spec.timestep(), timestep
        )

    def _is_no_action(self, action: Nest) -> tf.Tensor:
        space = self.spec.action_space
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            return action < space.start.astype(np.int32)
        return _not_finite(action)


def _loop(stop: tf.Tensor, body: Any, counter: tf.Tensor, *carried: Nest) -> Any:
    """Runs `body(counter, *carried)` while `counter < stop`, keeping every static shape."""
    start = (counter, *carried)

    def flat_body(*values: tf.Tensor) -> list[tf.Tensor]:
        results = leaves(body(*pack_leaves(start, values)))
        return [tf.ensure_shape(new, old.shape) for new, old in zip(results, values, strict=True)]

    final = tf.while_loop(lambda count, *_: count < stop, flat_body, leaves(start))
    return pack_leaves(start, tf.nest.flatten(final))


def _not_finite(nest: Nest) -> tf.Tensor:
    floats = [part for part in leaves(nest) if part.dtype.is_floating]
    return tf.reduce_any([~tf.reduce_all(tf.is_finite(part)) for part in floats] or [False])


def _without_nan(action: tf.Tensor) -> tf.Tensor:
    """A NaN action is counted as the policy's fault; it must not look like the environment's."""
    return tf.where_v2(tf.is_nan(action), 0.0, action) if action.dtype.is_floating else action


def _local_variable(value: tf.Tensor) -> tf.Variable:
    collections = [tf.GraphKeys.LOCAL_VARIABLES]
    return tf.Variable(value, trainable=False, collections=collections, use_resource=True)
