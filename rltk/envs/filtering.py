"""Keeping some parts of a Dict observation, for `--observation_keys`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import tensorflow.compat.v1 as tf
from gymnasium import spaces, wrappers

from rltk.envs.base import EnvStep, GraphEnv
from rltk.errors import UserError


def keep_keys(env: Any, keys: Sequence[str]) -> Any:
    """A Gymnasium environment, vector environment or `GraphEnv` that shows only `keys`."""
    is_vector = isinstance(env, gymnasium.vector.VectorEnv)
    space = env.single_observation_space if is_vector else env.observation_space
    if not isinstance(space, spaces.Dict):
        raise UserError(f"--observation_keys needs a Dict observation, not {space}")
    if unknown := [key for key in keys if key not in space.spaces]:
        known = ", ".join(map(str, space.spaces))
        raise UserError(f"--observation_keys: there is no {unknown[0]}, only {known}")
    if isinstance(env, GraphEnv):
        return _Filtered(env, keys)
    return (wrappers.vector if is_vector else wrappers).FilterObservation(env, list(keys))


class _Filtered(GraphEnv):
    def __init__(self, env: Any, keys: Sequence[str]) -> None:
        self._env, self._keys = env, keys
        self.observation_space = spaces.Dict(self._kept(env.observation_space))
        self.action_space, self.max_episode_steps = env.action_space, env.max_episode_steps
        self.info_specs, self.frames_per_second = env.info_specs, env.frames_per_second

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[Any, Any]:
        state, observation = self._env.reset(key, batch_size)
        return state, self._kept(observation)

    def step(self, state: Any, action: Any, key: tf.Tensor) -> EnvStep:
        result = self._env.step(state, action, key)
        return result._replace(observation=self._kept(result.observation))

    def action_mask(self, state: Any) -> tf.Tensor | None:
        return self._env.action_mask(state)

    def is_success(self, step: EnvStep) -> tf.Tensor:
        return self._env.is_success(step)

    def render(self, state: Any) -> Any:
        return self._env.render(state)

    def _kept(self, parts: Any) -> dict[str, Any]:
        return {key: parts[key] for key in self._keys}
