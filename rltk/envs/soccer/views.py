"""What the learner sees. Views are given positions and the ball, and never the hidden modes."""

import abc

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.soccer.pitch import Pitch

_SCREEN = 84
_WALL, _GRASS, _GOAL = 15, 45, 75
# Each player has a shade of its own, so that a prediction can tell two opponents apart.
_SHIRTS = {1: (255, 150), 2: (255, 210, 150, 115)}
# A cell is drawn as 3 x 3 dots, of which the middle one shows the ball.
_DOTS = 3


class View(abc.ABC):
    """Observations of the cells within `radius` columns and rows of the learner, or of all."""

    space: spaces.Box

    def __init__(self, pitch: Pitch, radius: int | None) -> None:
        self._pitch, self.radius = pitch, radius

    @abc.abstractmethod
    def observe(self, cells: tf.Tensor, carrier: tf.Tensor) -> tf.Tensor:
        """`[B, ...]`, from `cells`, `[B, P]`, and `carrier`, `[B]`."""


class StateView(View):
    """One-hot: every column, every row, the others' offsets in columns and in rows, the carrier.

    All the entries of a player who is out of view are zero.
    """

    def __init__(self, pitch: Pitch, radius: int | None) -> None:
        super().__init__(pitch, radius)
        span, players = pitch.width + pitch.height, pitch.players
        size = players * span + (players - 1) * (2 * span - 2) + players
        self.space = spaces.Box(0, 1, (size,), np.float32)

    def observe(self, cells: tf.Tensor, carrier: tf.Tensor) -> tf.Tensor:
        width, height, players = self._pitch.width, self._pitch.height, self._pitch.players
        x, y = (tf.gather(np.int32(table), cells) for table in (self._pitch.x, self._pitch.y))
        dx, dy = x - x[:, :1], y - y[:, :1]
        indices = [x, y, dx + (width - 1), dy + (height - 1)]
        ball = tf.one_hot(carrier, players)
        if self.radius:
            is_seen = tf.maximum(tf.abs(dx), tf.abs(dy)) <= self.radius
            indices = [tf.where_v2(is_seen, index, -1) for index in indices]
            ball *= tf.cast(is_seen, tf.float32)
        indices[2:] = [offset[:, 1:] for offset in indices[2:]]
        depths = width, height, 2 * width - 1, 2 * height - 1
        parts = [
            tf.reshape(tf.one_hot(index, depth), [-1, index.shape[1] * depth])
            for index, depth in zip(indices, depths, strict=True)
        ]
        return tf.concat([*parts, ball], axis=1)


class PixelView(View):
    """A grey picture of the pitch. The ball is a black dot, and what is out of view is black."""

    def __init__(self, pitch: Pitch, radius: int | None) -> None:
        super().__init__(pitch, radius)
        self.space = spaces.Box(0, 255, (_SCREEN, _SCREEN, 1), np.uint8)

    def observe(self, cells: tf.Tensor, carrier: tf.Tensor) -> tf.Tensor:
        pitch = self._pitch
        ground = np.select([pitch.goals.any(axis=0), pitch.walkable], [_GOAL, _GRASS], _WALL)
        places = tf.one_hot(cells, pitch.size, dtype=tf.int32)
        shirts = tf.reduce_sum(places * np.array(_SHIRTS[pitch.team_size])[:, None], axis=1)
        shades = tf.maximum(shirts, np.int32(ground))
        if self.radius:
            shades *= tf.gather(np.int32(pitch.within(self.radius)), cells[:, 0])
        ball = tf.one_hot(tf.gather(cells, carrier, batch_dims=1), pitch.size, dtype=tf.int32)
        palette = tf.cast(tf.concat([shades, shades * (1 - ball)], axis=1), tf.uint8)

        # One line of pixels for each row of dots, then copies of whole lines.
        y, dot_y = np.divmod(np.arange(_DOTS * pitch.height)[:, None], _DOTS)
        x, dot_x = np.divmod(np.arange(_SCREEN) * _DOTS * pitch.width // _SCREEN, _DOTS)
        is_middle = (dot_x == _DOTS // 2) & (dot_y == _DOTS // 2)
        lines = tf.gather(palette, np.int32(is_middle * pitch.size + y * pitch.width + x), axis=1)
        rows = np.arange(_SCREEN, dtype=np.int32) * _DOTS * pitch.height // _SCREEN
        return tf.gather(lines, rows, axis=1)[..., None]


VIEWS: dict[str, type[StateView] | type[PixelView]] = {"state": StateView, "pixels": PixelView}
