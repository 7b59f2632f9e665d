"""The puck and shapes world of Biza et al. (2021): pick and place, seen as a depth image."""

import bisect
import itertools
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.finite import FiniteWorld, look_up
from rltk.graph.types import Nest

_CELL = 28
_RADII = range(7, 12)
_STRAIGHT, _DIAGONAL = ((0, 1), (1, 0)), ((1, 1), (1, -1))


def _line(masks: list[np.ndarray], directions: tuple[tuple[int, int], ...]) -> np.ndarray:
    """For each `[g, g]` board, whether some run of cells meets the `masks` in turn."""
    margin, side = len(masks), masks[0].shape[1]
    padded = [np.pad(mask, [(0, 0), (margin, margin), (margin, margin)]) for mask in masks]
    found = np.zeros(len(masks[0]), bool)
    for down, across in directions:
        shifted = [
            mask[:, margin + i * down :, margin + i * across :][:, :side, :side]
            for i, mask in enumerate(padded)
        ]
        found |= np.all(shifted, 0).any((1, 2))
    return found


# From `[S, g, g]` heights to whether each board completes the task.
_TASKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "stack2": lambda h: h.max((1, 2)) >= 2,
    "stack3": lambda h: h.max((1, 2)) >= 3,
    "row2": lambda h: _line([h > 0] * 2, _STRAIGHT),
    "row3": lambda h: _line([h > 0] * 3, _STRAIGHT),
    "diagonal2": lambda h: _line([h > 0] * 2, _DIAGONAL),
    "diagonal3": lambda h: _line([h > 0] * 3, _DIAGONAL),
    "two_stacks": lambda h: (h >= 2).sum((1, 2)) >= 2,
    "stairs": lambda h: _line([h == 2, h == 1], _STRAIGHT) | _line([h == 1, h == 2], _STRAIGHT),
}


class Pucks(FiniteWorld):
    """Action `row * grid + column` picks up that cell's top object, or puts down the one in hand.

    Completing the task pays 1 and ends the episode; the limit is 20 steps. Objects start on
    separate cells. The observation is `hand` (1 if full) and `image`, the stacks' heights at 28
    pixels a cell. Every arrangement has its own label.

    Args:
        grid: Cells along a side, from 2 to 4.
        pucks: The number of objects, from 2 to 4.
        task: `stack2`, `stack3`, `row2`, `row3`, `diagonal2`, `diagonal3`, `two_stacks` (of 2), or
            `stairs` (a stack of 2 beside a single object). Rows run across or down.
        shapes: Draw squares, diamonds and crosses as well as discs.
        noise: The deviation of each pixel's noise.
    """

    max_episode_steps = 20
    frames_per_second = 2

    def __init__(
        self,
        grid: int = 3,
        pucks: int = 2,
        task: str = "stack2",
        shapes: bool = False,
        noise: float = 0.05,
    ) -> None:
        if grid not in (2, 3, 4) or pucks not in (2, 3, 4) or not noise >= 0:
            raise ValueError(
                f"Pucks needs a grid and pucks from 2 to 4 and noise of 0 or more, got {grid}, "
                f"{pucks} and {noise}"
            )
        self._grid, self._noise, self._sprites = grid, noise, _sprites(shapes)
        self._tabulate(grid * grid, pucks)
        heights = (self._places[..., None] == np.arange(grid * grid)).sum(1).reshape(-1, grid, grid)
        completed = {name: is_goal(heights) for name, is_goal in _TASKS.items()}
        self.goals = {name: goal for name, goal in completed.items() if goal.any()}
        if task not in self.goals:
            raise ValueError(
                f"Pucks: with {pucks} pucks on {grid}x{grid}, `task` must be one of "
                f"{', '.join(self.goals)}, got {task!r}"
            )
        self.endings = self.goals[task][self.successors]
        self.rewards, self.labels = self.endings.astype(float), np.arange(len(heights))
        is_spread = (heights > 0).sum((1, 2)) == pucks
        self.starts = np.flatnonzero(is_spread & ~self.goals[task])
        if not len(self.starts):
            raise ValueError(f"Pucks: {pucks} pucks on {grid}x{grid} always start as {task}")
        image = spaces.Box(-np.inf, np.inf, (grid * _CELL, grid * _CELL))
        self.observation_space = spaces.Dict(hand=spaces.Discrete(2), image=image)
        self.action_space = spaces.Discrete(grid * grid)

    def _tabulate(self, cells: int, pucks: int) -> None:
        """A state is the objects' cells in order, lowest first, where the hand is cell `cells`."""
        every = itertools.combinations_with_replacement(range(cells + 1), pucks)
        states = [state for state in every if state.count(cells) <= 1]
        index = {state: number for number, state in enumerate(states)}
        orders = [[_move(state, action, cells) for action in range(cells)] for state in states]
        self.successors = np.array([[index[places] for places, _ in row] for row in orders])
        self._orders = np.array([order for row in orders for _, order in row])
        self._places = np.array(states)
        self._tops = np.tril(self._places[:, :, None] == self._places[:, None]).sum(2)

    def draw_details(self, key: tf.Tensor, batch_size: int) -> tf.Tensor:
        shape = [batch_size, self._places.shape[1]]
        return tf.random.stateless_uniform(shape, key, 0, len(self._sprites), tf.int32)

    def move_details(self, details: tf.Tensor, move: tf.Tensor) -> tf.Tensor:
        return tf.gather(details, look_up(self._orders, move, tf.int32), batch_dims=1)

    def observe(self, state: tuple[tf.Tensor, Nest], key: tf.Tensor) -> dict[str, tf.Tensor]:
        (index, looks), grid = state, self._grid
        places = look_up(self._places, index, tf.int32)
        depths = tf.one_hot(places, grid * grid) * look_up(self._tops, index)[..., None]
        outlines = look_up(self._sprites.reshape(-1, _CELL * _CELL), looks)
        cells = tf.reduce_max(depths[..., None] * outlines[:, :, None], 1)
        image = tf.transpose(tf.reshape(cells, [-1, grid, grid, _CELL, _CELL]), [0, 1, 3, 2, 4])
        image = tf.reshape(image, [-1, grid * _CELL, grid * _CELL])
        image += self._noise * tf.random.stateless_normal(tf.shape(image), key)
        return {"hand": tf.cast(tf.equal(places[:, -1], grid * grid), tf.int32), "image": image}

    def render(self, state: Nest) -> np.ndarray:
        (index, looks), grid = state, self._grid
        # The hand is the first cell of an extra row.
        picture = np.full((grid + 1, _CELL, grid, _CELL), 40, np.uint8)
        picture[grid] = 0
        for place, top, look in zip(self._places[index], self._tops[index], looks, strict=True):
            picture[place // grid, :, place % grid][self._sprites[look]] = 75 + 45 * top
        return picture.reshape(-1, grid * _CELL, 1).repeat(3, 0).repeat(3, 1).repeat(3, 2)


def _move(state: tuple[int, ...], cell: int, hand: int) -> tuple[tuple[int, ...], list[int]]:
    """The next state, and each of its objects' positions in this one."""
    places, order = list(state), list(range(len(state)))
    source, target = (hand, cell) if hand in state else (cell, hand)
    if source in state:
        top = bisect.bisect(places, source) - 1
        del places[top], order[top]
        order.insert(bisect.bisect(places, target), top)
        bisect.insort(places, target)
    return tuple(places), order


def _sprites(shapes: bool) -> np.ndarray:
    """Bool `[looks, 28, 28]` outlines of every size and shape."""
    y, x = np.abs(np.indices((_CELL, _CELL)) - (_CELL - 1) / 2)
    norms = [
        np.hypot(x, y),
        np.maximum(x, y),
        x + y,
        np.maximum(np.maximum(x, y), 2 * np.fmin(x, y)),
    ]
    return np.array([norm <= radius for norm in norms[: 4 if shapes else 1] for radius in _RADII])
