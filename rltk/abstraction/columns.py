"""What abstraction needs of a file's columns, beyond the format itself."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from rltk.data.transitions import Columns, action_column, flat_column, observed_names, require_rows
from rltk.errors import UserError

_MAX_CATEGORIES = 10_000
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def is_category(column: np.ndarray) -> bool:
    """Whether each row is one whole number, which networks then see as one-hot."""
    return column.ndim == 1 and column.dtype.kind != "f"


def has_pixels(column: np.ndarray) -> bool:
    """Whether it holds brightness from 0 to 255."""
    return column.dtype == np.uint8 and column.max() > 1


def column_space(name: str, *parts: Columns) -> spaces.Space:
    """The space of a part of the observation, judged by its values in all `parts`."""
    seen = [part[prefix + name] for part in parts for prefix in ("", "next_")]
    shape, dtype = seen[0].shape[1:], seen[0].dtype
    if is_category(seen[0]):
        low, high = int(min(map(np.min, seen))), int(max(map(np.max, seen)))
        if high - low >= _MAX_CATEGORIES or max(-low, high) >= 2**31:
            raise UserError(
                f"column {name} has whole numbers from {low:,} to {high:,}, too many to be "
                "categories; save it as floats"
            )
        return spaces.Discrete(high - low + 1, start=low)
    if dtype in (np.uint8, bool):
        return spaces.Box(0, 255 if any(map(has_pixels, seen)) else 1, shape, dtype.type)
    return spaces.Box(-np.inf, np.inf, shape)


def checked_columns(columns: Columns, actions: range | None, tasks: Sequence[str]) -> Columns:
    """`columns` in the shapes and dtypes that `Dataset` promises, or a `UserError` naming one."""
    # An environment's `info` may supply the labels and goals.
    columns = {name.removeprefix("info_"): column for name, column in columns.items()} | {
        name: column for name, column in columns.items() if not name.startswith("info_")
    }
    for name in ("q_values", *(f"reward_{task}" for task in tasks)):
        if name not in columns:
            raise UserError(f"column {name} is missing; there are {', '.join(columns)}")
    shape = columns["q_values"].shape
    if len(shape) not in (2, 3) or not all(shape[1:]):
        raise UserError(f"column q_values must have shape [N, A] or [N, M, A], not {list(shape)}")
    actions = actions or range(shape[-1])
    expected = [len(tasks) or (shape[1] if len(shape) == 3 else 1), len(actions)]
    columns["action"] = action_column(columns["action"], actions) - actions.start
    for name, column in columns.items():
        if name in ("q_values", "next_q_values"):
            column = column[:, None] if column.ndim == 2 else column
            if list(column.shape[1:]) != expected:
                raise UserError(
                    f"each row of column {name} must have {expected[0]} x {expected[1]} values "
                    f"(tasks x actions), not {list(columns[name].shape[1:])}"
                )
            columns[name] = _floats(name, column)
        elif name in ("label", "next_label"):
            column = flat_column(name, column)
            require_rows(name, column, column == np.round(column), "a whole number")
            columns[name] = column.astype(np.int64)
        elif name == "held_out":
            require_rows(name, column, (column == 0) | (column == 1), "0 or 1")
            columns[name] = flat_column(name, column).astype(bool)
        elif name in ("action_mask", "next_action_mask") and column.shape[1:] != (len(actions),):
            raise UserError(
                f"column {name} must have shape [N, {len(actions)}], not {list(column.shape)}"
            )
        elif f"{name}_".startswith("reward_") and (
            column.size == len(column) or name.removeprefix("reward_") in tasks
        ):
            columns[name] = _floats(name, flat_column(name, column))
    for name in observed_names(columns):
        columns[name], columns[f"next_{name}"] = _state_pair(name, columns)
    columns.pop("task_done", None)
    if tasks:
        columns["task_done"] = np.stack([columns[f"reward_{task}"] > 0 for task in tasks], 1)
    return columns


def _floats(name: str, column: np.ndarray) -> np.ndarray:
    if column.itemsize > 4:
        require_rows(name, column, abs(column) <= _LARGEST_FLOAT32, "a value that float32 can hold")
    return column.astype(np.float32, copy=False)


def _state_pair(name: str, columns: Columns) -> list[np.ndarray]:
    """A part of the state and of the next state, in one dtype that TensorFlow handles well."""
    pair = {key: columns[key] for key in (name, f"next_{name}")}
    if not columns[name].size:
        raise UserError(f"column {name} has no values in a row")
    if all(map(is_category, pair.values())):
        column_space(name, columns)
        return [column.astype(np.int32) for column in pair.values()]
    if np.result_type(*pair.values()) in (np.uint8, bool):
        return [
            column.astype(np.result_type(*pair.values()), copy=False) for column in pair.values()
        ]
    return [_floats(key, column) for key, column in pair.items()]
