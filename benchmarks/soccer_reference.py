"""The soccer rules in plain Python, and the exact values of 1v1. It shares no code with rltk."""

import collections
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

Place = tuple[int, int]

STEPS = 100
STAND = 4
_MOVES = (1, 0), (0, -1), (-1, 0), (0, 1), (0, 0)


class Rules:
    """Players are the learner, its team-mates, then the opponents. Team 0 attacks to the right."""

    def __init__(self, team_size: int) -> None:
        self.team_size = team_size
        self.width, height, rows = (9, 6, (2, 3)) if team_size == 1 else (13, 10, (3, 4, 5, 6))
        self.goals = [[(x, y) for y in rows] for x in (self.width - 1, 0)]
        field = itertools.product(range(1, self.width - 1), range(height))
        self.walkable = {*field, *self.goals[0], *self.goals[1]}

    def moved(self, place: Place, action: int) -> Place:
        target = place[0] + _MOVES[action][0], place[1] + _MOVES[action][1]
        return target if target in self.walkable else place

    def options(
        self, places: Sequence[Place], carrier: int, player: int, defensive: bool
    ) -> list[int]:
        """The actions among which a scripted player draws."""
        team, own = player // self.team_size, places[player]
        rivals = [other for other in range(len(places)) if other // self.team_size != team]
        nearest = min((places[other] for other in rivals), key=lambda at: math.dist(own, at))
        mark = places[carrier] if carrier in rivals else nearest
        sign, closest = 1, 0
        if carrier == player and defensive:
            target, sign = nearest, -1
        elif carrier == player:
            target = max(self.goals[team], key=lambda goal: math.dist(goal, nearest))
        elif defensive:
            target = min(self.goals[1 - team], key=lambda goal: math.dist(goal, mark))
        else:
            target, closest = mark, 1
        after = [math.dist(self.moved(own, action), target) for action in range(5)]
        gains = [sign * (after[STAND] - distance) * (distance >= closest) for distance in after]
        return [action for action in range(5) if max(gains) <= 0 or gains[action] == max(gains)]

    def resolve(
        self, places: Sequence[Place], carrier: int, actions: Sequence[int]
    ) -> tuple[list[Place], list[int]]:
        """The places after one move, and the players who may then have the ball."""
        wanted, tacklers = list(map(self.moved, places, actions)), []
        while len(set(wanted)) < len(wanted):
            claims = collections.Counter(wanted)
            sharing = [i for i, at in enumerate(wanted) if at == wanted[carrier] and i != carrier]
            tacklers = tacklers or sharing
            wanted = [at if claims[at] == 1 else places[i] for i, at in enumerate(wanted)]
        return wanted, tacklers or [carrier]

    def reward(self, places: Sequence[Place], carrier: int) -> int:
        team = carrier // self.team_size
        return (1 - 2 * team) * (places[carrier] in self.goals[team])


class Duel:
    """1v1 as a Markov decision process, whose states are both places and the carrier."""

    def __init__(self) -> None:
        self.rules = rules = Rules(1)
        pairs = itertools.permutations(sorted(rules.walkable), 2)
        self.states = list(itertools.product(pairs, (0, 1)))
        index = {state: i for i, state in enumerate(self.states)}

        def successor(places: Sequence[Place], carrier: int, actions: Sequence[int]) -> int:
            after, [holder] = rules.resolve(places, carrier, actions)
            return index[tuple(after), holder]

        both = list(itertools.product(range(5), repeat=2))
        successors = [[successor(*state, actions) for actions in both] for state in self.states]
        self._successors = np.reshape(successors, [-1, 5, 5])
        self._rewards = np.array([rules.reward(*state) for state in self.states])
        self._starts = [1 <= a[0] <= 3 and 5 <= b[0] <= 7 for (a, b), _ in self.states]
        self._chances = functools.cache(self._opponent_chances)

    def solve(self, opponent: str, play: str) -> tuple[float, np.ndarray]:
        """The expected reward of `random`, `still` or `best` play.

        With it come the actions that are best if `play` follows, `[STEPS, states]`.
        """
        values, best_actions = np.zeros(len(self.states)), []
        for _ in range(STEPS):
            reached = np.where(self._rewards, self._rewards, values)[self._successors]
            q = np.einsum("sab,sb->sa", reached, self._chances(opponent))
            values = {"random": q.mean(axis=1), "still": q[:, STAND], "best": q.max(axis=1)}[play]
            best_actions.append(q.argmax(axis=1))
        return values[self._starts].mean(), np.array(best_actions[::-1])

    def _opponent_chances(self, opponent: str) -> np.ndarray:
        chances = np.zeros([len(self.states), 5])
        for row, state in zip(chances, self.states, strict=True):
            options = self.rules.options(*state, 1, opponent == "defensive")
            row[options] = 1 / len(options)
        return chances
