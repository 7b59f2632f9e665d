"""Copies of an environment in processes of their own, through Gymnasium's `AsyncVectorEnv`."""

import types
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from rltk.envs.failures import explained
from rltk.envs.reading import Reader
from rltk.envs.spaces import EnvSpec, map_space, tensor_specs
from rltk.envs.vector import Member, Vectorised
from rltk.errors import UserError
from rltk.graph.nests import pack_leaves
from rltk.signals import children_ignore_ctrl_c

MAX_PROCESSES = 256


class Parallel(Vectorised):
    """Gives what `Copies` of the environments from `make` would."""

    def __init__(self, make: Callable[[], gymnasium.Env], spec: EnvSpec, num_envs: int) -> None:
        if num_envs > MAX_PROCESSES:
            raise UserError(
                f"--vectorize=async starts a process for each environment, and at most "
                f"{MAX_PROCESSES}; lower --num_envs={num_envs}"
            )
        makers: list[Any] = [lambda: _Worker(make(), spec)] * num_envs
        with explained("cannot start the environments' processes"), children_ignore_ctrl_c():
            super().__init__(AsyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP), spec)

    def _own_info(self, info: dict[str, Any]) -> Any:
        return info["boxed"].info


class _Worker(Member):
    """Checks observations before Gymnasium casts them, and hides `info` from its batching.

    Gymnasium gives each entry the dtype of the first member's, which turns 0.5 into 0 beside a 0.
    """

    def __init__(self, env: gymnasium.Env, spec: EnvSpec) -> None:
        super().__init__(env)
        self._reader = Reader(EnvSpec(spec.observation_space, spec.action_space))

    def reset(self, **options: Any) -> Any:
        observation, info = super().reset(**options)
        return self._checked(observation), {"boxed": types.SimpleNamespace(info=info)}

    def step(self, action: Any) -> Any:
        # As in one process, a Discrete action is a plain int.
        is_index = isinstance(self.action_space, gymnasium.spaces.Discrete)
        observation, *outcome, info = super().step(int(action) if is_index else action)
        return self._checked(observation), *outcome, {"boxed": types.SimpleNamespace(info=info)}

    def _checked(self, observation: Any) -> Any:
        *parts, _ = self._reader.timestep([observation], np.ones(1, bool), [])
        arrays = pack_leaves(tensor_specs(self.observation_space), [part[0] for part in parts])
        return map_space(lambda part, x: np.asarray(x, part.dtype), self.observation_space, arrays)
