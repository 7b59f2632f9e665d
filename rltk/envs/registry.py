"""Gymnasium ids and in-graph environments: which is behind which."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.envs.registration import load_env_creator

from rltk.envs.adapter import make_registered
from rltk.envs.base import GraphEnv
from rltk.envs.bits import BitFlip
from rltk.envs.classic import Acrobot, CartPole, MountainCar, Pendulum
from rltk.envs.columns import Columns
from rltk.envs.pucks import Pucks
from rltk.envs.soccer import Soccer

TWINS: dict[str, type[GraphEnv]] = {
    "Acrobot-v1": Acrobot,
    "CartPole-v1": CartPole,
    "MountainCar-v0": MountainCar,
    "Pendulum-v1": Pendulum,
}
"""The in-graph copy of each Gymnasium id that has one."""


def _reference(item: Any) -> str:
    """`module:name`. Gymnasium can save a registration as JSON only if it holds no objects."""
    return f"{item.__module__}:{item.__name__}"


_ENTRY_POINT = _reference(make_registered)
_OPTIONS: dict[str, dict[str, Any]] = {
    "rltk/BitFlip-v0": {"graph_env": _reference(BitFlip)},
    "rltk/Columns-v0": {"graph_env": _reference(Columns)},
    "rltk/Pucks-v0": {"graph_env": _reference(Pucks)},
    "rltk/Soccer-v0": {"graph_env": _reference(Soccer), "team_size": 1},
    "rltk/Soccer2v2-v0": {"graph_env": _reference(Soccer), "team_size": 2},
}


def register_graph_envs() -> None:
    """Adds the ids of the `rltk` namespace to Gymnasium."""
    for env_id, options in _OPTIONS.items():
        gymnasium.register(env_id, _ENTRY_POINT, kwargs=options)


def graph_env_maker(entry: Registration) -> Callable[..., GraphEnv] | None:
    """The function that makes the `GraphEnv` behind `entry`, if there is one."""
    if entry.entry_point != _ENTRY_POINT:
        return None
    options = dict(entry.kwargs)
    make: Any = load_env_creator(options.pop("graph_env"))
    return functools.partial(make, **options)
