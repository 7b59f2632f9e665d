"""The rules of grid soccer."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.base import EnvStep, GraphEnv
from rltk.envs.soccer.picture import draw_game
from rltk.envs.soccer.pitch import ANY_MOVE, MOVES, SHAPES, Pitch, SoccerState
from rltk.envs.soccer.views import VIEWS
from rltk.errors import UserError
from rltk.graph import fold_in, where_rows

_STYLES = ("mixed", "offensive", "defensive", "switching", "half_random", "random")
_GAME_LENGTH = 100
_SHORTEST_PERIOD, _LONGEST_PERIOD = 4, 10
# A die with this many sides is fair among any one to five options.
_SIDES = 60
# The set bit that a roll picks from a mask.
_PICKS = np.array(
    [np.resize(np.flatnonzero(mask >> np.arange(5) & 1), _SIDES) for mask in range(ANY_MOVE + 1)]
)


class Soccer(GraphEnv):
    """The soccer game of Hong et al. (2018), a variant of the one in He et al. (2016).

    The learner is one player, whose actions are right, up, left, down and stand. The others are
    scripted, each with a hidden mode. Carrying the ball into a goal ends the game with 1 or -1.
    `info` holds `opponent_actions` and, if there are team-mates, `teammate_actions`.

    Args:
        team_size: 1 or 2.
        opponent: How opponents play. `mixed` draws offensive or defensive for each player and
            game; `offensive` and `defensive` fix the mode; `switching` redraws it during play;
            `half_random` is `mixed` with half its actions random; `random` has only those.
        teammate: The same for the team-mate; `mixed` by default.
        observation: `state` for one-hot float32 features, or `pixels` for uint8 `[84, 84, 1]`.
        view_radius: Hides what is more columns or rows than this from the learner.
        action_repeat: The moves in one step, for which every player keeps its action. A game is
            cut short after 100 moves, rounded up to whole steps.
    """

    frames_per_second = 4

    def __init__(
        self,
        team_size: int = 1,
        *,
        opponent: str = "mixed",
        teammate: str | None = None,
        observation: str = "state",
        view_radius: int | None = None,
        action_repeat: int = 1,
    ) -> None:
        _require("team_size", team_size, tuple(SHAPES))
        _require("opponent", opponent, _STYLES)
        _require("observation", observation, tuple(VIEWS))
        _require("action_repeat", action_repeat, range(1, 11))
        if view_radius is not None:
            _require("view_radius", view_radius, range(1, 13))
        if teammate is not None:
            _require("teammate", teammate, _STYLES)
            if team_size == 1:
                raise UserError("Soccer: teammate needs team_size 2, as in rltk/Soccer2v2-v0")
        self._pitch = Pitch(team_size)
        self._scripted_moves = self._pitch.scripted_moves()
        self._styles = np.array([teammate or "mixed"] * (team_size - 1) + [opponent] * team_size)
        self._view = VIEWS[observation](self._pitch, view_radius)
        self._repeat = action_repeat
        self.observation_space = self._view.space
        self.action_space = spaces.Discrete(len(MOVES))
        self.max_episode_steps = -(-_GAME_LENGTH // action_repeat)
        counts = {"opponent_actions": team_size, "teammate_actions": team_size - 1}
        self.info_specs = {name: tf.TensorSpec([n], tf.int32) for name, n in counts.items() if n}

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[SoccerState, tf.Tensor]:
        pitch, line_ups = self._pitch, self._pitch.line_ups()
        count, scripted = line_ups.shape[1], len(self._styles)
        choice, carrier, coin = _roll(key, batch_size, [count] * 2, [pitch.players], [2] * scripted)
        cells = tf.gather(np.concatenate(line_ups).astype(np.int32), choice + count * tf.range(2))
        is_fixed = np.isin(self._styles, ("offensive", "defensive"))
        state = SoccerState(
            tf.reshape(cells, [-1, pitch.players]),
            carrier[:, 0],
            tf.where_v2(is_fixed, np.int32(self._styles == "defensive"), coin),
            tf.zeros([batch_size], tf.int32),
        )
        return state, self.observe(state)

    def step(self, state: SoccerState, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        cells, carrier, defensive, clock = map(tf.convert_to_tensor, state)
        scripted, periods = len(self._styles), _LONGEST_PERIOD - _SHORTEST_PERIOD + 1
        dice = (
            [_SIDES] * scripted,
            [2] * scripted,
            [2] * scripted,
            [periods],
            [_SIDES] * self._repeat,
        )
        picks, whims, modes, period, tackles = _roll(key, tf.shape(cells)[0], *dice)
        clock += 1
        if (is_switching := self._styles == "switching").any():
            is_due = tf.equal(clock[:, None] % (period + _SHORTEST_PERIOD), 0)
            defensive = tf.where_v2(is_due & is_switching, modes, defensive)
        others = _look_up(_PICKS, self._options(cells, carrier, defensive, whims), picks)
        actions = tf.concat([tf.cast(action, tf.int32)[:, None], others], axis=1)

        first, *later = tf.unstack(tackles, self._repeat, axis=1)
        cells, carrier, score = self._move(cells, carrier, actions, first)
        for tackle in later:
            moved = self._move(cells, carrier, actions, tackle)
            cells, carrier, score = where_rows(tf.equal(score, 0), moved, (cells, carrier, score))

        state = SoccerState(cells, carrier, defensive, clock)
        mates = self._pitch.team_size - 1
        roles = {"teammate_actions": others[:, :mates], "opponent_actions": others[:, mates:]}
        info = {name: roles[name] for name in self.info_specs}
        reward = tf.cast(score, tf.float32)
        return EnvStep(state, self.observe(state), reward, tf.not_equal(score, 0), info=info)

    def is_success(self, step: EnvStep) -> tf.Tensor:
        return step.reward > 0

    def observe(self, state: SoccerState) -> tf.Tensor:
        """What the learner sees of `state`."""
        return self._view.observe(*map(tf.convert_to_tensor, (state.cells, state.carrier)))

    def render(self, state: SoccerState) -> np.ndarray:
        return draw_game(self._pitch, state, self._view.radius)

    def _options(
        self, cells: tf.Tensor, carrier: tf.Tensor, defensive: tf.Tensor, whims: tf.Tensor
    ) -> tf.Tensor:
        """`[B, P - 1]`: the actions among which each scripted player draws, as bits."""
        pitch, own = self._pitch, cells[:, 1:]
        has_ball = tf.cast(tf.equal(carrier[:, None], np.arange(1, pitch.players)), tf.int32)
        marks = self._marks(cells, carrier)
        options = _look_up(self._scripted_moves, pitch.teams[1:], defensive, has_ball, own, marks)
        random_sides = np.int32(self._styles == "half_random") + 2 * (self._styles == "random")
        if not random_sides.any():
            return options
        return tf.where_v2(whims < random_sides, ANY_MOVE, options)

    def _marks(self, cells: tf.Tensor, carrier: tf.Tensor) -> tf.Tensor:
        """The cell of the rival with the ball, else of the nearest rival; the first in a tie."""
        pitch = self._pitch
        if pitch.team_size == 1:
            return cells[:, :1]
        rivals = np.array([np.flatnonzero(pitch.teams != team) for team in pitch.teams[1:]])
        places = tf.gather(cells, rivals, axis=1)
        distances = _look_up(pitch.distances, cells[:, 1:, None], places)
        distances = tf.where_v2(tf.equal(carrier[:, None, None], rivals), 0, distances)
        return tf.where_v2(distances[..., 0] <= distances[..., 1], places[..., 0], places[..., 1])

    def _move(
        self, cells: tf.Tensor, carrier: tf.Tensor, actions: tf.Tensor, tackle: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Moves every player at once. Gives the cells, the carrier, and 1 or -1 for a goal."""
        pitch, players = self._pitch, np.arange(self._pitch.players, dtype=np.int32)
        wanted = _look_up(pitch.destinations, cells, actions)
        other_bits = (players[:, None] != players).astype(np.int32) << players
        has_ball = tf.one_hot(carrier, pitch.players, dtype=tf.int32)
        tacklers = None
        # A player who is sent back can block one more, so the longest chain takes P - 1 rounds.
        for _ in range(pitch.players - 1):
            same = tf.cast(tf.equal(wanted[:, :, None], wanted[:, None]), tf.int32)
            clashes = tf.reduce_sum(same * other_bits, axis=2)
            wanted = tf.where_v2(clashes > 0, cells, wanted)
            met = tf.reduce_sum(clashes * has_ball, axis=1)
            tacklers = met if tacklers is None else tf.where_v2(tacklers > 0, tacklers, met)
        carrier = tf.where_v2(tf.equal(tacklers, 0), carrier, _look_up(_PICKS, tacklers, tackle))
        place = tf.reduce_sum(wanted * tf.one_hot(carrier, pitch.players, dtype=tf.int32), axis=1)
        scores = (pitch.goals * [[1], [-1]])[pitch.teams]
        return wanted, carrier, _look_up(scores, carrier, place)


def _look_up(table: np.ndarray, first: Any, *rest: Any) -> tf.Tensor:
    """`table[first, *rest]` in int32, for indices that broadcast."""
    for size, index in zip(table.shape[1:], rest, strict=True):
        first = first * size + index
    return tf.gather(table.astype(np.int32).ravel(), first)


def _roll(key: tf.Tensor, batch_size: Any, *groups: list[int]) -> list[tf.Tensor]:
    """For each group of dice, given by their sides, `[B, len(group)]` rolls from 0.

    Hashing a count is far cheaper under XLA than a random op, and gives the same games without it,
    at any batch size.
    A row's rolls do not depend on the size of the batch.
    """
    sides = np.concatenate(groups).astype(np.int32)
    counts = tf.reshape(tf.range(batch_size * len(sides)), [batch_size, len(sides)])
    return tf.split(fold_in(key, counts)[..., 0] % sides, list(map(len, groups)), axis=1)


def _require(name: str, value: Any, allowed: tuple[Any, ...] | range) -> None:
    if isinstance(value, bool | float) or value not in allowed:
        choices = ", ".join(map(str, allowed))
        if isinstance(allowed, range):
            choices = f"{allowed[0]} to {allowed[-1]}"
        raise UserError(f"Soccer: {name} must be one of {choices}, got {value!r}")
