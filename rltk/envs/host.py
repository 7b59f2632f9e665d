"""Gymnasium environments, single or vectorised, as one kind of batch.

Batches are flat lists of arrays, in the order of `leaves(spec.timestep())` and
`leaves(spec.action())`, because walking nests would cost more than a simple environment's step.
"""

import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from rltk.envs.spaces import EnvSpec, map_space, mask_size, tensor_specs
from rltk.errors import UserError
from rltk.graph.nests import leaves, pack_leaves

Arrays = list[np.ndarray]


class HostStep(NamedTuple):
    """What one step of a batch gave.

    Attributes:
        reward: `[B]`.
        terminated: `[B]`.
        truncated: `[B]`.
        reached: The timestep that the actions led to, before any reset.
        timestep: The timestep to act on next.
        info: The `info` entries that the spec declares, in order of name.
        filler: Bool `[B]` of the environments that only reset in this step, or `None`.
    """

    reward: Sequence[float]
    terminated: Sequence[bool] | np.ndarray
    truncated: Sequence[bool] | np.ndarray
    reached: Arrays
    timestep: Arrays
    info: Arrays
    filler: np.ndarray | None = None


class HostEnvs(abc.ABC):
    """`num_envs` environments that restart their own episodes."""

    def __init__(self, spec: EnvSpec, num_envs: int) -> None:
        self.spec, self.num_envs = spec, num_envs
        self._plain = not isinstance(spec.observation_space, spaces.Dict | spaces.Tuple)
        self._layout = [
            (item.dtype.as_numpy_dtype, (num_envs, *item.shape)) for item in leaves(spec.timestep())
        ]
        self._all_allowed = np.ones(mask_size(spec.action_space), bool) if spec.masked else None

    @abc.abstractmethod
    def reset(self, seed: int) -> Arrays:
        """Starts every environment, the i-th with `seed + i`, and returns the timestep."""

    @abc.abstractmethod
    def step(self, actions: Arrays) -> HostStep:
        """Takes one step in every environment."""

    @abc.abstractmethod
    def render(self) -> np.ndarray | None:
        """The first environment's picture."""

    @abc.abstractmethod
    def close(self) -> None:
        """Closes the environments."""

    def _row(self, observation: Any, first: bool, info: dict[str, Any]) -> list[Any]:
        """One environment's timestep."""
        if self._plain:
            row = [observation, first]
        else:
            try:
                parts = map_space(
                    lambda _, x: np.array(x), self.spec.observation_space, observation
                )
            except (KeyError, IndexError, TypeError) as error:
                raise self._misfit(f"{type(error).__name__}: {error}") from error
            row = [*leaves(parts), first]
        mask = info.get("action_mask")
        if self.spec.masked:
            row.append(self._all_allowed if mask is None else _flat_mask(mask))
        elif mask is not None:
            raise UserError('info["action_mask"] appeared mid-run; return it from reset() too')
        return row

    def _batch(self, rows: Sequence[list[Any]]) -> Arrays:
        batch = []
        for column, (dtype, shape) in zip(zip(*rows, strict=True), self._layout, strict=True):
            try:
                batch.append(np.array(column, dtype))
            except (TypeError, ValueError) as error:
                raise self._misfit(str(error)) from error
            if batch[-1].shape != shape:
                raise self._misfit(f"expected shape {shape[1:]}, got {batch[-1].shape[1:]}")
        return batch

    def _declared(self, infos: Sequence[dict[str, Any]]) -> Arrays:
        return [
            np.array([info.get(name, np.zeros(item.shape)) for info in infos], item.dtype.name)
            for name, item in sorted(self.spec.info.items())
        ]

    def _misfit(self, detail: str) -> UserError:
        return UserError(
            f"an observation or action mask does not fit the environment's spaces: {detail}"
        )


class Copies(HostEnvs):
    """Separate environments, stepped in turn."""

    def __init__(self, envs: Sequence[gymnasium.Env], spec: EnvSpec) -> None:
        super().__init__(spec, len(envs))
        self._envs = envs
        self._action_of = _action_reader(spec.action_space)

    def reset(self, seed: int) -> Arrays:
        return self._batch([self._start(env, seed + i) for i, env in enumerate(self._envs)])

    def step(self, actions: Arrays) -> HostStep:
        results = [env.step(self._action_of(actions, i)) for i, env in enumerate(self._envs)]
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        rows = [self._row(x, False, info) for x, info in zip(observations, infos, strict=True)]
        # Batched before any reset, since an environment may reuse its observation's memory.
        reached = timestep = self._batch(rows)
        if any(terminated) or any(truncated):
            for index, env in enumerate(self._envs):
                if terminated[index] or truncated[index]:
                    rows[index] = self._start(env)
            timestep = self._batch(rows)
        info = self._declared(infos) if self.spec.info else []
        return HostStep(_rewards(rewards), terminated, truncated, reached, timestep, info)

    def render(self) -> Any:
        return self._envs[0].render()

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _start(self, env: gymnasium.Env, seed: int | None = None) -> list[Any]:
        observation, info = env.reset(seed=seed)
        return self._row(observation, True, info)


class Vectorised(HostEnvs):
    """A Gymnasium vector environment, in any autoreset mode."""

    def __init__(self, env: VectorEnv, spec: EnvSpec) -> None:
        super().__init__(spec, env.num_envs)
        self._env = env
        # Vector environments of one kind can share a metadata dict, so trust the instance first.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        self._ended = np.zeros(env.num_envs, bool)
        self._action_specs = tensor_specs(spec.action_space)

    def reset(self, seed: int) -> Arrays:
        self._ended = np.zeros(self.num_envs, bool)
        observations, infos = self._env.reset(seed=seed)
        return self._batch(self._rows(observations, ~self._ended, infos))

    def step(self, actions: Arrays) -> HostStep:
        action = pack_leaves(self._action_specs, actions)
        observations, reward, terminated, truncated, infos = self._env.step(action)
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        ended, filler = terminated | truncated, None
        step_infos = [_info_of(infos, index) for index in range(self.num_envs)]
        if self._mode == AutoresetMode.NEXT_STEP:
            filler, self._ended = self._ended, ended
            reached = timestep = self._batch(self._rows(observations, filler, infos))
            if self.spec.masked:
                # A finished environment ignores its next action, but the policy must find one.
                timestep = [*reached[:-1], reached[-1] | ended[:, None]]
        elif self._mode == AutoresetMode.SAME_STEP:
            rows = self._rows(observations, ended, infos)
            timestep = self._batch(rows)
            for index in np.flatnonzero(ended):
                step_infos[index] = step_infos[index].get("final_info", {})
                rows[index] = self._row(infos["final_obs"][index], False, step_infos[index])
            reached = self._batch(rows)
        else:
            rows = self._rows(observations, self._ended, infos)
            reached = timestep = self._batch(rows)
            if ended.any():
                observations, infos = self._env.reset(options={"reset_mask": ended})
                fresh = self._rows(observations, ended, infos)
                timestep = self._batch([(fresh if x else rows)[i] for i, x in enumerate(ended)])
        reward, info = _rewards(reward), self._declared(step_infos)
        return HostStep(reward, terminated, truncated, reached, timestep, info, filler)

    def render(self) -> Any:
        frames = self._env.render()
        return frames[0] if frames else None

    def close(self) -> None:
        self._env.close()

    def _rows(self, observations: Any, first: np.ndarray, infos: dict[str, Any]) -> list[list[Any]]:
        return [
            self._row(observation, first[index], _info_of(infos, index))
            for index, observation in enumerate(iterate(self._env.observation_space, observations))
        ]


def _info_of(infos: dict[str, Any], index: int) -> dict[str, Any]:
    """One environment's share of a vector `info`, where `_name` says who has `name`."""
    return {
        name: _info_of(value, index) if isinstance(value, dict) else value[index]
        for name, value in infos.items()
        if isinstance(value, dict | np.ndarray)
        and not name.startswith("_")
        and (f"_{name}" not in infos or infos[f"_{name}"][index])
    }


def _flat_mask(mask: Any) -> Any:
    # Gymnasium writes a MultiDiscrete mask as one array for each part.
    return np.concatenate(mask) if np.ndim(mask[0]) else np.array(mask)


def _rewards(rewards: Any) -> list[float]:
    try:
        return [x if type(x) is float else float(np.asarray(x).item()) for x in rewards]
    except (TypeError, ValueError) as error:
        raise UserError(f"each reward must be one number, got {rewards[0]!r}") from error


def _action_reader(space: spaces.Space) -> Callable[[Arrays, int], Any]:
    """A function from a batch of actions and a row to that environment's action."""
    if isinstance(space, spaces.Discrete):
        return lambda actions, row: int(actions[0][row])
    specs = tensor_specs(space)
    return lambda actions, row: map_space(
        lambda part, value: value.astype(part.dtype),
        space,
        pack_leaves(specs, [action[row] for action in actions]),
    )
