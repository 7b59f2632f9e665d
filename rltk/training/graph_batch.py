"""A batch of in-graph environments for the host, stepped in one session call."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.envs import EnvSpec, GraphEnv, placeholders
from rltk.envs.host import Arrays, HostEnvs, HostStep
from rltk.graph import TimeStep, where_rows
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.training.sessions import flat_callable, open_session


class GraphBatch(HostEnvs):
    """All rows share one key, so a seed starts the whole batch, as in a vector environment.

    It suits an `env` that gives exactly the tensors of `spec`, and whose draws for one row do not
    depend on the size of the batch.
    """

    def __init__(self, env: GraphEnv, spec: EnvSpec, num_envs: int, time_limit: int | None) -> None:
        super().__init__(spec, num_envs)
        self._env = env
        with tf.Graph().as_default():
            step_key, reset_key = (tf.placeholder(tf.int32, [2]) for _ in range(2))
            state, observation = env.reset(reset_key, num_envs)
            lengths = tf.zeros([num_envs], tf.int32)
            start = (
                (state, lengths),
                TimeStep(observation, tf.constant(self._all), env.action_mask(state)),
            )
            self._carried = map_leaves(lambda x: tf.placeholder(x.dtype, x.shape), start[0])
            action = placeholders(spec.action(), num_envs)
            result, lengths = env.step(self._carried[0], action, step_key), self._carried[1] + 1
            truncated = lengths >= (time_limit or tf.int32.max)
            if result.truncated is not None:
                truncated |= result.truncated
            mask = env.action_mask(result.state)
            reached = TimeStep(result.observation, tf.constant(self._none), mask)
            going_on = (result.state, lengths), reached
            after = where_rows(result.terminated | truncated, start, going_on)
            info = [(result.info or {})[name] for name in sorted(spec.info)]
            outcome = result.reward, result.terminated, truncated, info
            fetches = leaves((going_on, after, outcome))
            feeds = leaves((step_key, reset_key, self._carried, action))
            self._session = open_session()
            self._reset = flat_callable(self._session, leaves(start), [reset_key])
            self._step = flat_callable(self._session, fetches, feeds)
        self._carried_size, self._timestep_size = map(len, map(leaves, start))
        self._action_dtypes = [part.dtype.as_numpy_dtype for part in leaves(action)]

    def reset(self, seed: int) -> Arrays:
        self._random = np.random.default_rng(seed)
        return self._carry(self._reset(self._keys()[0]))

    def step(self, actions: Arrays) -> HostStep:
        rows = map(np.asarray, actions, self._action_dtypes)
        outputs = self._step(*self._keys(), *self._state, *rows)
        size = self._carried_size + self._timestep_size
        reward, terminated, truncated, *info = outputs[2 * size :]
        reached = self._carry(outputs[:size])
        if self.before_restart and (terminated | truncated).any():
            self.before_restart()
        timestep = self._carry(outputs[size : 2 * size])
        return HostStep(reward.tolist(), terminated, truncated, reached, timestep, info)

    @property
    def state(self) -> Any:
        """The environments' state, as arrays."""
        return pack_leaves(self._carried, self._state)[0]

    def render(self) -> Any:
        return self._env.render(map_leaves(lambda part: part[0], self.state))

    def close(self) -> None:
        self._session.close()

    def _keys(self) -> np.ndarray:
        return self._random.integers(2**31, size=(2, 2), dtype=np.int32)

    def _carry(self, outputs: Arrays) -> Arrays:
        """Keeps the state that leads `outputs`, and returns the rest."""
        self._state = outputs[: self._carried_size]
        return outputs[self._carried_size :]
