"""An in-graph environment behind Gymnasium's interface."""

from typing import Any

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf

from rltk.envs import GraphEnv, placeholders
from rltk.envs.spaces import map_space, tensor_specs
from rltk.graph.nests import leaves, map_leaves
from rltk.training.sessions import NestCallable, open_session


class GymnasiumAdapter(gymnasium.Env):
    """One copy of a `GraphEnv`, run in a session of its own. It applies no time limit."""

    def __init__(self, env: GraphEnv) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        with tf.Graph().as_default():
            key = tf.placeholder(tf.int32, [2])
            start, observation = env.reset(key, 1)
            state = map_leaves(lambda x: tf.placeholder(x.dtype, x.shape), start)
            action = placeholders(tensor_specs(env.action_space), 1)
            result = env.step(state, action, key)
            truncated = tf.zeros([1], tf.bool) if result.truncated is None else result.truncated
            info = (result.info or {}) | {"action_mask": env.action_mask(result.state)}
            outputs = result.observation, result.reward, result.terminated, truncated, info
            self._session = open_session()
            start_info = {"action_mask": env.action_mask(start)}
            self._reset = NestCallable(self._session, (start, (observation, start_info)), key)
            self._step = NestCallable(self._session, (result.state, outputs), (state, action, key))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._state, outputs = self._reset(self._key())
        return _unbatched(outputs)

    def step(self, action: Any) -> Any:
        action = map_space(lambda _, value: np.asarray(value)[None], self.action_space, action)
        self._state, outputs = self._step((self._state, action, self._key()))
        return _unbatched(outputs)

    def close(self) -> None:
        self._session.close()

    def _key(self) -> np.ndarray:
        return self.np_random.integers(2**31, size=2, dtype=np.int32)


def _unbatched(outputs: tuple[Any, ...]) -> tuple[Any, ...]:
    *values, info = map_leaves(lambda value: value[0], outputs)
    return *values, {name: value for name, value in info.items() if leaves(value)}
