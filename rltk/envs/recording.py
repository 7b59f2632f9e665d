"""Acting in environments on the host, and gathering the steps into blocks.

A row is the `Transition` of one step, with each nest as the flat list of its `[B, ...]` leaves,
as a session takes and gives them. A block is an ordinary `Transition` of `[T, B, ...]` arrays.
"""

import collections
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rltk.envs.blocks import PLAIN_FIELDS, Stacker
from rltk.envs.host import HostEnvs
from rltk.envs.monitor import Monitor
from rltk.envs.reading import Arrays
from rltk.graph import Transition

# How far one environment may run ahead of another before its next episode is left out.
_MAX_LEAD = 10_000

Act = Callable[[Arrays], tuple[Arrays, Arrays]]
"""From the leaves of a timestep to those of the action and of the policy's extras."""


def play(
    envs: HostEnvs, timestep: Any, act: Act, monitor: Monitor
) -> Iterator[tuple[Transition, np.ndarray | None]]:
    """Acts from `timestep` on, without end. Yields each step's row and its `HostStep.filler`.

    `monitor` sees every row. Have it `review` them before trusting a result.
    """
    while True:
        action: Any = None
        try:
            action, extras = act(timestep)
            step: Any = envs.step(action)
        except Exception:
            # A bad value that has not been reviewed yet is the likelier cause.
            monitor.review(timestep, action)
            raise
        reward, terminated, truncated, reached, following, info, filler = step
        row = Transition(timestep, action, reward, terminated, truncated, reached, extras, info)
        monitor.add(row)
        timestep = following
        yield row, filler


class Recorder:
    """Keeps `rows` with these `specs`, one real transition for every environment in each.

    An environment that spends a step on resetting has no transition for that row. Each
    environment's transitions then queue, in order, until all have one.
    """

    def __init__(self, specs: Transition, num_envs: int) -> None:
        self.rows: list[Transition] = []
        self._stack = Stacker(specs)
        self._queues = [collections.deque[Transition]() for _ in range(num_envs)]
        self._skipping = np.zeros(num_envs, bool)

    def add(self, row: Transition, filler: np.ndarray | None = None) -> None:
        """Takes one step's row; `filler` marks the environments that only reset."""
        if filler is None:
            self.rows.append(row)
            return
        for index, queue in enumerate(self._queues):
            if filler[index]:
                self._skipping[index] = len(queue) > _MAX_LEAD
            elif not self._skipping[index]:
                queue.append(_map_row(operator.itemgetter(index), row))
        if all(self._queues):
            heads = [queue.popleft() for queue in self._queues]
            self.rows.append(_map_row(lambda *parts: np.array(parts), *heads))

    def take(self) -> Transition:
        """The rows so far as a block. The recorder then forgets them."""
        rows, self.rows = self.rows, []
        return self._stack(rows)

    def take_leaves(self) -> Arrays:
        """The leaves of what `take` gives."""
        rows, self.rows = self.rows, []
        return self._stack.leaves(rows)


def _map_row(function: Callable[..., Any], *rows: Transition) -> Transition:
    """`function` of each leaf of `rows`."""
    fields = zip(Transition._fields, zip(*rows, strict=True), strict=True)
    return Transition._make(
        function(*values) if name in PLAIN_FIELDS else list(map(function, *values))
        for name, values in fields
    )
