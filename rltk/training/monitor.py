"""Checking the host's transitions, and counting their episodes."""

from types import SimpleNamespace

import numpy as np
from gymnasium import spaces

from rltk.envs.host import Arrays
from rltk.envs.spaces import map_space
from rltk.errors import UserError, not_finite
from rltk.graph import Transition
from rltk.graph.nests import leaves
from rltk.training.job import Totals

# NumPy's cost is mostly per call, so blocks are reviewed this many transitions at a time.
_REVIEW_SIZE = 1024


class Monitor:
    """Watches flat `[T, B, ...]` blocks, in which `columns` gives the place of each field."""

    def __init__(self, columns: Transition, space: spaces.Space, num_envs: int, step: int) -> None:
        self._columns = columns
        indices = leaves((columns.timestep[0], columns.next_timestep[0]))
        # Each part is boxed, since `leaves` would otherwise look inside an array-like space.
        parts = leaves(map_space(lambda part: SimpleNamespace(space=part), space))
        self._observations = [(i, x.space) for i, x in zip(indices, 2 * parts, strict=True)]
        self._blocks: list[Arrays] = []
        self._reviewed = self._step = step
        # The return and length of each open episode; the count and sums of the finished ones.
        self._open = np.zeros((2, num_envs))
        self._episodes, self._finished = 0, np.zeros(2)

    def add(self, block: Arrays) -> None:
        self._blocks.append(block)
        self._step += block[self._columns.reward].size
        if self._step - self._reviewed >= _REVIEW_SIZE:
            self.review()

    def review(self) -> None:
        """Raises `NotFiniteError` if a waiting block holds NaN, and counts the episodes."""
        if not self._blocks:
            return
        for column, space in self._observations:
            self._check_observations(self._joined(column), space)
        rewards = self._joined(self._columns.reward)
        if not np.isfinite(rewards).all():
            raise not_finite("a reward", self._reviewed, self._step)
        ended = self._joined(self._columns.terminated) | self._joined(self._columns.truncated)
        gains, counted = np.stack([rewards, np.ones_like(rewards)], axis=1, dtype=float), 0
        for row in np.flatnonzero(ended.any(axis=1)).tolist():
            self._open += gains[counted : row + 1].sum(axis=0)
            self._episodes += int(ended[row].sum())
            self._finished += self._open[:, ended[row]].sum(axis=1)
            self._open[:, ended[row]], counted = 0, row + 1
        self._open += gains[counted:].sum(axis=0)
        self._blocks, self._reviewed = [], self._step

    def take_totals(self) -> Totals:
        """The episodes that finished since the last call."""
        self.review()
        (returns, lengths), count = self._finished.tolist(), self._episodes
        self._episodes, self._finished = 0, np.zeros(2)
        return {"episode_return": (returns, count), "episode_length": (lengths, count)}

    def _check_observations(self, values: np.ndarray, space: spaces.Space) -> None:
        if not np.isfinite(values).all():
            raise not_finite("an observation", self._reviewed, self._step)
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
            outside = values[(values < space.start) | (values >= space.start + sizes)]
            if outside.size:
                raise UserError(f"the observation {outside[0]} lies outside its space, {space}")

    def _joined(self, column: int) -> np.ndarray:
        return np.concatenate([block[column] for block in self._blocks])
