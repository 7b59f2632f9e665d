"""Atari games from ale-py, prepared as in Mnih et al. (2015) by Gymnasium's own wrapper."""

import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec as Registration

from rltk.errors import UserError, missing_extra

MAX_FRAMES = 60_000
_FRAMES_PER_SECOND = 60
_NOOP_MAX = 30
# Ids from before the ALE namespace. Only the NoFrameskip ones cannot be another package's.
_OLD_ID = re.compile(r"\w+-v[04]")


def register_atari(env_id: str) -> None:
    """Imports ale-py, which registers its games, if `env_id` may be one of them."""
    is_certain = env_id.startswith("ALE/") or "NoFrameskip-v" in env_id
    if env_id in gymnasium.registry or not (is_certain or _OLD_ID.fullmatch(env_id)):
        return
    try:
        import ale_py  # noqa: F401
    except ImportError as error:
        if is_certain:
            raise missing_extra(env_id, "atari") from error


def is_atari(entry: Registration) -> bool:
    """Whether `entry` makes one of ale-py's games."""
    return str(entry.entry_point).startswith("ale_py.")


def make_raw_atari(entry: Registration, **options: Any) -> gymnasium.Env:
    """The game as ale-py registers it, without the emulator's banner."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return gymnasium.make(entry, disable_env_checker=True, **options)


def make_atari(
    entry: Registration,
    *,
    max_episode_steps: int | None = None,
    obs_type: str = "grayscale",
    frameskip: int = 4,
    noop_max: int | None = None,
    screen_size: int = 84,
    repeat_action_probability: float = 0.0,
    max_num_frames_per_episode: int = MAX_FRAMES,
    **options: Any,
) -> gymnasium.Env:
    """The game of `entry`, one frame per observation. Further `options` go to ale-py.

    `max_episode_steps` counts the agent's steps, and replaces `max_num_frames_per_episode`.
    """
    _require_integer("frameskip", frameskip, 1, 1_000)
    if noop_max is not None:
        _require_integer("noop_max", noop_max, 0, 10_000)
    _require_integer("screen_size", screen_size, 1, 1_024)
    _require_integer("max_num_frames_per_episode", max_num_frames_per_episode, 1, 2**31 - 1)
    if obs_type not in ("grayscale", "rgb", "ram"):
        raise UserError(f"obs_type must be grayscale, rgb or ram, got {obs_type!r}")
    sticky = repeat_action_probability
    if not (isinstance(sticky, int | float) and 0 <= sticky <= 1):
        raise UserError(f"repeat_action_probability must be from 0 to 1, got {sticky!r}")
    for name in ("continuous", "sound_obs"):
        if options.get(name):
            raise UserError(f"{name} needs --atari_preprocessing=false")

    # The wrapper reads the screen itself and drops the game's observations, so ask for the
    # cheapest. The frame cap is left to TimeLimit: cut within a skip, the last picture is stale.
    game: Any = make_raw_atari(
        entry,
        obs_type="ram",
        frameskip=1,
        repeat_action_probability=sticky,
        max_num_frames_per_episode=None,
        **options,
    ).unwrapped
    if noop_max is None:
        # A few board games have no idle action.
        noop_max = _NOOP_MAX if game.get_action_meanings()[0] == "NOOP" else 0
    ram_space = game.observation_space
    game.observation_space = spaces.Box(0, 255, (*game.ale.getScreenDims(), 3), np.uint8)
    game.metadata = game.metadata | {"render_fps": _FRAMES_PER_SECOND / frameskip}
    env: gymnasium.Env = wrappers.AtariPreprocessing(
        game,
        noop_max,
        frameskip,
        screen_size,
        grayscale_obs=obs_type != "rgb",
        grayscale_newaxis=True,
    )
    if obs_type == "ram":
        env = wrappers.TransformObservation(env, lambda _: game.ale.getRAM(), ram_space)
    return wrappers.TimeLimit(env, max_episode_steps or -(-max_num_frames_per_episode // frameskip))


def longest_game(env: gymnasium.Env) -> int | None:
    """A number of steps that no game outlasts, if the emulator caps its frames."""
    return env.get_wrapper_attr("ale").getInt("max_num_frames_per_episode") or None


def refuse_second_preprocessing(env: gymnasium.Env) -> None:
    """Raises `UserError` if a user's wrapper has repeated what `make_atari` does."""
    count = 0
    while isinstance(env, gymnasium.Wrapper):
        count, env = count + isinstance(env, wrappers.AtariPreprocessing), env.env
    if count > 1:
        raise UserError(
            "--env_wrapper applies AtariPreprocessing a second time; "
            "add --atari_preprocessing=false to use only yours"
        )


class LifeEndsEpisode(gymnasium.Wrapper):
    """Terminates at each lost life. The next `reset`, unless seeded, goes on with that game."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._count_lives = env.get_wrapper_attr("ale").lives
        self._lives = 0
        self._paused: tuple[Any, dict[str, Any]] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        start, self._paused = self._paused, None
        if start is None or seed is not None:
            start = self.env.reset(seed=seed, options=options)
        self._lives = self._count_lives()
        return start

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        before, self._lives = self._lives, self._count_lives()
        # Some games show no lives for a few frames before they end; that is not another episode.
        lost = 0 < self._lives < before
        self._paused = (observation, info) if lost and not (terminated or truncated) else None
        return observation, reward, terminated or lost, truncated, info


def _require_integer(name: str, value: Any, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise UserError(f"{name} must be a whole number from {low} to {high:,}, got {value!r}")
