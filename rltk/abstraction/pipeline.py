"""From the columns of a file of transitions to the rows that a model learns from.

Rows are split first. All that is fitted or copied afterwards comes from the training part alone,
and every per-row value is a column, so nothing can lose its alignment.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.abstraction.columns import checked_columns, column_space, has_pixels, is_category
from rltk.abstraction.scaling import Resize, Standardize, fit_resize, fit_standardize
from rltk.abstraction.settings import PipelineSettings
from rltk.data.transitions import Columns, observed_names
from rltk.envs import encode_observation
from rltk.errors import UserError
from rltk.graph.nests import name_leaves
from rltk.graph.types import Nest
from rltk.memory import require_memory

_Scalings = dict[str, list[Resize | Standardize]]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Prepared transitions. `action` counts from 0, and `q_values` are `[N, M, A]`.

    Attributes:
        train: The columns of the training rows, with any oversampled copies last.
        validation: Those of the held-out rows.
        originals: How many training rows are not such copies.
        raw_shapes: The shape of each part of an observation as it was logged, by column name.
        space: The space of those parts once they are prepared.
        scalings: For each part, the steps that prepared it.
    """

    train: Columns
    validation: Columns
    originals: int
    raw_shapes: dict[str, tuple[int, ...]]
    space: spaces.Dict
    scalings: _Scalings

    def original_rows(self) -> Columns:
        """The training rows without oversampled copies, which would distort means and counts."""
        return {name: column[: self.originals] for name, column in self.train.items()}

    def inputs(self, batch: dict[str, tf.Tensor], prefix: str = "") -> Nest:
        """What an encoder takes, from prepared columns. The prefix `next_` gives the next state."""
        return encode_observation(self.space, {name: batch[prefix + name] for name in self.space})

    def live_inputs(self, observation: Nest) -> Nest:
        """The same from a batch of the environment's own observations."""
        parts = {}
        for name, part in name_leaves("observation", observation).items():
            part = tf.reshape(part, [-1, *self.raw_shapes[name]])
            for scale in self.scalings[name]:
                part = scale(tf.cast(part, tf.float32))
            parts[name] = tf.cast(part, self.train[name].dtype)
        return self.inputs(parts)

    def unstandardized(self, name: str, states: np.ndarray) -> np.ndarray:
        """Prepared `states` of the column `name` in their logged units, for looking at."""
        last = self.scalings[name][-1] if self.scalings[name] else None
        return states * last.deviation + last.mean if isinstance(last, Standardize) else states


def prepare_transitions(
    columns: Columns,
    settings: PipelineSettings,
    *,
    actions: range | None = None,
    tasks: Sequence[str] = (),
    gamma: float = 0.9,
    seed: int = 0,
) -> Dataset:
    """Checks, splits and prepares `columns`, as `rltk.data.read_transitions` gives them.

    Args:
        columns: They must include `q_values`, and are left unchanged.
        settings: What to do to them.
        actions: The actions that exist; by default one for each Q-value, from 0.
        tasks: With several tasks, their names. Each needs a column `reward_<task>`, and the rows
            gain `task_done`, `[N, M]`.
        gamma: For `settings.discount_q`.
        seed: Of the split and the oversampling.
    """
    columns = {name: column[: settings.limit_rows or None] for name, column in columns.items()}
    columns = checked_columns(columns, actions, tasks)
    _require_room(columns, settings)
    for name in columns.keys() & {"q_values", "next_q_values"}:
        values = columns[name] * (gamma if settings.discount_q else 1) / settings.q_divisor
        columns[name] = values - values.max(2, keepdims=True) if settings.advantages else values
    raw_shapes = {name: columns[name].shape[1:] for name in observed_names(columns)}
    pixel_names = {name for name in raw_shapes if has_pixels(columns[name])}
    scalings: _Scalings = {name: [] for name in raw_shapes}
    if settings.image_size:
        _resize(columns, settings.image_size, scalings)

    random = np.random.default_rng(seed)
    train, validation = _split(columns, settings.validation_fraction, random)
    if settings.goal_rows:
        labels = [columns[name] for name in columns.keys() & {"label", "next_label"}]
        new_label = int(np.max(labels, initial=-1)) + 1
        train = _with_goal_rows(train, new_label, 0 if settings.advantages else 1)
    originals = len(train["action"])
    if settings.oversample:
        train = _oversampled(train, random)

    for name, steps in scalings.items():
        if settings.standardize and not is_category(train[name]):
            steps.append(fit_standardize(train[name], train[f"next_{name}"]))
        elif steps and name in pixel_names:
            steps.append(Standardize(np.zeros((), np.float32), np.array(255, np.float32)))
        else:
            continue
        for part in (train, validation):
            for column in (name, f"next_{name}"):
                part[column] = steps[-1](part[column].astype(np.float32, copy=False))
    parts = {name: column_space(name, train, validation) for name in raw_shapes}
    return Dataset(train, validation, originals, raw_shapes, spaces.Dict(parts), scalings)


def _require_room(columns: Columns, settings: PipelineSettings) -> None:
    values = 0
    for name in observed_names(columns):
        is_resized = settings.image_size and columns[name].ndim > 2
        size = settings.image_size**2 if is_resized else columns[name][0].size
        is_float = is_resized or settings.standardize
        values += size * (4 if is_float else columns[name].itemsize)
    # Two states in a row, and a copy or two of them on the way.
    size = 2 * values * len(columns["action"]) * (4 if settings.oversample else 2)
    require_memory("preparing the rows", size, "lower --limit_rows or --image_size")


def _resize(columns: Columns, size: int, scalings: _Scalings) -> None:
    images = [name for name in scalings if columns[name].ndim > 2]
    for name in images or scalings:
        if resize := fit_resize(name, columns[name].shape[1:], size):
            scalings[name].append(resize)
            for column in (name, f"next_{name}"):
                columns[column] = resize.all_of(columns[column])


def _rows(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _split(columns: Columns, fraction: float, random: np.random.Generator) -> list[Columns]:
    order = random.permutation(len(columns["action"]))
    is_given = "held_out" in columns
    held = np.arange(len(order)) < int(len(order) * fraction)
    held = columns["held_out"][order] if is_given else held
    if held.all() or not held.any():
        cause = "column held_out" if is_given else f"--validation_fraction={fraction}"
        raise UserError(
            f"column action has {len(order):,} rows, and {cause} holds out {held.sum():,}; "
            "training and validation each need at least one"
        )
    return [_rows(columns, order[~held]), _rows(columns, order[held])]


def _with_goal_rows(columns: Columns, new_label: int, q_value: int) -> Columns:
    """The row that reached a goal no longer ends. A new one stays at the goal, and does."""
    reached = columns["terminated"] & (columns["reward"] > 0)
    columns = columns | {"terminated": columns["terminated"] & ~reached}
    if "next_label" in columns:
        columns["next_label"] = np.where(reached, new_label, columns["next_label"])
    added = _rows(columns, reached)
    constants = {"action": 0, "terminated": 1, "task_done": 0}
    constants |= dict.fromkeys(("q_values", "next_q_values"), q_value)
    constants |= {name: 0 for name in added if f"{name}_".startswith("reward_")}
    for name, column in added.items():
        added[name] = added.get(f"next_{name}", column)
        if name in constants or name == "label":
            added[name] = np.full_like(column, constants.get(name, new_label))
    return {name: np.concatenate([column, added[name]]) for name, column in columns.items()}


def _oversampled(columns: Columns, random: np.random.Generator) -> Columns:
    paid = columns["task_done"].sum(1) > 0 if "task_done" in columns else columns["reward"] > 0
    smaller, larger = sorted([np.flatnonzero(paid), np.flatnonzero(~paid)], key=len)
    if not len(smaller):
        raise UserError(
            f"--oversample needs both kinds of row, but in column reward "
            f"{'all' if paid.all() else 'none'} of the training rows are above 0"
        )
    copies = random.choice(smaller, len(larger) - len(smaller))
    return _rows(columns, np.concatenate([np.arange(len(paid)), copies]))
