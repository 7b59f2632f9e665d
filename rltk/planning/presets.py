"""The search that `--search_preset=auto` chooses."""

import contextlib
import dataclasses
import sys
from typing import Any

import numpy as np
from gymnasium import spaces

from rltk.envs.host import Copies
from rltk.envs.source import EnvSource
from rltk.planning.game_planner import make_game
from rltk.planning.settings import PlaySettings, SwarmSettings
from rltk.settings.values import format_value

# These describe the game, and leave the search open.
_RULES = ("terminal", "penalty_kills", "reward_limit")
# Actions that change at every step cancel out in a system with inertia, and go nowhere.
_CONTROL: dict[str, Any] = {
    "walkers": 256,
    "horizon": 120,
    "repeat": 2,
    "repeat_mean": 6.0,
    "action_persistence": 0.3,
    "action_spread": 3.0,
    "scale_observations": True,
}
# A wave's path is played as it is, so it needs more walkers and finer control.
_CONTROL_WAVE = _CONTROL | {
    "walkers": 1024,
    "horizon": 160,
    "repeat_mean": 0.0,
    "action_persistence": 0.5,
}
# Near an unstable balance, rounding alone takes the real game off a longer path.
_STEPS_OF_A_PATH = 50


def apply_preset(
    search: SwarmSettings, play: PlaySettings, source: EnvSource
) -> tuple[SwarmSettings, PlaySettings]:
    """The settings for a control task, if the game is one and `search` changes no default."""
    untouched = SwarmSettings(**{name: getattr(search, name) for name in _RULES})
    is_open = play.search_preset == "auto" and not play.prior and vars(search) == vars(untouched)
    if not (is_open and _has_continuous_state(source)):
        return search, play
    values = _CONTROL
    playing: dict[str, Any] = {}
    if play.planner == "wave":
        values, playing = _CONTROL_WAVE, {"replan_every": play.replan_every or _STEPS_OF_A_PATH}
    flags = " ".join(f"--{name}={format_value(x)}" for name, x in (values | playing).items())
    print(f"The state is continuous, so --search_preset=auto gives {flags}.", file=sys.stderr)
    return dataclasses.replace(search, **values), dataclasses.replace(play, **playing)


def _has_continuous_state(source: EnvSource) -> bool:
    space = source.spec.observation_space
    if source.spec.masked or not (isinstance(space, spaces.Box) and len(space.shape) == 1):
        return False
    # A puzzle may keep its whole numbers in floats.
    with contextlib.closing(make_game(source)) as env:
        observation = Copies([env], source.spec, restarts=False).reset(0)[0]
    return bool(np.any(observation != np.round(observation.astype(float))))
