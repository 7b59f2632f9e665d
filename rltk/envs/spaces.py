"""Gymnasium spaces as tensors."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.data.space_records import space_as_record, space_from_record
from rltk.errors import UserError
from rltk.graph import TimeStep, Transition
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
# Gymnasium often writes "unbounded" as the largest float32.
_UNBOUNDED = 1e30


@dataclasses.dataclass(frozen=True)
class EnvSpec:
    """What an agent needs to know of an environment.

    Attributes:
        observation_space: The space of one environment's observations.
        action_space: The space of one environment's actions.
        masked: Whether each timestep has an action mask.
        info: `tf.TensorSpec`s, by name, of the `info` entries that transitions carry.
        goal_rules: Gives its `GoalRules`, or raises `UserError` that names what it lacks.
    """

    observation_space: spaces.Space
    action_space: spaces.Space
    masked: bool = False
    info: dict[str, tf.TensorSpec] = dataclasses.field(default_factory=dict)
    goal_rules: Callable[[], Any] | None = dataclasses.field(
        default=None, compare=False, repr=False
    )

    def __getstate__(self) -> dict[str, Any]:
        """The rules stay in their process."""
        return vars(self) | {"goal_rules": None}

    def timestep(self) -> TimeStep:
        """The `tf.TensorSpec`s of one timestep, without a batch axis."""
        mask = tf.TensorSpec([mask_size(self.action_space)], tf.bool) if self.masked else None
        return TimeStep(tensor_specs(self.observation_space), tf.TensorSpec([], tf.bool), mask)

    def action(self) -> Nest:
        """The `tf.TensorSpec`s of one action."""
        return tensor_specs(self.action_space)

    def require_info(self, info: Mapping[str, Any]) -> None:
        """Raises `UserError` unless a step's `info` has every declared entry."""
        if missing := self.info.keys() - info.keys():
            raise UserError(f"info_specs declares {min(missing)}, but a step's info lacks it")

    def transition(self, extras: Nest = ()) -> Transition:
        """The `tf.TensorSpec`s of one transition, given those of the policy's `extras`."""
        timestep, flag = self.timestep(), tf.TensorSpec([], tf.bool)
        reward = tf.TensorSpec([], tf.float32)
        return Transition(timestep, self.action(), reward, flag, flag, timestep, extras, self.info)


def spec_as_record(spec: EnvSpec) -> dict[str, Any]:
    """The spaces of `spec` and whether it is masked, as a JSON value."""
    pair = spec.observation_space, spec.action_space
    return {"spaces": list(map(space_as_record, pair)), "masked": spec.masked}


def spec_from_record(record: Mapping[str, Any]) -> EnvSpec:
    """The inverse of `spec_as_record`."""
    observation_space, action_space = map(space_from_record, record["spaces"])
    return EnvSpec(observation_space, action_space, record["masked"])


def map_space(function: Callable[..., Any], space: spaces.Space, *values: Any) -> Nest:
    """Calls `function(array_space, *entries)` through Dict and Tuple spaces. Refuses others."""
    if isinstance(space, spaces.Dict):
        return {key: map_space(function, space[key], *(v[key] for v in values)) for key in space}
    if isinstance(space, spaces.Tuple):
        return tuple(
            map_space(function, part, *(value[index] for value in values))
            for index, part in enumerate(space)
        )
    if not isinstance(space, _ARRAY_SPACES):
        raise UserError(
            f"{type(space).__name__} spaces are not supported; use Box, Discrete, MultiDiscrete "
            "or MultiBinary, alone or in a Dict or Tuple"
        )
    return function(space, *values)


def space_parts(space: spaces.Space) -> list[Any]:
    """The array spaces in `space`, in the order of `leaves`."""
    # Each is boxed, since `leaves` would look inside a space that has a length.
    return [next(box) for box in leaves(map_space(lambda part: iter([part]), space))]


def require_usable(spec: EnvSpec) -> None:
    """Raises `UserError` for spaces that no tensor can stand for."""
    for name, space in [("observation", spec.observation_space), ("action", spec.action_space)]:
        if name == "observation" and isinstance(space, spaces.Dict):
            _require_usable_keys(space)
        parts = space_parts(space)
        if not parts or not all(math.prod(part.shape) for part in parts):
            raise UserError(f"the {name} space is empty, or has an empty part: {space}")
        for part in parts:
            if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
                start = np.asarray(part.start, float)
                stop = start + (part.n if isinstance(part, spaces.Discrete) else part.nvec)
                if start.min() < -(2**31) or np.max(stop) > 2**31:
                    raise UserError(f"the {name} space {part} has values that int32 cannot hold")


def _require_usable_keys(space: spaces.Dict) -> None:
    errors = {}
    for key, part in space.spaces.items():
        try:
            space_parts(part)
        except UserError as error:
            errors[key] = error
    if errors and (usable := [str(key) for key in space.spaces if key not in errors]):
        key, cause = next(iter(errors.items()))
        raise UserError(
            f"the observation's {key}: {cause}. To leave it out, give "
            f"--observation_keys={','.join(usable)}"
        )


def tensor_specs(space: spaces.Space) -> Nest:
    """The `tf.TensorSpec`s of `space`: int32 for discrete parts, float32 for any float Box."""

    def spec(part: Any) -> tf.TensorSpec:
        if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
            return tf.TensorSpec(part.shape, tf.int32)
        return tf.TensorSpec(part.shape, tf.float32 if part.dtype.kind == "f" else part.dtype)

    return map_space(spec, space)


def placeholders(specs: Nest, *leading: int | None) -> Nest:
    """A placeholder for each `tf.TensorSpec` in `specs`, with `leading` axes in front."""
    return map_leaves(
        lambda spec: tf.placeholder(spec.dtype, [*leading, *spec.shape.as_list()]), specs
    )


def row_specs(nest: Nest) -> Nest:
    """The `tf.TensorSpec`s of one row of each `[B, ...]` tensor."""
    return map_leaves(lambda value: tf.TensorSpec(value.shape[1:], value.dtype), nest)


def discrete_actions(spec: EnvSpec) -> range:
    """The actions of a Discrete action space. Any other is a `UserError`."""
    space = spec.action_space
    if not isinstance(space, spaces.Discrete):
        raise UserError(f"this method needs a Discrete action space, not {space}")
    return range(int(space.start), int(space.start + space.n))


def mask_size(action_space: spaces.Space) -> int:
    """The length of an action mask; for MultiDiscrete, each part's mask in turn."""
    if isinstance(action_space, spaces.Discrete):
        return int(action_space.n)
    if isinstance(action_space, spaces.MultiDiscrete):
        return int(action_space.nvec.sum())
    raise UserError(f"action_mask needs discrete actions, not {action_space}")


def encode_observation(space: spaces.Space, observation: Nest, scale: bool = False) -> Nest:
    """The float32 nest that networks take, from a batch of observations.

    Discrete parts become one-hot, and uint8 parts from 0 to 255 go to [0, 1]. With `scale`, every
    other Box entry that has both bounds goes to [-1, 1].
    """

    def encode(part: Any, value: tf.Tensor) -> tf.Tensor:
        if isinstance(part, spaces.Discrete):
            return tf.one_hot(_from_zero(value, part.start, part.n), int(part.n))
        if isinstance(part, spaces.MultiDiscrete):
            indices = _from_zero(value, part.start, part.nvec)
            columns = tf.unstack(tf.reshape(indices, [-1, part.nvec.size]), axis=1)
            sizes = part.nvec.ravel().tolist()
            return tf.concat(list(map(tf.one_hot, columns, sizes)), axis=1)
        value = tf.cast(value, tf.float32)
        if not isinstance(part, spaces.Box) or part.dtype == bool:
            return value
        if part.dtype == np.uint8 and (part.high == 255).all():
            return value * (1 / 255)
        _, centre, radius = bounded_entries(part)
        return (value - centre) * (1 / radius) if scale else value

    return map_space(encode, space, observation)


def _from_zero(value: tf.Tensor, start: Any, count: Any) -> tf.Tensor:
    """Indices for `one_hot`. The zeros that pad a history may lie below `start`."""
    indices = tf.subtract(value, start.tolist())
    # ONNX would count a negative index from the end, but any runtime gives zeros past the end.
    return tf.where_v2(indices >= 0, indices, count.tolist()) if np.any(start > 0) else indices


def bounded_entries(box: spaces.Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which entries of `box` span a finite range, with its centre and radius; else 0 and 1."""
    low, high = box.low.astype(np.float64), box.high.astype(np.float64)
    bounded = (low > -_UNBOUNDED) & (high < _UNBOUNDED) & (high > low)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    return bounded, ((high + low) / 2).astype(np.float32), ((high - low) / 2).astype(np.float32)
