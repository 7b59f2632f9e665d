"""The pitch, and all that follows from its shape as lookup tables.

A cell is `y * width + x`. Players are the learner, its team-mates, then the opponents.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

# (dx, dy) of right, up, left, down and stand.
MOVES = np.array([(1, 0), (0, -1), (-1, 0), (0, 1), (0, 0)])
ANY_MOVE = 2 ** len(MOVES) - 1
# Width, height and goal rows, by team size.
SHAPES = {1: (9, 6, range(2, 4)), 2: (13, 10, range(3, 7))}


class SoccerState(NamedTuple):
    """`B` games of `P` players; every part is int32.

    Attributes:
        cells: `[B, P]`, each `y * width + x`, for the learner, its team-mates, then the opponents.
        carrier: `[B]`, the player with the ball.
        defensive: `[B, P - 1]`, 1 where a scripted player's hidden mode is defensive.
        clock: `[B]`, the steps taken.
    """

    cells: Any
    carrier: Any
    defensive: Any
    clock: Any


class Pitch:
    """The pitch for teams of `team_size`. Team 0 is the learner's, and attacks to the right.

    Attributes:
        x: The column of each of the `C` cells.
        y: The row of each cell.
        teams: `[P]`, each player's team.
        goals: Bool `[2, C]`, the cells that each team attacks.
        walkable: Bool `[C]`.
        destinations: `[C, 5]`, where each action leads.
        distances: `[C, C]`, squared.
    """

    def __init__(self, team_size: int) -> None:
        self.team_size, self.players = team_size, 2 * team_size
        self.width, self.height, goal_rows = SHAPES[team_size]
        self.size = self.width * self.height
        self.y, self.x = np.divmod(np.arange(self.size), self.width)
        self.teams = np.repeat([0, 1], team_size)
        ends = np.array([self.x == self.width - 1, self.x == 0])
        self.goals = ends & np.isin(self.y, goal_rows)
        self.walkable = ~ends.any(axis=0) | self.goals.any(axis=0)
        self.distances = (self.x[:, None] - self.x) ** 2 + (self.y[:, None] - self.y) ** 2
        x = np.clip(self.x[:, None] + MOVES[:, 0], 0, self.width - 1)
        y = np.clip(self.y[:, None] + MOVES[:, 1], 0, self.height - 1)
        wanted = y * self.width + x
        self.destinations = np.where(self.walkable[wanted], wanted, np.arange(self.size)[:, None])

    def within(self, radius: int) -> np.ndarray:
        """Bool `[C, C]`: which cells are at most `radius` columns and rows apart."""
        return np.maximum(abs(self.x[:, None] - self.x), abs(self.y[:, None] - self.y)) <= radius

    def line_ups(self) -> np.ndarray:
        """`[2, N, team_size]`: every way in which each team can start."""
        middle = self.width // 2
        halves = (self.x > 0) & (self.x < middle), (self.x > middle) & (self.x < self.width - 1)
        return np.array(
            [list(itertools.permutations(np.flatnonzero(half), self.team_size)) for half in halves]
        )

    def scripted_moves(self) -> np.ndarray:
        """The actions among which a scripted player draws, as bits.

        The axes are its team, whether it is defensive, whether it has the ball, its cell, and the
        cell of its mark.
        """
        tables = []
        for attacked, defended in (self.goals, self.goals[::-1]):
            farthest = np.where(attacked, self.distances, -1).argmax(axis=1)
            nearest = np.where(defended, self.distances, np.inf).argmin(axis=1)
            chase = np.where(self.distances > 0, self.distances, np.inf)
            offensive = chase, self.distances[:, farthest]
            defensive = self.distances[:, nearest], -self.distances
            tables.append([list(map(self._best_moves, mode)) for mode in (offensive, defensive)])
        return np.array(tables)

    def _best_moves(self, cost: np.ndarray) -> np.ndarray:
        """Which actions lower `cost`, `[cell, mark]`, the most; all five if none does."""
        after = cost[self.destinations]
        least = after.min(axis=1)
        bits = (after == least[:, None]) << np.arange(len(MOVES))[:, None]
        return np.where(least < cost, bits.sum(axis=1), ANY_MOVE)
