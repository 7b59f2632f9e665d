"""Gymnasium environments, single or vectorised, as one kind of batch.

Batches are flat lists of arrays, in the order of `leaves(spec.timestep())` and
`leaves(spec.action())`, because walking nests would cost more than a simple environment's step.
"""

import abc
import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from rltk.envs.failures import explain_env_error
from rltk.envs.spaces import EnvSpec, map_space, mask_size, tensor_specs
from rltk.errors import UserError
from rltk.graph.nests import leaves, pack_leaves

Arrays = list[np.ndarray]
Infos = Sequence[dict[str, Any]]


def _explained(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Reports what an environment raises in `method` as one plain message."""

    @functools.wraps(method)
    def call(envs: Any, argument: Any) -> Any:
        try:
            return method(envs, argument)
        except UserError:
            raise
        except Exception as error:
            raise explain_env_error("the environment failed", error) from error

    return call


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

    before_restart: Callable[[], object] | None = None
    """Called, where that is possible, while a finished episode can still be drawn."""

    def __init__(self, spec: EnvSpec, num_envs: int) -> None:
        self.spec, self.num_envs = spec, num_envs
        self._plain = not isinstance(spec.observation_space, spaces.Dict | spaces.Tuple)
        self._layout = [
            (item.dtype.as_numpy_dtype, (num_envs, *item.shape))
            for item in leaves(spec.timestep().observation)
        ]
        self._none, self._all = np.zeros(num_envs, bool), np.ones(num_envs, bool)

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

    def _timestep(self, observations: Sequence[Any], first: np.ndarray, infos: Infos) -> Arrays:
        """Batches one observation and one `info` from each environment."""
        try:
            if self._plain:
                batch = [self._column(observations, *self._layout[0]), first]
            else:
                space = self.spec.observation_space
                columns = leaves(map_space(lambda _, *x: np.array(x), space, *observations))
                pairs = zip(columns, self._layout, strict=True)
                batch = [*(self._column(column, *layout) for column, layout in pairs), first]
            if self.spec.masked:
                size = mask_size(self.spec.action_space)
                masks = [_flat_mask(info.get("action_mask"), size) for info in infos]
                batch.append(self._column(masks, bool, (self.num_envs, size)))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise UserError(
                f"an observation or action mask does not fit the environment's spaces: {error!r}"
            ) from error
        if not self.spec.masked and infos[0].get("action_mask") is not None:
            raise UserError('info["action_mask"] appeared mid-run; return it from reset() too')
        return batch

    @staticmethod
    def _column(rows: Any, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
        column: np.ndarray = np.array(rows, dtype)
        if column.shape != shape:
            raise ValueError(f"expected shape {shape[1:]}, got {column.shape[1:]}")
        return column

    def _declared(self, infos: Infos, filler: np.ndarray | None = None) -> Arrays:
        for index, info in enumerate(infos):
            if filler is None or not filler[index]:
                self.spec.require_info(info)
        return [
            np.array([info.get(name, np.zeros(item.shape)) for info in infos], item.dtype.name)
            for name, item in sorted(self.spec.info.items())
        ]


class Copies(HostEnvs):
    """Separate environments, stepped in turn."""

    def __init__(self, envs: Sequence[gymnasium.Env], spec: EnvSpec) -> None:
        super().__init__(spec, len(envs))
        self._envs = envs
        self._steps = [env.step for env in envs]
        self._split = _action_splitter(spec.action_space)

    @_explained
    def reset(self, seed: int) -> Arrays:
        starts = [env.reset(seed=seed + index) for index, env in enumerate(self._envs)]
        observations, infos = zip(*starts, strict=True)
        return self._timestep(observations, self._all, infos)

    @_explained
    def step(self, actions: Arrays) -> HostStep:
        results = map(operator.call, self._steps, self._split(actions))
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        # Batched before any reset, since an environment may reuse its observation's memory.
        reached = timestep = self._timestep(observations, self._none, infos)
        info = self._declared(infos) if self.spec.info else []
        if any(terminated) or any(truncated):
            if self.before_restart:
                self.before_restart()
            ended = np.logical_or(terminated, truncated)
            rows = zip(self._envs, ended, observations, infos, strict=True)
            starts = [env.reset() if over else kept for env, over, *kept in rows]
            observations, infos = zip(*starts, strict=True)
            timestep = self._timestep(observations, ended, infos)
        return HostStep(_rewards(rewards), terminated, truncated, reached, timestep, info)

    def render(self) -> Any:
        return self._envs[0].render()

    def close(self) -> None:
        for env in self._envs:
            env.close()


class Vectorised(HostEnvs):
    """A Gymnasium vector environment, in any autoreset mode."""

    def __init__(self, env: VectorEnv, spec: EnvSpec) -> None:
        super().__init__(spec, env.num_envs)
        self._env = env
        # Vector environments of one kind can share a metadata dict, so trust the instance first.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        if self._mode == AutoresetMode.NEXT_STEP and type(env) in (SyncVectorEnv, AsyncVectorEnv):
            # These can be reset at once, so that no environment falls a step behind the others.
            self._mode = AutoresetMode.DISABLED
        self._ended = self._none
        self._action_specs = tensor_specs(spec.action_space)

    @_explained
    def reset(self, seed: int) -> Arrays:
        self._ended = self._none
        observations, infos = self._unbatch(*self._env.reset(seed=seed))
        return self._timestep(observations, self._all, infos)

    @_explained
    def step(self, actions: Arrays) -> HostStep:
        action = pack_leaves(self._action_specs, actions)
        batch, reward, terminated, truncated, vector_info = self._env.step(action)
        observations, infos = self._unbatch(batch, vector_info)
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        ended, filler = terminated | truncated, None
        if self._mode == AutoresetMode.NEXT_STEP:
            filler, self._ended = self._ended, ended
            reached = timestep = self._timestep(observations, filler, infos)
            if self.spec.masked:
                # A finished environment ignores its next action, but the policy must find one.
                timestep = [*reached[:-1], reached[-1] | ended[:, None]]
        elif self._mode == AutoresetMode.SAME_STEP:
            timestep = self._timestep(observations, ended, infos)
            for index in np.flatnonzero(ended):
                observations[index] = vector_info["final_obs"][index]
                infos[index] = infos[index].get("final_info", {})
            reached = self._timestep(observations, self._none, infos)
        else:
            reached = timestep = self._timestep(observations, self._none, infos)
            if ended.any():
                observations, fresh = self._unbatch(*self._env.reset(options={"reset_mask": ended}))
                merged = [(fresh if over else infos)[index] for index, over in enumerate(ended)]
                timestep = self._timestep(observations, ended, merged)
        info = self._declared(infos, filler)
        return HostStep(_rewards(reward), terminated, truncated, reached, timestep, info, filler)

    def render(self) -> Any:
        frames = self._env.render()
        return frames[0] if frames else None

    def close(self) -> None:
        # Its worker processes may be gone already.
        with contextlib.suppress(OSError, EOFError):
            self._env.close()

    def _unbatch(self, observations: Any, infos: dict[str, Any]) -> tuple[list[Any], list[Any]]:
        rows = list(iterate(self._env.observation_space, observations))
        return rows, [_info_of(infos, index) for index in range(self.num_envs)]


def _info_of(infos: dict[str, Any], index: int) -> dict[str, Any]:
    """One environment's share of a vector `info`, where `_name` says who has `name`."""
    return {
        name: _info_of(value, index) if isinstance(value, dict) else value[index]
        for name, value in infos.items()
        if isinstance(value, dict | np.ndarray)
        and not name.startswith("_")
        and (f"_{name}" not in infos or infos[f"_{name}"][index])
    }


def _flat_mask(mask: Any, size: int) -> Any:
    if mask is None:
        return np.ones(size, bool)
    # Gymnasium writes a MultiDiscrete mask as one array for each part.
    return np.concatenate(mask) if np.ndim(mask[0]) else mask


def _rewards(rewards: Any) -> list[float]:
    try:
        return [x if type(x) is float else float(np.asarray(x).item()) for x in rewards]
    except (TypeError, ValueError) as error:
        raise UserError(f"each reward must be one number, got {rewards[0]!r}") from error


def _action_splitter(space: spaces.Space) -> Callable[[Arrays], Iterable[Any]]:
    """A function from a batch of actions to each environment's own."""
    if isinstance(space, spaces.Discrete):
        return lambda actions: actions[0].tolist()
    if isinstance(space, spaces.Box):
        return lambda actions: actions[0].astype(space.dtype)
    specs = tensor_specs(space)
    return lambda actions: [
        map_space(lambda part, value: value.astype(part.dtype), space, pack_leaves(specs, row))
        for row in zip(*actions, strict=True)
    ]
