"""Checking the host's steps a block at a time, and summing episodes."""

import itertools
from typing import NamedTuple

import numpy as np

from rltk.envs import faults
from rltk.envs.blocks import Stacker
from rltk.envs.reading import Arrays
from rltk.envs.spaces import EnvSpec
from rltk.graph import Transition
from rltk.graph.nests import leaves, pack_leaves
from rltk.graph.types import TensorLike

# NumPy's cost is mostly per call, so this many transitions wait for a review, if they are small.
_REVIEW_SIZE = 1024
_REVIEW_BYTES = 2**22


class EpisodeSums(NamedTuple):
    """The `length` and `total_reward` of episodes, as float64 numbers, arrays or tensors."""

    length: TensorLike
    total_reward: TensorLike

    def add(
        self, reward: TensorLike, done: TensorLike, steps: TensorLike = 1
    ) -> tuple["EpisodeSums", "EpisodeSums"]:
        """Adds `steps` that paid `reward`, and that ended the episodes where `done` is 1.

        Returns the sums of the finished episodes and of the open ones, each 0 in the other's place.
        """
        length, total, goes_on = self.length + steps, self.total_reward + reward, 1 - done
        finished = EpisodeSums(done * length, done * total)
        return finished, EpisodeSums(goes_on * length, goes_on * total)


class Monitor:
    """Reviews the rows that `play` gives it. Errors count from `step`, and end with `during`."""

    def __init__(self, spec: EnvSpec, num_envs: int, step: int = 0, during: str = "") -> None:
        self._spec, self._num_envs, self._step, self._during = spec, num_envs, step, during
        specs = spec.transition()._replace(info=())
        self._stack, self._rows = Stacker(specs), list[Transition]()
        size = sum(x.dtype.size * x.shape.num_elements() for x in leaves(specs))
        self._review_rows = min(_REVIEW_SIZE, _REVIEW_BYTES // size) // num_envs
        self._open = EpisodeSums(0.0, 0.0)
        self._count, self._finished = 0, np.zeros(2)
        self._blocks, self._block_rows = list[Arrays](), 0

    def add(self, row: Transition) -> None:
        self._rows.append(row)
        if len(self._rows) >= self._review_rows:
            self.review()

    def swap_rows(self, block: Arrays, specs: Transition) -> None:
        """Keeps the leaves of a block with these `specs` in place of the waiting rows, if the same.

        Rows are many small objects, and keeping them makes Python's garbage collector run.
        """
        if len(self._rows) == len(block[0]):
            self._rows, self._layout = [], specs
            self._blocks.append(block)
            self._block_rows += len(block[0])
            if self._block_rows >= self._review_rows:
                self.review()

    def review(self, timestep: Arrays | None = None, action: Arrays | None = None) -> None:
        """Raises `UserError` for the earliest fault in the waiting rows.

        The `timestep` and `action` of a step that is not complete are checked after them.
        """
        spec = self._spec
        blocks, rows = self._blocks, self._rows
        self._blocks, self._block_rows, self._rows = [], 0, []
        if blocks:
            self._check(pack_leaves(self._layout, map(np.concatenate, zip(*blocks, strict=True))))
        if rows:
            self._check(self._stack(rows))
        checks = []
        if timestep is not None:
            checks += faults.timestep_checks(spec, pack_leaves(spec.timestep(), timestep))
        if action is not None:
            checks += faults.action_checks(spec.action_space, pack_leaves(spec.action(), action))
        if failure := faults.earliest_failure(checks):
            self._raise(0, failure[1])

    def take_episodes(self) -> tuple[int, EpisodeSums]:
        """Reviews. Returns how many episodes have finished since the last call, and their sums."""
        self.review()
        count, sums = self._count, EpisodeSums(*self._finished.tolist())
        self._count, self._finished = 0, np.zeros(2)
        return count, sums

    def _check(self, block: Transition) -> None:
        if failure := faults.earliest_failure(faults.transition_checks(self._spec, block)):
            self._raise(*failure)
        self._count_episodes(block)
        self._step += block.reward.size

    def _raise(self, row: int, check: faults.Check) -> None:
        step = self._step + (row + 1) * self._num_envs
        raise check.error(f"(at step {step:,}{self._during})")

    def _count_episodes(self, block: Transition) -> None:
        ended, is_valid = block.terminated | block.truncated, ~block.next_timestep.first
        stops = np.flatnonzero(ended[:-1].any(axis=1)) + 1
        for start, stop in itertools.pairwise([0, *stops.tolist(), len(ended)]):
            reward, steps = block.reward[start:stop].sum(0, float), is_valid[start:stop].sum(0)
            finished, self._open = self._open.add(reward, ended[stop - 1], steps)
            self._finished += np.add.reduce(finished, axis=1)
        self._count += int(ended.sum())
