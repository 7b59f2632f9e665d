"""Validating a policy on an in-graph environment, in one compiled loop."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.agents import Policy
from rltk.envs import faults, reset_graph_env, step_graph_env
from rltk.envs.outcomes import Outcomes
from rltk.envs.source import EnvSource
from rltk.envs.spaces import mask_size
from rltk.graph import TimeStep, Transition, fold_in, make_key, split_key
from rltk.graph.loops import count_up
from rltk.graph.nests import map_leaves
from rltk.graph.programs import compile_by_calling, compiled_call
from rltk.graph.sessions import NestCallable
from rltk.graph.types import Nest, TensorLike
from rltk.settings import AgentSettings
from rltk.training.drivers.compiled import without_nan
from rltk.training.evaluation import Played

# Ctrl-C has to wait for a batch of episodes.
MAX_STEPS, _MAX_BATCH = 10_000, 128


class _Tally(NamedTuple):
    """What the first episode in each environment has come to, and any check that has failed."""

    playing: TensorLike
    returns: TensorLike
    outcomes: TensorLike
    fault: TensorLike


class GraphEvaluation:
    """Plays `settings.validation_episodes` of at most `max_steps`, the same ones each time.

    Attributes:
        steps: The steps of all environments in the last `play`.
    """

    def __init__(
        self,
        policy: Policy,
        source: EnvSource,
        settings: AgentSettings,
        seed: int,
        max_steps: int,
        log_info: Sequence[str],
    ) -> None:
        assert source.graph_env
        self._policy, self._source, self._env = policy, source, source.graph_env
        self._episodes, self._epsilon = settings.validation_episodes, settings.eval_epsilon
        self._size, self._max_steps = min(self._episodes, _MAX_BATCH), max_steps
        self._outcomes, self._key = Outcomes(log_info), make_key(seed)
        self._first = tf.placeholder(tf.int32, [])
        self._outputs = compiled_call(self._play_batch, self._first)

    def start(self, session: tf.Session) -> None:
        self._call = NestCallable(session, self._outputs, self._first)
        compile_by_calling(self._call, self._episodes)

    def play(self, check_stop: Callable[[], object]) -> Played:
        returns, cut, self.steps = [], 0, 0
        for first in range(0, self._episodes, self._size):
            check_stop()
            steps, tally = self._call(first)
            if tally.fault >= 0:
                raise self._checks[tally.fault].error(
                    f"(at step {steps * self._size:,} of evaluation)"
                )
            returns.append(tally.returns[: self._episodes - first])
            self._outcomes.add_sums(tally.outcomes, len(returns[-1]))
            cut, self.steps = cut + int(tally.playing.sum()), self.steps + int(steps) * self._size
        info = {name: total / count for name, (total, count) in self._outcomes.take().items()}
        return Played(np.concatenate(returns), cut, info)

    def _play_batch(self, first: tf.Tensor) -> tuple[tf.Tensor, _Tally]:
        reset_key, key = split_key(fold_in(self._key, first))
        start = (
            *reset_graph_env(self._env, reset_key, self._size),
            self._policy.initial_state(self._size),
        )
        tally = _Tally(
            playing=first + tf.range(self._size) < self._episodes,
            returns=tf.zeros([self._size], tf.float64),
            outcomes=tf.zeros([len(self._outcomes.names), 2], tf.float64),
            fault=tf.constant(-1, tf.int64),
        )
        steps, tally, _ = count_up(
            self._max_steps,
            lambda step, *carried: self._take_step(step, fold_in(key, step), *carried),
            tf.constant(0, tf.int64),
            tally,
            start,
            only_while=lambda tally, _: tf.reduce_any(tally.playing) & (tally.fault < 0),
        )
        return steps, tally

    def _take_step(self, step: tf.Tensor, key: tf.Tensor, tally: _Tally, carried: Nest) -> Any:
        (state, timestep, memory), spec = carried, self._source.spec
        explore_key, env_key, reset_key = split_key(key, 3)
        action, _, memory = self._policy.act(timestep, memory, make_key(0), True)
        played = self._explore(action, timestep, explore_key) if self._epsilon else action
        if self._epsilon and isinstance(memory, dict) and "last_action" in memory:
            memory = memory | {"last_action": tf.cast(played, memory["last_action"].dtype)}
        # An environment whose episode is over plays on, uncounted.
        stepped = step_graph_env(
            self._env,
            state,
            map_leaves(without_nan, played),
            env_key,
            out_of_time=tf.equal(step + 1, self._source.time_limit or 0) & tally.playing,
            reset_key=reset_key,
        )
        result, ended = stepped.result, stepped.result.terminated | stepped.result.truncated
        seen = Transition(timestep, action, result.reward, None, None, stepped.reached)
        self._checks = faults.transition_checks(spec, seen, stepped.checks)
        failed = faults.first_failure(self._checks)
        is_last = tally.playing & (ended | (step + 1 >= self._max_steps))
        tally = _Tally(
            playing=tally.playing & ~ended,
            returns=tally.returns
            + tf.where_v2(tally.playing, tf.cast(result.reward, tf.float64), 0),
            outcomes=tally.outcomes + self._outcomes.sum_tensors(result.info, is_last),
            fault=tf.where_v2(failed < len(self._checks), failed, -1),
        )
        return step + 1, tally, (stepped.state, stepped.timestep, memory)

    def _explore(self, action: tf.Tensor, timestep: TimeStep, key: tf.Tensor) -> tf.Tensor:
        space: Any = self._source.spec.action_space
        chosen = tf.one_hot(action - int(space.start), mask_size(space))
        mask = timestep.action_mask
        return int(space.start) + sampling.epsilon_greedy(
            chosen, self._epsilon, mask=mask, seed=key
        )
