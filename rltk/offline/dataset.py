"""Logged transitions with their spaces, whatever file they came from."""

import dataclasses

import numpy as np
from gymnasium import spaces

from rltk.data.transitions import Columns, checked_columns, require_rows
from rltk.envs import EnvSpec
from rltk.envs.spaces import require_usable
from rltk.envs.transition_columns import as_transition, fitted_columns
from rltk.errors import warn
from rltk.graph import Transition

# Reading, checking and the session each hold the data for a time.
COPIES_IN_MEMORY = 3


class Dataset:
    """Checked transitions, in the order in which they were played.

    Args:
        columns: Arrays by name, as in a file of transitions.
        spec: Their spaces. It is masked if the columns have masks.

    Attributes:
        columns: Those that `spec` has, in its dtypes, with `first` set at every break.
        spec: As given, without `info`.

    Raises:
        UserError: Naming a column that is missing, not finite, or outside its space.
    """

    def __init__(self, columns: Columns, spec: EnvSpec) -> None:
        require_usable(spec)
        is_masked = spec.masked or "action_mask" in columns
        self.spec = dataclasses.replace(spec, masked=is_masked, info={})
        given = checked_columns({name: np.asarray(column) for name, column in columns.items()})
        self.columns = fitted_columns(given, self.spec)
        follows_end = np.append(True, (given["terminated"] | given["truncated"])[:-1])
        # Unlike `first`, this is not set where the log merely jumps.
        self._opens_episode = given.get("first", follows_end)
        if is_masked and isinstance(spec.action_space, spaces.Discrete):
            action = self.columns["action"]
            allowed = self.columns["action_mask"][
                np.arange(len(self)), action - spec.action_space.start
            ]
            require_rows("action", action, allowed, "an action that its action_mask allows")

    def fitted_to(self, spec: EnvSpec) -> "Dataset":
        """The same rows in the spaces of an environment."""
        return for_environment(self.columns | {"first": self._opens_episode}, spec)

    def __len__(self) -> int:
        return len(self.columns["reward"])

    def transitions(self) -> Transition:
        """The columns as one `Transition` of `[N, ...]` arrays."""
        return as_transition(self.columns, self.spec)

    def episode_returns(self) -> np.ndarray:
        """The return of each episode whose rows are all there, in order."""
        starts = np.flatnonzero(self.columns["first"])
        ended = self.columns["terminated"] | self.columns["truncated"]
        totals = np.add.reduceat(self.columns["reward"], starts, dtype=np.float64)
        return totals[self._opens_episode[starts] & ended[np.append(starts[1:], len(self)) - 1]]

    def split(self, held_out: float) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the rows to learn from, and of about the share `held_out` of the others.

        Neighbouring rows are alike, so whole episodes are held out, or long pieces of them. The
        choice depends on the data alone.
        """
        wanted, rows = int(held_out * len(self)), np.arange(len(self))
        if not wanted:
            return rows, rows[:0]
        since_start = rows - np.maximum.accumulate(np.where(self.columns["first"], rows, 0))
        pieces = np.cumsum(since_start % max(wanted // 4, 1) == 0) - 1
        # Unlike NumPy's newer generators, this one keeps its stream in every version.
        order = np.random.RandomState(0).permutation(pieces[-1] + 1)
        count = np.searchsorted(np.cumsum(np.bincount(pieces)[order]), wanted, "right")
        is_held = np.isin(pieces, order[:count])
        return rows[~is_held], rows[is_held]


def for_environment(columns: Columns, spec: EnvSpec) -> Dataset:
    """A dataset whose policy can play in the environment with this `spec`."""
    if "action_mask" in columns and not spec.masked:
        warn("the data's action masks are not used, because the environment gives none")
        columns = {name: x for name, x in columns.items() if not name.endswith("action_mask")}
    return Dataset(columns, spec)
