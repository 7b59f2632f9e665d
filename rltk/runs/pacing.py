"""Cutting a run into chunks short enough that Ctrl-C is noticed soon."""

import bisect
from collections.abc import Callable

_CHUNK_SECONDS = 0.5
_FIRST_SIZE, _GROWTH, _LARGEST_SIZE = 64, 4, 2**30


class Pacer:
    """Sizes each chunk by the speed of the last.

    Steps and updates are limited apart, since a fast warm-up says nothing about updates' cost.

    Args:
        updates_by: How many updates are due in all, by a step.
    """

    def __init__(self, updates_by: Callable[[int], int]) -> None:
        self._updates_by = updates_by
        self._steps = self._updates = _FIRST_SIZE

    def next_stop(self, step: int) -> int:
        """Where the chunk that starts at `step` should end."""
        earlier_stops = range(step + 1, step + self._steps)
        enough = self._updates_by(step) + self._updates
        return step + 1 + bisect.bisect_left(earlier_stops, enough, key=self._updates_by)

    def measure(self, start: int, end: int, seconds: float) -> None:
        """Takes note of how long the chunk between two steps took."""

        def resized(size: int, done: int) -> int:
            affordable = int(done * _CHUNK_SECONDS / seconds)
            return max(1, min(_GROWTH * size, affordable, _LARGEST_SIZE))

        self._steps = resized(self._steps, end - start)
        if updates := self._updates_by(end) - self._updates_by(start):
            self._updates = resized(self._updates, updates)
