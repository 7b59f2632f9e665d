"""The real game that a planner plays, and its record."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rltk.data import write_transitions
from rltk.envs import EnvSpec
from rltk.envs.host import Copies
from rltk.envs.monitor import EpisodeSums, Monitor
from rltk.envs.reading import Info
from rltk.envs.recording import Recorder, play
from rltk.envs.spaces import bounded_entries
from rltk.envs.transition_columns import column_names
from rltk.errors import warn
from rltk.graph import TimeStep
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.reports.animation import GifRecorder

_MAX_RECORD_BYTES = 2**31


class Games:
    """Plays game after game of at most `max_steps`, the i-th from seed `first_seed + i`.

    With `life_ends_episode`, the record calls a lost life terminal, as agents see it in training.

    Attributes:
        length: The steps of the open game.
        total: Its return so far.
        returns: The return of each finished game.
        lengths: Their steps.
        terminations: How many of them reached a terminal state.
        cut: How many of them had not ended after `max_steps`.
    """

    _steps: Iterator[Any]

    def __init__(
        self,
        env: gymnasium.Env,
        spec: EnvSpec,
        first_seed: int,
        max_steps: int,
        life_ends_episode: bool = False,
    ) -> None:
        self.env, self.max_steps = env, max_steps
        self._spec, self._first_seed, self._life_ends_episode = spec, first_seed, life_ends_episode
        self._envs, self._timestep_specs = Copies([env], spec, restarts=False), spec.timestep()
        self._monitor, self._recorder = Monitor(spec, 1), Recorder(spec.transition(), 1)
        sizes = [x.dtype.size * x.shape.num_elements() for x in leaves(spec.transition())]
        self._max_rows = _MAX_RECORD_BYTES // sum(sizes)
        self.returns: list[float] = []
        self.lengths: list[int] = []
        self.terminations, self.cut, self.length, self.total = 0, 0, 0, 0.0
        self._begin()

    @property
    def observation(self) -> Any:
        """What the environment last gave."""
        return self._envs.latest[0][0]

    @property
    def info(self) -> Info:
        """What came with the `observation`."""
        return self._envs.latest[1][0]

    @property
    def timestep(self) -> TimeStep:
        """Where the open game stands, as a batch of one."""
        return pack_leaves(self._timestep_specs, self._timestep)

    def allows(self, action: np.ndarray) -> bool:
        """Whether the mask, if there is one, allows `action`."""
        start = getattr(self._spec.action_space, "start", 0)
        return not self._spec.masked or self.timestep.action_mask[0, action - start]

    def idle_action(self) -> np.ndarray:
        """The first allowed action, or the centre of a Box."""
        space: Any = self._spec.action_space
        if isinstance(space, spaces.Box):
            return np.clip(bounded_entries(space)[1], space.low, space.high).astype(np.float32)
        mask = self.timestep.action_mask
        return np.array(space.start + (0 if mask is None else mask.argmax()), np.int32)

    def step(self, action: np.ndarray) -> bool:
        """Plays `action`. Returns whether it ended the game, in which case the next has begun."""
        self._action, lives = [np.array([action])], self.info.get("lives", 0)
        row, _ = next(self._steps)
        [reward], [terminated], [truncated] = row.reward, row.terminated, row.truncated
        is_cut = self.length + 1 >= self.max_steps and not (terminated or truncated)
        done = terminated or truncated or is_cut
        lost = self._life_ends_episode and 0 < self.info.get("lives", 0) < lives
        if len(self._recorder.rows) < self._max_rows:
            truncated = truncated or self.length + 1 >= self.max_steps
            self._recorder.add(row._replace(terminated=[terminated or lost], truncated=[truncated]))
        finished, (self.length, self.total) = EpisodeSums(self.length, self.total).add(reward, done)
        self._timestep = row.next_timestep
        if done:
            self.returns.append(finished.total_reward)
            self.lengths.append(finished.length)
            self.terminations, self.cut = self.terminations + terminated, self.cut + is_cut
            self._begin()
        return done

    def review(self) -> None:
        """Raises `UserError` if the environment has given a bad value. Call it before reporting."""
        self._monitor.review(self._timestep)

    def save(self, path: Path) -> None:
        """Writes the transitions played so far, and forgets them."""
        if sum(self.lengths) + self.length > (kept := len(self._recorder.rows)):
            warn(f"{path} holds only the first {kept:,} steps, to bound memory")
        write_transitions(path, column_names(map_leaves(lambda x: x[:, 0], self._recorder.take())))

    def _begin(self) -> None:
        self.total = 0.0
        self._timestep = self._envs.reset(self._first_seed + len(self.returns))
        self._steps = play(self._envs, self._timestep, lambda _: (self._action, []), self._monitor)


def film_game(
    env: gymnasium.Env,
    spec: EnvSpec,
    seed: int,
    actions: Sequence[np.ndarray],
    frames_per_second: float,
    gif: Path,
) -> None:
    """Plays `actions` again from `seed`, and records them as an animated GIF."""
    envs, recorder = Copies([env], spec, restarts=False), GifRecorder(frames_per_second)
    envs.reset(seed)
    recorder.add(envs.picture())
    for action in actions:
        envs.step([np.array([action])])
        recorder.add(envs.picture())
    recorder.save(gif)
