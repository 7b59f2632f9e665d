"""The search that `--search_preset=auto` chooses."""

import contextlib
import dataclasses
import sys
from typing import Any

import numpy as np
from gymnasium import spaces

from rltk.envs.host import Copies
from rltk.envs.source import EnvSource
from rltk.planning.game_planner import game_length, make_game
from rltk.planning.settings import PlaySettings, SwarmSettings
from rltk.settings.values import format_value

# These describe the game, and leave the search open.
_RULES = ("terminal", "penalty_kills", "reward_limit")
# Actions that change at every step cancel out in a system with inertia, and go nowhere.
_CONTROL: dict[str, Any] = {
    "walkers": 256,
    "horizon": 120,
    "repeat": 2,
    "action_persistence": 0.7,
    "action_spread": 3.0,
    "scale_observations": True,
}
# A wave searches once and plays its path as it is, so it needs more walkers and finer control.
_WAVE_PERSISTENCE, _WAVE_WALKERS, _WAVE_SAMPLES = 0.5, 4096, 2**21


def preset_search(search: SwarmSettings, play: PlaySettings, source: EnvSource) -> SwarmSettings:
    """`search`; or, if it changes no default and the game is a control task, one for those."""
    rules = {name: getattr(search, name) for name in _RULES}
    is_open = play.search_preset == "auto" and not play.prior
    if not (is_open and vars(search) == vars(SwarmSettings(**rules))):
        return search
    if not _has_continuous_state(source):
        return search
    values = dict(_CONTROL)
    if play.planner == "wave" and not play.replan_every:
        affordable = max(_WAVE_SAMPLES // game_length(source, play), search.walkers)
        values["walkers"] = min(affordable, _WAVE_WALKERS)
        values["action_persistence"] = _WAVE_PERSISTENCE
    flags = " ".join(f"--{name}={format_value(value)}" for name, value in values.items())
    print(f"The state is continuous, so --search_preset=auto gives {flags}.", file=sys.stderr)
    return dataclasses.replace(search, **values)


def _has_continuous_state(source: EnvSource) -> bool:
    space = source.spec.observation_space
    if source.spec.masked or not (isinstance(space, spaces.Box) and len(space.shape) == 1):
        return False
    # A puzzle may keep its whole numbers in floats.
    with contextlib.closing(make_game(source)) as env:
        observation = Copies([env], source.spec, restarts=False).reset(0)[0]
    return bool(np.any(observation != np.round(observation.astype(float))))
