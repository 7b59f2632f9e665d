"""A batch of in-graph environments for the host, stepped in one session call."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.envs import faults
from rltk.envs.base import GraphEnv
from rltk.envs.host import HostEnvs, HostStep
from rltk.envs.outcomes import scalar_entries
from rltk.envs.reading import Arrays, Info
from rltk.envs.spaces import EnvSpec, placeholders
from rltk.envs.stepping import reset_graph_env, step_graph_env
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.sessions import flat_callable, open_session


class GraphBatch(HostEnvs):
    """All rows share one key, so a seed starts the whole batch, as in a vector environment.

    It suits an `env` whose draws for one row do not depend on the size of the batch.
    """

    def __init__(self, env: GraphEnv, spec: EnvSpec, num_envs: int, time_limit: int | None) -> None:
        super().__init__(spec, num_envs)
        self._env = env
        with tf.Graph().as_default():
            step_key, reset_key = (tf.placeholder(tf.int32, [2]) for _ in range(2))
            state, timestep = reset_graph_env(env, reset_key, num_envs)
            start = (state, tf.zeros([num_envs], tf.int32)), timestep
            self._carried = map_leaves(lambda x: tf.placeholder(x.dtype, x.shape), start[0])
            action, lengths = placeholders(spec.action(), num_envs), self._carried[1] + 1
            stepped = step_graph_env(
                env,
                self._carried[0],
                action,
                step_key,
                out_of_time=lengths >= (time_limit or tf.int32.max),
                reset_key=reset_key,
            )
            result, self._checks = stepped.result, stepped.checks
            going_on = (result.state, lengths), stepped.reached
            lengths = tf.where_v2(result.terminated | result.truncated, 0, lengths)
            after = (stepped.state, lengths), stepped.timestep
            info = [result.info[name] for name in sorted(spec.info)]
            failed = faults.first_failure(self._checks)
            scalars = scalar_entries(result.info)
            self._scalar_names = list(scalars)
            info += scalars.values()
            outcome = failed, result.reward, result.terminated, result.truncated, info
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
        failed, reward, terminated, truncated, *info = outputs[2 * size :]
        if failed < len(self._checks):
            raise self._checks[failed].error()
        info, self._scalars = info[: len(self.spec.info)], info[len(self.spec.info) :]
        reached = self._carry(outputs[:size])
        if self.before_restart and (terminated | truncated).any():
            self.before_restart()
        timestep = self._carry(outputs[size : 2 * size])
        return HostStep(reward.tolist(), terminated, truncated, reached, timestep, info)

    def last_info(self, index: int) -> Info:
        return {x: rows[index] for x, rows in zip(self._scalar_names, self._scalars, strict=True)}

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
