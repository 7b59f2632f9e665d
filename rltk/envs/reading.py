"""Reading what a Gymnasium environment returns, into arrays that it cannot change afterwards.

Only what a conversion would hide is checked here, and only when a value is not already of the right
type. Everything else waits for `Monitor`, which checks many steps at once.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rltk.envs.faults import convert, wrong_shape
from rltk.envs.spaces import EnvSpec, map_space, mask_size, space_parts
from rltk.errors import UserError
from rltk.graph.nests import leaves

Arrays = list[np.ndarray]
Info = Mapping[str, Any]

_LARGEST = float(np.finfo(np.float32).max)


def read_reset(result: Any) -> tuple[Any, Info]:
    """The observation and `info` of a `reset`, which may have left out its `info`."""
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    if is_pair and (result[1] is None or isinstance(result[1], Mapping)):
        return result[0], result[1] or {}
    if result is None:
        raise UserError("reset() must return an observation and info, not None")
    return result, {}


def read_step(result: Any) -> tuple[Any, float, bool, bool, Info]:
    """The five values of one environment's `step`, with a plain reward and plain flags."""
    try:
        observation, reward, terminated, truncated, info = result
    except (TypeError, ValueError):
        raise UserError(
            "step() must return observation, reward, terminated, truncated and info"
        ) from None
    if type(reward) is not float or not -_LARGEST <= reward <= _LARGEST:
        reward = read_reward(reward)
    if type(terminated) is not bool:
        terminated = read_flag("terminated flag", terminated)
    if type(truncated) is not bool:
        truncated = read_flag("truncated flag", truncated)
    if type(info) is not dict:
        info = {} if info is None else info
        if not isinstance(info, Mapping):
            raise UserError(f"step() must return info as a dict, not {type(info).__name__}")
    return observation, reward, terminated, truncated, info


def copy_info(info: Info) -> Info:
    """A copy that survives a reset which reuses the dict or its arrays."""
    return {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in info.items()}


def read_reward(reward: Any) -> float:
    """A number, or an array that holds one."""
    try:
        number = float(reward if isinstance(reward, float | int) else np.asarray(reward).item())
    except (TypeError, ValueError, OverflowError):
        raise UserError(f"each reward must be one number, got {reward!r}") from None
    if abs(number) > _LARGEST:
        read_array("reward", [number], np.float32, ())
    return number


def read_flag(named: str, flag: Any) -> bool:
    """A truth value, 0 or 1, or an array that holds one. `None` is false."""
    if flag is None or isinstance(flag, bool | np.bool_):
        return bool(flag)
    if np.size(flag) != 1 or np.asarray(flag).dtype.kind not in "biuf":
        raise UserError(f"the {named} must be one truth value, got {flag!r}")
    return bool(read_array(named, np.ravel(flag), np.bool_, ())[0])


def read_array(
    named: str, rows: Any, dtype: Any, shape: tuple[int, ...], space: spaces.Space | None = None
) -> np.ndarray:
    """A new `[B, *shape]` array of `dtype`, from one value for each environment."""
    try:
        array = np.array(rows)
        if array.dtype.kind not in "biuf":
            if array.dtype.kind != "O" or any(item is None for item in array.flat):
                raise TypeError(f"it holds {array.flat[0]!r}")
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"the {named} must be an array of real numbers: {error}") from None
    if array.shape[1:] != shape:
        raise wrong_shape(named, shape, array.shape[1:])
    if array.dtype == dtype:
        return array
    converted, check = convert(named, array, dtype, space)
    if np.count_nonzero(check.bad):
        raise check.error()
    return converted


class Reader:
    """Batches the observations, masks and `info` of environments that have this `spec`."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self._is_nested = isinstance(spec.observation_space, spaces.Dict | spaces.Tuple)
        parts = zip(
            leaves(spec.timestep().observation), space_parts(spec.observation_space), strict=True
        )
        self._layout = [(x.dtype.as_numpy_dtype, tuple(x.shape), space) for x, space in parts]

    def timestep(
        self, observations: Sequence[Any], first: np.ndarray, infos: Sequence[Info]
    ) -> Arrays:
        """The leaves of a `TimeStep`, from one observation and `info` for each environment."""
        if self._is_nested:
            pairs = zip(self._columns(observations), self._layout, strict=True)
            batch = [*(read_array("observation", rows, *layout) for rows, layout in pairs), first]
        else:
            batch = [read_array("observation", observations, *self._layout[0]), first]
        if self._spec.masked:
            size = mask_size(self._spec.action_space)
            masks = [_flat_mask(info.get("action_mask"), size) for info in infos]
            batch.append(read_array("action mask entry", masks, np.bool_, (size,)))
        return batch

    def declared(self, infos: Sequence[Info], filler: np.ndarray | None = None) -> Arrays:
        """The entries of `info_specs`, in order of name. A `filler` step may lack them."""
        for index, info in enumerate(infos):
            if filler is None or not filler[index]:
                self._spec.require_info(info)
        return [
            np.array([info.get(name, np.zeros(item.shape)) for info in infos], item.dtype.name)
            for name, item in sorted(self._spec.info.items())
        ]

    def _columns(self, observations: Sequence[Any]) -> list[Any]:
        space = self._spec.observation_space
        try:
            # An iterator is a leaf, whereas `leaves` would look inside a tuple.
            columns = map_space(lambda _, *rows: iter(rows), space, *observations)
        except (KeyError, IndexError, TypeError) as error:
            raise UserError(
                f"the observation does not fit the environment's spaces: {error!r}"
            ) from error
        return [list(rows) for rows in leaves(columns)]


def _flat_mask(mask: Any, size: int) -> Any:
    if mask is None:
        return np.ones(size, bool)
    # Gymnasium writes a MultiDiscrete mask as one array for each part.
    is_parts = bool(np.iterable(mask)) and len(mask) and np.ndim(mask[0])
    return np.concatenate(mask) if is_parts else mask
