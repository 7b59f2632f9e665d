"""The search that a run gets when it chooses none."""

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
from rltk.settings.base import given_fields
from rltk.settings.values import format_value

# These describe the game, and leave the search open.
_RULES = frozenset({"terminal", "penalty_kills", "reward_limit"})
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
_CONTROL_WAVE = _CONTROL | {"walkers": 4096, "action_persistence": 0.5}


def suited_search(search: SwarmSettings, play: PlaySettings, source: EnvSource) -> SwarmSettings:
    """`search`; or, if it sets nothing and the game is a control task, one that suits those."""
    if given_fields(search) - _RULES or not _has_continuous_state(source):
        return search
    values = _CONTROL_WAVE if play.planner == "wave" and not play.replan_every else _CONTROL
    flags = " ".join(f"--{name}={format_value(value)}" for name, value in values.items())
    print(f"The state is continuous, so the search is {flags}.", file=sys.stderr)
    return dataclasses.replace(search, **values)


def _has_continuous_state(source: EnvSource) -> bool:
    space = source.spec.observation_space
    if source.spec.masked or not (isinstance(space, spaces.Box) and len(space.shape) == 1):
        return False
    # A puzzle may keep its whole numbers in floats.
    with contextlib.closing(make_game(source)) as env:
        observation = Copies([env], source.spec, restarts=False).reset(0)[0]
    return bool(np.any(observation != np.round(observation.astype(float))))
