"""Column World, as Biza et al. (2021) use it."""

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.data import load_mnist
from rltk.envs.finite import FiniteWorld, look_up
from rltk.graph.types import Nest

_MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
_DIGIT_POOLS = {"all": slice(None), "train": slice(400), "test": slice(400, None)}
_MAX_STATES = 10_000
_PIXELS_PER_CELL = 16


class Columns(FiniteWorld):
    """A walled grid in which any action from the last column pays 1, so only the column matters.

    The actions are up, down, left and right. Episodes start anywhere, and are cut after 6 steps.

    Args:
        rows: Height of the grid.
        columns: Its width.
        digits: Empty shows the cell as a one-hot `[rows, columns]`. Otherwise column c appears as
            a random MNIST digit c, from `"all"` 500 of each, the first 400 (`"train"`) or the
            other 100 (`"test"`).
    """

    max_episode_steps = 6
    frames_per_second = 2

    def __init__(self, rows: int = 30, columns: int = 3, digits: str = "") -> None:
        if min(rows, columns) < 1 or rows * columns > _MAX_STATES:
            raise ValueError(f"Columns needs 1 to {_MAX_STATES:,} cells, got {rows} x {columns}")
        if digits and (digits not in _DIGIT_POOLS or columns > 10):
            raise ValueError(
                f"Columns: `digits` must be one of {', '.join(_DIGIT_POOLS)}, with at most 10 "
                f"columns; got {digits!r} and {columns}"
            )
        self._shape = rows, columns
        cells = np.indices(self._shape).reshape(2, -1).T
        reached = np.clip(cells[:, None] + _MOVES, 0, [rows - 1, columns - 1])
        self.successors, self.labels = reached @ [columns, 1], cells[:, 1]
        self.rewards = np.repeat(self.labels[:, None] == columns - 1, len(_MOVES), 1).astype(float)
        self.endings, self.starts = np.zeros_like(self.rewards, bool), np.arange(len(cells))
        self.action_space = spaces.Discrete(len(_MOVES))
        self.observation_space = spaces.Box(0, 1, self._shape, np.uint8)
        self._digits = None
        if digits:
            images, classes = load_mnist()
            pools = [images[classes == c][_DIGIT_POOLS[digits], ..., 0] for c in range(columns)]
            self._digits = np.concatenate(pools)
            self.observation_space = spaces.Box(0, 255, images.shape[1:3], np.uint8)

    def observe(self, state: tuple[tf.Tensor, Nest], key: tf.Tensor) -> tf.Tensor:
        index = state[0]
        if self._digits is None:
            cell = tf.reshape(tf.one_hot(index, len(self.labels)), [-1, *self._shape])
            return tf.cast(cell, tf.uint8)
        pool = len(self._digits) // self._shape[1]
        drawn = tf.random.stateless_uniform(tf.shape(index), key, 0, pool, tf.int32)
        return look_up(self._digits, index % self._shape[1] * pool + drawn, tf.uint8)

    def render(self, state: Nest) -> np.ndarray:
        picture = np.full((*self._shape, 3), 235, np.uint8)
        picture[:, -1] = 150, 215, 160
        picture[divmod(int(state[0]), self._shape[1])] = 0, 114, 178
        return picture.repeat(_PIXELS_PER_CELL, 0).repeat(_PIXELS_PER_CELL, 1)
