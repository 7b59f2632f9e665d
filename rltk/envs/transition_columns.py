"""Between the columns of a file of transitions and an environment's spaces."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.data.transitions import Columns, require_rows
from rltk.envs.faults import convert, observation_checks
from rltk.envs.spaces import EnvSpec, map_space
from rltk.errors import UserError
from rltk.graph import Transition
from rltk.graph.nests import map_leaves, name_leaves


def column_names(transition: Transition) -> dict[str, Any]:
    """The leaves of `transition` under their names in a file. `extras` are not kept."""
    now, then = transition.timestep, transition.next_timestep
    parts = {
        "observation": now.observation,
        "first": now.first,
        "action_mask": now.action_mask,
        "action": transition.action,
        "reward": transition.reward,
        "terminated": transition.terminated,
        "truncated": transition.truncated,
        "next_observation": then.observation,
        "next_action_mask": then.action_mask,
        "info": transition.info,
    }
    named = (name_leaves(name, part) for name, part in parts.items())
    return {name: leaf for part in named for name, leaf in part.items()}


def as_transition(columns: Columns, spec: EnvSpec) -> Transition:
    """The inverse of `column_names`, for `fitted_columns`."""
    # One spec may stand in several places, so each place gets an object of its own.
    places = map_leaves(lambda _: object(), spec.transition())
    arrays = {place: columns[name] for name, place in column_names(places).items()}
    return map_leaves(arrays.get, places)


def fitted_columns(found: Columns, spec: EnvSpec) -> Columns:
    """The checked columns that `spec` has, in its dtypes, with `first` set at every break."""
    specs, found = (
        column_names(spec.transition()),
        {"first": np.zeros_like(found["terminated"])} | found,
    )
    if missing := [name for name in specs if name not in found]:
        raise UserError(f"column {missing[0]} is missing; it has {', '.join(found)}")
    seen = map_space(lambda part: part, spec.observation_space)
    observed, reached = name_leaves("observation", seen), name_leaves("next_observation", seen)
    parts = observed | reached | name_leaves("action", map_space(lambda x: x, spec.action_space))
    columns = {
        name: _fitted(name, found[name], item, parts.get(name)) for name, item in specs.items()
    }
    continues = ~(columns["terminated"] | columns["truncated"])[:-1]
    for now, then in zip(observed, reached, strict=True):
        same = columns[now][1:] == columns[then][:-1]
        continues &= same.all(axis=tuple(range(1, same.ndim)))
    columns["first"] = columns["first"] | np.concatenate([[True], ~continues])
    return columns


def require_row_shape(name: str, column: np.ndarray, spec: tf.TensorSpec) -> None:
    """Raises `UserError` unless each row has the shape of `spec`, apart from axes of size 1."""
    shape, own = spec.shape.as_list(), list(column.shape[1:])
    if [size for size in own if size != 1] != [size for size in shape if size != 1]:
        raise UserError(f"each row of column {name} has shape {own}, not {shape}")


def _fitted(name: str, column: np.ndarray, spec: tf.TensorSpec, space: Any) -> np.ndarray:
    require_row_shape(name, column, spec)
    column = column.reshape(len(column), *spec.shape.as_list())
    fitted, conversion = convert(name, np.ascontiguousarray(column), spec.dtype.as_numpy_dtype)
    is_kept = np.isfinite(fitted) & ~conversion.bad
    require_rows(name, column, is_kept, f"a value that {spec.dtype.name} can hold")
    if space is not None and not isinstance(space, spaces.Box):
        [check] = observation_checks(space, fitted)
        require_rows(name, column, ~check.bad, f"a value in {space}")
    # Environments often stray outside the bounds that they declare for observations.
    elif isinstance(space, spaces.Box) and name.startswith("action"):
        low, high = (bound.astype(fitted.dtype) for bound in (space.low, space.high))
        require_rows(name, column, (fitted >= low) & (fitted <= high), f"a value in {space}")
    return fitted
