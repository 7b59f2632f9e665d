"""The real game that a planner plays, and its record."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rltk.data import write_transitions
from rltk.envs import EnvSpec
from rltk.envs.failures import explain_env_error
from rltk.envs.spaces import bounded_entries, map_space
from rltk.errors import NotFiniteError, UserError, warn
from rltk.graph import TimeStep, Transition
from rltk.graph.nests import leaves, pack_leaves
from rltk.reports.animation import GifRecorder
from rltk.training.columns import column_names

_MAX_RECORD_BYTES = 2**31


@contextlib.contextmanager
def explained(doing: str = "the environment failed") -> Iterator[None]:
    """Reports what an environment raises as one plain message."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise explain_env_error(doing, error) from error


class Games:
    """Plays game after game of at most `max_steps`, the i-th from seed `first_seed + i`.

    With `life_ends_episode`, the record calls a lost life terminal, as agents see it in training.

    Attributes:
        observation: What the environment last gave.
        info: What came with it.
        timestep: The two as arrays without a batch axis.
        length: The steps of the open game.
        total: Its return so far.
        returns: The return of each finished game.
        lengths: Their steps.
        terminations: How many of them reached a terminal state.
    """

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
        self._specs = spec.transition()
        sizes = [x.dtype.size * x.shape.num_elements() for x in leaves(self._specs)]
        self._rows: list[list[Any]] = []
        self._max_rows = _MAX_RECORD_BYTES // sum(sizes)
        self.returns: list[float] = []
        self.lengths: list[int] = []
        self.terminations, self.length, self.total = 0, 0, 0.0
        self._begin()

    def allows(self, action: np.ndarray) -> bool:
        """Whether the mask, if there is one, allows `action`."""
        mask = self.timestep.action_mask
        return mask is None or mask[action - getattr(self._spec.action_space, "start", 0)]

    def idle_action(self) -> np.ndarray:
        """The first allowed action, or the centre of a Box."""
        space: Any = self._spec.action_space
        if isinstance(space, spaces.Box):
            return np.clip(bounded_entries(space)[1], space.low, space.high).astype(np.float32)
        mask = self.timestep.action_mask
        return np.array(space.start + (0 if mask is None else mask.argmax()), np.int32)

    def step(self, action: np.ndarray) -> bool:
        """Plays `action`. Returns whether it ended the game, in which case the next has begun."""
        before, lives = self.timestep, self.info.get("lives", 0)
        with explained():
            result = self.env.step(_own_action(self._spec.action_space, action))
            observation, reward, terminated, truncated, info = result
            self._see(observation, info, first=False)
            self.length, self.total = self.length + 1, self.total + float(reward)
        if not np.isfinite(self.total):
            raise NotFiniteError(f"a reward was NaN or infinite at step {self.length:,} of a game")
        self._spec.require_info(info)
        truncated = truncated or self.length >= self.max_steps
        lost = self._life_ends_episode and 0 < info.get("lives", 0) < lives
        declared = {name: np.array(info[name]) for name in self._spec.info}
        if len(self._rows) < self._max_rows:
            outcome = reward, terminated or lost, truncated
            self._rows.append(
                leaves(Transition(before, action, *outcome, self.timestep, (), declared))
            )
        if terminated or truncated:
            self.returns.append(self.total)
            self.lengths.append(self.length)
            self.terminations += bool(terminated)
            self._begin()
        return terminated or truncated

    def save(self, path: Path) -> None:
        """Writes the transitions played so far."""
        if sum(self.lengths) + self.length > len(self._rows):
            warn(f"{path} holds only the first {len(self._rows):,} steps, to bound memory")
        pairs = zip(zip(*self._rows, strict=True), leaves(self._specs), strict=True)
        columns = (np.array(column, spec.dtype.as_numpy_dtype) for column, spec in pairs)
        write_transitions(path, column_names(pack_leaves(self._specs, columns)))

    def _begin(self) -> None:
        self.length, self.total = 0, 0.0
        with explained():
            self._see(*self.env.reset(seed=self._first_seed + len(self.returns)), first=True)

    def _see(self, observation: Any, info: dict[str, Any], first: bool) -> None:
        self.observation, self.info, mask = observation, info, None
        if self._spec.masked:
            given, size = info.get("action_mask"), self._specs.timestep.action_mask.shape
            mask = np.ones(size, bool) if given is None else np.array(given, bool)
        # Copied, since an environment may reuse its observation's memory.
        parts = map_space(lambda _, x: np.array(x), self._spec.observation_space, observation)
        self.timestep = TimeStep(parts, first, mask)


def film_game(
    env: gymnasium.Env,
    seed: int,
    actions: Sequence[np.ndarray],
    frames_per_second: float,
    gif: Path,
) -> None:
    """Plays `actions` again from `seed`, and records them as an animated GIF."""
    recorder = GifRecorder(frames_per_second)
    with explained("cannot draw the game"):
        env.reset(seed=seed)
        for action in [None, *actions]:
            if action is not None:
                env.step(_own_action(env.action_space, action))
            frame: Any = env.render()
            if not isinstance(frame, np.ndarray):
                raise UserError("the environment does not draw rgb_array pictures")
            recorder.add(frame)
    recorder.save(gif)


def _own_action(space: spaces.Space, action: np.ndarray) -> Any:
    return int(action) if isinstance(space, spaces.Discrete) else np.array(action, space.dtype)
