"""Logged transitions with their spaces, whatever file they came from."""

import dataclasses

import numpy as np

from rltk.data.transitions import Columns, checked_columns
from rltk.envs import EnvSpec
from rltk.envs.spaces import require_usable
from rltk.envs.transition_columns import as_transition, fitted_columns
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
        self.spec = dataclasses.replace(
            spec, masked=spec.masked or "action_mask" in columns, info={}
        )
        arrays = {name: np.asarray(column) for name, column in columns.items()}
        self.columns = fitted_columns(checked_columns(arrays), self.spec)

    def __len__(self) -> int:
        return len(self.columns["reward"])

    def transitions(self) -> Transition:
        """The columns as one `Transition` of `[N, ...]` arrays."""
        return as_transition(self.columns, self.spec)

    def episode_returns(self) -> np.ndarray:
        """The return of each stretch of consecutive rows that reaches the end of an episode."""
        starts = np.flatnonzero(self.columns["first"])
        ended = self.columns["terminated"] | self.columns["truncated"]
        totals = np.add.reduceat(self.columns["reward"], starts, dtype=np.float64)
        return totals[ended[np.append(starts[1:], len(self)) - 1]]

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
