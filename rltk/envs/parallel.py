"""Copies of an environment in processes of their own, through Gymnasium's `AsyncVectorEnv`."""

import traceback
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from gymnasium.vector.utils import iterate

from rltk.envs.failures import explain_env_error, explained
from rltk.envs.reading import Reader
from rltk.envs.spaces import EnvSpec, map_space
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

    def _unbatch(self, observations: Any, infos: Any) -> tuple[list[Any], list[Any]]:
        rows = list(iterate(self._env.observation_space, observations))
        return rows, [box.open() for box in infos["boxed"]]

    def _final_info(self, infos: Any, index: int) -> Any:
        return infos["final_info"]["boxed"][index].open()


class _Box:
    """Hides `info` from Gymnasium's batching, which would turn 0.5 into 0 beside a 0.

    An error travels as text, since not every exception can be rebuilt in another process.
    """

    def __init__(self, info: Any = None, error: Exception | None = None) -> None:
        self.info, self.failure = info, None
        if error:
            plain = isinstance(error, UserError)
            message = error if plain else explain_env_error("the environment failed", error)
            self.failure = str(message), "".join(traceback.format_exception(error))

    def open(self) -> Any:
        """The `info`, or else the error."""
        if self.failure:
            message, trace = self.failure
            raise UserError(message) from RuntimeError(f"in the environment's process:\n{trace}")
        return self.info


class _Worker(Member):
    """One copy, in its process. It checks observations before Gymnasium casts them."""

    def __init__(self, env: gymnasium.Env, spec: EnvSpec) -> None:
        super().__init__(env)
        self._reader = Reader(EnvSpec(spec.observation_space, spec.action_space))
        self._specs = spec.timestep().observation

    def reset(self, **options: Any) -> Any:
        if options.get("seed") is not None:
            # Forked processes would otherwise all draw the same numbers from NumPy's own generator.
            np.random.seed(options["seed"] % 2**32)
        try:
            observation, info = super().reset(**options)
            return self._checked(observation), {"boxed": _Box(info)}
        except Exception as error:
            return self.observation_space.sample(), {"boxed": _Box(error=error)}

    def step(self, action: Any) -> Any:
        # As in one process, a Discrete action is a plain int.
        is_index = isinstance(self.action_space, gymnasium.spaces.Discrete)
        try:
            observation, *outcome, info = super().step(int(action) if is_index else action)
            return self._checked(observation), *outcome, {"boxed": _Box(info)}
        except Exception as error:
            return self.observation_space.sample(), 0.0, False, False, {"boxed": _Box(error=error)}

    def _checked(self, observation: Any) -> Any:
        space = self.observation_space
        is_array = type(observation) is np.ndarray
        if is_array and (observation.dtype, observation.shape) == (space.dtype, space.shape):
            return observation
        *parts, _ = self._reader.timestep([observation], np.ones(1, bool), [])
        arrays = pack_leaves(self._specs, [part[0] for part in parts])
        return map_space(lambda part, x: np.asarray(x, part.dtype), space, arrays)
