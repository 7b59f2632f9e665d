"""Gymnasium environments as one kind of batch.

Batches are flat lists of arrays, in the order of `leaves(spec.timestep())` and
`leaves(spec.action())`, because walking nests would cost more than a simple environment's step.
"""

import abc
import copy
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from rltk.envs.failures import drawing, explained_method
from rltk.envs.reading import Arrays, Info, Reader, copy_info, read_reset, read_step
from rltk.envs.spaces import EnvSpec, map_space, tensor_specs
from rltk.errors import UserError
from rltk.graph.nests import leaves, pack_leaves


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
    _infos: Sequence[Info] = ()

    def __init__(self, spec: EnvSpec, num_envs: int) -> None:
        self.spec, self.num_envs = spec, num_envs
        self._reader = Reader(spec)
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

    def last_info(self, index: int) -> Info:
        """The `info` of one environment's last step, from before any reset."""
        return self._infos[index]

    def picture(self) -> np.ndarray:
        """`render`, with a `UserError` where that gives no picture."""
        with drawing():
            frame = self.render()
        if not isinstance(frame, np.ndarray):
            raise UserError("the environment does not draw rgb_array pictures")
        return 255 * frame if frame.dtype.kind == "f" and frame.max() <= 1 else frame

    def _timestep(
        self, observations: Sequence[Any], first: np.ndarray, infos: Sequence[Info]
    ) -> Arrays:
        if not self.spec.masked:
            for info in infos:
                if info.get("action_mask") is not None:
                    raise UserError(
                        'info["action_mask"] appeared mid-run; return it from reset() too'
                    )
        return self._reader.timestep(observations, first, infos)


class Copies(HostEnvs):
    """Separate environments, stepped in turn. Without `restarts`, the caller must reset them.

    Attributes:
        latest: The observations and the `info`s as the environments last gave them.
    """

    latest: tuple[Sequence[Any], Sequence[Info]]

    def __init__(self, envs: Sequence[gymnasium.Env], spec: EnvSpec, restarts: bool = True) -> None:
        super().__init__(spec, len(envs))
        self._envs, self._restarts = envs, restarts
        self._steps: list[Callable[[Any], Any]] = [env.step for env in envs]
        self._split = _action_splitter(spec.action_space)

    @explained_method
    def reset(self, seed: int) -> Arrays:
        starts, arrays = [], list[np.ndarray]()
        for index, env in enumerate(self._envs):
            observation, info = read_reset(env.reset(seed=seed + index))
            own = [x for x in leaves(observation) if isinstance(x, np.ndarray)]
            if index == 1 and any(np.may_share_memory(x, y) for x in own for y in arrays):
                # Copies that write to one buffer would all be shown the last one's observation.
                self._steps = [functools.partial(_with_copy, x.step) for x in self._envs]
            starts.append((copy.deepcopy(observation), info))
            arrays = own
        observations, infos = zip(*starts, strict=True)
        self.latest = observations, infos
        return self._timestep(observations, self._all, infos)

    @explained_method
    def step(self, actions: Arrays) -> HostStep:
        results = map(read_step, map(operator.call, self._steps, self._split(actions)))
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        # Batched before any reset, since an environment may reuse its observation's memory.
        reached = timestep = self._timestep(observations, self._none, infos)
        info = self._reader.declared(infos) if self.spec.info else []
        self._infos = infos
        if (True in terminated or True in truncated) and self._restarts:
            self._infos = list(map(copy_info, infos))
            if self.before_restart:
                self.before_restart()
            ended = np.logical_or(terminated, truncated)
            rows = zip(self._envs, ended, observations, infos, strict=True)
            starts = [_restart(env) if over else kept for env, over, *kept in rows]
            observations, infos = zip(*starts, strict=True)
            timestep = self._timestep(observations, ended, infos)
        self.latest = observations, infos
        return HostStep(rewards, terminated, truncated, reached, timestep, info)

    def render(self) -> Any:
        return self._envs[0].render()

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _with_copy(step: Callable[[Any], Any], action: Any) -> Any:
    observation, *rest = read_step(step(action))
    return copy.deepcopy(observation), *rest


def _restart(env: gymnasium.Env) -> Any:
    observation, info = read_reset(env.reset())
    return copy.deepcopy(observation), info


def _action_splitter(space: spaces.Space) -> Callable[[Arrays], Iterable[Any]]:
    """A function from a batch of actions to a copy of each environment's own."""
    if isinstance(space, spaces.Discrete):
        return lambda actions: actions[0].tolist()
    if isinstance(space, spaces.Box):
        return lambda actions: actions[0].astype(space.dtype)
    specs = tensor_specs(space)
    return lambda actions: [
        map_space(lambda part, value: value.astype(part.dtype), space, pack_leaves(specs, row))
        for row in zip(*actions, strict=True)
    ]
