"""Resetting and stepping a `GraphEnv`, as every driver and planner does it."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.base import EnvStep, GraphEnv
from rltk.envs.faults import Check, convert, wrong_shape
from rltk.envs.spaces import EnvSpec, map_space, mask_size, tensor_specs
from rltk.errors import UserError
from rltk.graph import TimeStep, where_rows
from rltk.graph.nests import leaves
from rltk.graph.types import Nest, TensorLike


class Stepped(NamedTuple):
    """What `step_graph_env` gives.

    Attributes:
        result: The environment's own step, with both flags as bool `[B]` and the time limit
            applied. Its `info` is a dict, whose declared entries have their declared dtypes.
        reached: The timestep that the actions led to, before any reset.
        state: The state to go on from.
        timestep: The timestep to act on next.
        checks: For rltk's drivers: where converting a value to its space's dtype changed it.
    """

    result: Any
    reached: TimeStep
    state: Nest
    timestep: TimeStep
    checks: list[Check]


def reset_graph_env(env: GraphEnv, key: TensorLike, batch_size: int) -> tuple[Nest, TimeStep]:
    """The state and the first timestep of `batch_size` new episodes."""
    state, observation = env.reset(key, batch_size)
    return state, read_timestep(env, state, observation, first=True)[0]


def step_graph_env(
    env: GraphEnv,
    state: Nest,
    action: Nest,
    key: TensorLike,
    *,
    out_of_time: TensorLike = None,
    reset_key: TensorLike = None,
) -> Stepped:
    """Takes one step in a batch of environments. Timesteps have the dtypes of their spaces.

    Args:
        env: The environment.
        state: From `reset_graph_env`, or from the last step.
        action: `[B, ...]`.
        key: For the step.
        out_of_time: Bool `[B]`: the episodes that a time limit truncates at this step.
        reset_key: If given, episodes that end are replaced by new ones drawn with this key.
    """
    result, rows = env.step(state, action, key), _batch_size(action)
    reached, checks = read_timestep(env, result.state, result.observation, first=False)
    reward = _per_row("reward", result.reward, rows)
    _convert("reward", reward, tf.float32, checks)
    terminated, truncated = (
        _convert(named, _per_row(named, False if flag is None else flag, rows), tf.bool, checks)
        for named, flag in [
            ("terminated flag", result.terminated),
            ("truncated flag", result.truncated),
        ]
    )
    if out_of_time is not None:
        truncated |= out_of_time
    info = dict(result.info or {})
    EnvSpec(env.observation_space, env.action_space, info=dict(env.info_specs)).require_info(info)
    info |= {name: tf.cast(info[name], spec.dtype) for name, spec in env.info_specs.items()}
    result = EnvStep(result.state, result.observation, reward, terminated, truncated, info)
    if reset_key is None:
        return Stepped(result, reached, result.state, reached, checks)
    new_state, observation = env.reset(reset_key, rows)
    start, start_checks = read_timestep(env, new_state, observation, first=True)
    state, timestep = where_rows(
        terminated | truncated, (new_state, start), (result.state, reached)
    )
    return Stepped(result, reached, state, timestep, checks + start_checks)


def read_timestep(
    env: GraphEnv, state: Nest, observation: Nest, first: bool
) -> tuple[TimeStep, list[Check]]:
    """What a policy sees of `state`, and the checks of any conversions that this took."""
    checks: list[Check] = []

    def read(space: Any, values: TensorLike) -> tf.Tensor:
        values = _shaped("observation", values, space.shape)
        return _convert("observation", values, tensor_specs(space).dtype, checks, space)

    try:
        observation = map_space(read, env.observation_space, observation)
    except (KeyError, IndexError, TypeError) as error:
        raise UserError(
            f"the observation does not fit the environment's spaces: {error!r}"
        ) from error
    if (mask := env.action_mask(state)) is not None:
        mask = _shaped("action mask", mask, (mask_size(env.action_space),))
        mask = _convert("action mask entry", mask, tf.bool, checks)
    return TimeStep(observation, tf.fill([_batch_size(observation)], first), mask), checks


def _batch_size(nest: Nest) -> Any:
    values = tf.convert_to_tensor(leaves(nest)[0])
    return tf.dimension_value(values.shape[0]) or tf.shape(values)[0]


def _shaped(named: str, values: TensorLike, shape: tuple[int, ...]) -> tf.Tensor:
    values = tf.convert_to_tensor(values)
    if not values.shape.is_compatible_with([None, *shape]):
        raise wrong_shape(named, shape, values.shape.as_list()[1:])
    return values


def _per_row(named: str, values: TensorLike, rows: Any) -> tf.Tensor:
    """`[B]`, from that, from `[B, 1]` or from one value for all."""
    values = tf.convert_to_tensor(values)
    if values.shape.rank == 0:
        return tf.fill([rows], values)
    if values.shape.rank is not None and any(size != 1 for size in values.shape.as_list()[1:]):
        kind = "number" if named == "reward" else "truth value"
        raise UserError(f"each {named} must be one {kind}, got shape {values.shape[1:]}")
    return values if values.shape.rank == 1 else tf.reshape(values, [rows])


def _convert(
    named: str,
    values: tf.Tensor,
    dtype: tf.DType,
    checks: list[Check],
    space: spaces.Space | None = None,
) -> tf.Tensor:
    if values.dtype == dtype:
        return values
    converted, check = convert(named, values, np.dtype(dtype.as_numpy_dtype), space)
    checks.append(check)
    return converted
