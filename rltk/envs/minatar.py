"""The MinAtar games of Young and Tian (2019), from the `minatar` package."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration

from rltk.errors import missing_extra

_PIXELS_PER_CELL = 24
_FRAMES_PER_SECOND = 10


def register_minatar(env_id: str) -> None:
    """Registers MinAtar's games, if `env_id` is in their namespace."""
    if not env_id.startswith("MinAtar/") or "MinAtar/Breakout-v0" in gymnasium.registry:
        return
    try:
        from minatar.gym import register_envs
    except ImportError as error:
        raise missing_extra(env_id, "minatar") from error
    register_envs()


def is_minatar(entry: Registration) -> bool:
    """Whether `entry` makes one of MinAtar's games."""
    return str(entry.entry_point).startswith("minatar.")


def make_minatar(entry: Registration, **options: Any) -> gymnasium.Env:
    """The game of `entry`. Made from an entry, a `-v0` id is not reported as out of date."""
    return _Mended(gymnasium.make(entry, disable_env_checker=True, **options))


class _Mended(gymnasium.Wrapper):
    """Makes a seed decide the whole episode, time limits truncate, and pictures easy to see."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.metadata = env.metadata | {"render_fps": _FRAMES_PER_SECOND}
        self._is_timed = self.get_wrapper_attr("game").game_name() == "freeway"

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            # A sticky first action would repeat the last one of whatever was played before.
            self.get_wrapper_attr("game").last_action = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        # Only a hidden clock ends Freeway. As a terminal state, it would give a value of 0 to an
        # ordinary position, and in all parallel games at once.
        if self._is_timed:
            terminated, truncated = False, terminated or truncated
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        picture = self.env.render()
        if self.render_mode != "rgb_array":
            return picture
        cells = np.rint(255 * np.asarray(picture)).astype(np.uint8)
        return cells.repeat(_PIXELS_PER_CELL, axis=0).repeat(_PIXELS_PER_CELL, axis=1)
