"""Gymnasium ids for the environments that exist only in the graph."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.envs.registration import load_env_creator

from rltk.envs.base import GraphEnv

# Named and not imported: stepping from the host takes a session, and those belong to `training`.
_ENTRY_POINT = "rltk.training.graph_env:make_registered"
_OPTIONS: dict[str, dict[str, Any]] = {
    "rltk/Columns-v0": {"graph_env": "rltk.envs:Columns"},
    "rltk/Pucks-v0": {"graph_env": "rltk.envs:Pucks"},
    "rltk/Soccer-v0": {"graph_env": "rltk.envs:Soccer", "team_size": 1},
    "rltk/Soccer2v2-v0": {"graph_env": "rltk.envs:Soccer", "team_size": 2},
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
