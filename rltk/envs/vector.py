"""A Gymnasium vector environment as `HostEnvs`."""

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from rltk.envs.failures import explained_method
from rltk.envs.host import HostEnvs, HostStep
from rltk.envs.reading import Arrays, Info, copy_info, read_flag, read_reset, read_reward, read_step
from rltk.envs.spaces import EnvSpec, map_space
from rltk.errors import UserError
from rltk.graph.nests import pack_leaves


class WorkerDied(UserError):
    """A process of an `AsyncVectorEnv` has ended."""


def autoreset_mode(env: VectorEnv) -> AutoresetMode:
    """When `env` restarts a finished episode."""
    # Vector environments of one kind can share a metadata dict, so trust the instance first.
    declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))


def read_members(env: VectorEnv) -> None:
    """Reads the members of a `SyncVectorEnv` like single environments, before it batches them."""
    if isinstance(inner := env.unwrapped, SyncVectorEnv):
        inner.envs = [x if isinstance(x, Member) else Member(x) for x in inner.envs]


class Vectorised(HostEnvs):
    """A Gymnasium vector environment, in any autoreset mode."""

    def __init__(self, env: VectorEnv, spec: EnvSpec) -> None:
        super().__init__(spec, env.num_envs)
        self._env, self._mode, inner = env, autoreset_mode(env), env.unwrapped
        # Without shared memory, Gymnasium's workers make a reset that was due even after another.
        self._resets_stay_due = isinstance(inner, AsyncVectorEnv) and not inner.shared_memory
        is_bare = type(env) in (SyncVectorEnv, AsyncVectorEnv)
        if self._mode == AutoresetMode.NEXT_STEP and is_bare and not self._resets_stay_due:
            # These can be reset at once, so that no environment falls a step behind the others.
            self._mode = AutoresetMode.DISABLED
        read_members(env)
        self._ended = self._none
        self._action_specs, self._is_in_call = spec.action(), False
        self._has_one_part = isinstance(self._action_specs, tf.TensorSpec)

    @explained_method
    def reset(self, seed: int) -> Arrays:
        if not self._resets_stay_due:
            self._ended = self._none
        observations, infos = self._unbatch(*read_reset(self._call(self._env.reset, seed=seed)))
        return self._timestep(observations, self._all, infos)

    @explained_method
    def step(self, actions: Arrays) -> HostStep:
        # A copy, since an environment may change its action in place.
        action = map_space(
            lambda part, values: np.array(values, part.dtype),
            self.spec.action_space,
            actions[0] if self._has_one_part else pack_leaves(self._action_specs, actions),
        )
        batch, rewards, terminated, truncated, vector_info = self._call(self._env.step, action)
        observations, infos = self._unbatch(batch, vector_info)
        rewards = [read_reward(reward) for reward in self._each("reward", rewards)]
        terminated = self._flags("terminated flag", terminated)
        truncated = self._flags("truncated flag", truncated)
        ended, filler = terminated | truncated, None
        if self._mode == AutoresetMode.NEXT_STEP:
            filler, self._ended = self._ended, ended
            if (filler & ended).any():
                raise UserError(
                    "a vector environment ended an episode in the step that should only reset it; "
                    'declare its metadata["autoreset_mode"]'
                )
            reached = timestep = self._timestep(observations, filler, infos)
            if self.spec.masked:
                # A finished environment ignores its next action, but the policy must find one.
                timestep = [*reached[:-1], reached[-1] | ended[:, None]]
        elif self._mode == AutoresetMode.SAME_STEP:
            timestep = self._timestep(observations, ended, infos)
            for index in np.flatnonzero(ended).tolist():
                observations[index] = vector_info["final_obs"][index]
                infos[index] = self._final_info(vector_info, index)
            reached = self._timestep(observations, self._none, infos)
        else:
            reached = timestep = self._timestep(observations, self._none, infos)
        info, self._infos = self._reader.declared(infos, filler), infos
        if self._mode == AutoresetMode.DISABLED and ended.any():
            starts = self._call(self._env.reset, options={"reset_mask": ended.copy()})
            observations, fresh = self._unbatch(*starts)
            merged = [(fresh if over else infos)[index] for index, over in enumerate(ended)]
            timestep = self._timestep(observations, ended, merged)
        return HostStep(rewards, terminated, truncated, reached, timestep, info, filler)

    def render(self) -> Any:
        frames = self._env.render()
        return frames[0] if frames else None

    def last_info(self, index: int) -> Info:
        # Gymnasium casts each entry to the dtype of the first member's.
        member = self._env.envs[index] if type(self._env) is SyncVectorEnv else None
        return member.step_info if isinstance(member, Member) else super().last_info(index)

    def close(self) -> None:
        inner = self._env.unwrapped
        if isinstance(inner, AsyncVectorEnv) and self._is_in_call:
            # Gymnasium would wait for answers that may never come.
            for process in inner.processes:
                process.kill()
                process.join()
            inner.closed = True
        with contextlib.suppress(OSError, EOFError):
            self._env.close()

    def _call(self, method: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self._is_in_call = True
        try:
            result = method(*args, **options)
        except (EOFError, ConnectionError) as error:
            if not isinstance(self._env.unwrapped, AsyncVectorEnv):
                raise
            raise WorkerDied(f"an environment's process has died: {error!r}") from error
        self._is_in_call = False
        return result

    def _each(self, named: str, values: Any) -> Any:
        if np.shape(values)[:1] != (self.num_envs,):
            raise UserError(f"a vector environment must give a {named} for each of its members")
        return values.tolist() if isinstance(values, np.ndarray) else values

    def _flags(self, named: str, values: Any) -> np.ndarray:
        if values is None:
            return self._none
        if isinstance(values, np.ndarray) and (values.dtype, values.ndim) == (bool, 1):
            return np.array(self._each(named, values))
        return np.array([read_flag(named, flag) for flag in self._each(named, values)])

    def _unbatch(self, observations: Any, infos: Any) -> tuple[list[Any], list[Any]]:
        if not isinstance(infos, dict):
            raise UserError("a vector environment must give its info as one dict")
        rows = list(iterate(self._env.observation_space, observations))
        return rows, [_info_of(infos, index) for index in range(self.num_envs)]

    def _final_info(self, infos: Any, index: int) -> Any:
        return _info_of(infos, index).get("final_info", {})


class Member(gymnasium.Wrapper):
    """Reads one member of a `SyncVectorEnv` as `Copies` would."""

    def reset(self, **options: Any) -> Any:
        return read_reset(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = read_step(self.env.step(action))
        if terminated or truncated:
            # Gymnasium keeps these across the reset, which may reuse their memory.
            observation = copy.deepcopy(observation)
            info = copy_info(info)
        self.step_info = info
        return observation, reward, terminated, truncated, info


def _info_of(infos: dict[str, Any], index: int) -> dict[str, Any]:
    """One environment's share of a vector `info`, where `_name` says who has `name`."""
    return {
        name: _info_of(value, index) if isinstance(value, dict) else value[index]
        for name, value in infos.items()
        if isinstance(value, dict | np.ndarray)
        and not name.startswith("_")
        and (f"_{name}" not in infos or infos[f"_{name}"][index])
    }
