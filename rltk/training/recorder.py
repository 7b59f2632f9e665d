"""Gathering the host's steps into the blocks that learners observe."""

import collections

import numpy as np

from rltk.envs.host import Arrays

# How far one environment may run ahead of another before its next episode is left out.
_MAX_LEAD = 10_000


class Recorder:
    """Rows of `[B, ...]` arrays, one real transition for every environment in each.

    An environment that spends a step on resetting has no transition for that row. Each
    environment's transitions then queue, in order, until all have one.
    """

    def __init__(self, num_envs: int) -> None:
        self.rows: list[Arrays] = []
        self._queues: list[collections.deque[Arrays]] = [
            collections.deque() for _ in range(num_envs)
        ]
        self._skipping = np.zeros(num_envs, bool)

    def add(self, row: Arrays, filler: np.ndarray | None) -> None:
        """Takes one step's arrays; `filler` marks the environments that only reset."""
        if filler is None:
            self.rows.append(row)
            return
        for index, queue in enumerate(self._queues):
            if filler[index]:
                self._skipping[index] = len(queue) > _MAX_LEAD
            elif not self._skipping[index]:
                queue.append([part[index] for part in row])
        if all(self._queues):
            heads = [queue.popleft() for queue in self._queues]
            self.rows.append([np.array(parts) for parts in zip(*heads, strict=True)])

    def take(self, dtypes: list[type]) -> Arrays:
        """The rows so far as `[T, B, ...]` arrays, which the recorder then forgets."""
        columns, self.rows = zip(*self.rows, strict=True), []
        return list(map(np.array, columns, dtypes))
