"""The swarm planner in a run folder."""

from collections.abc import Callable
from typing import Any

from rltk.envs import EnvSource
from rltk.errors import collecting_warnings
from rltk.planning.job import SwarmJob
from rltk.planning.presets import apply_preset
from rltk.planning.search import Rules
from rltk.planning.settings import PlaySettings, SwarmSettings
from rltk.runs import run_job
from rltk.settings import EnvSettings, RunSettings
from rltk.settings.resuming import resumed


@collecting_warnings()
def train_swarm(
    run: RunSettings,
    env: EnvSettings,
    search: SwarmSettings,
    play: PlaySettings,
    *,
    make_env: Callable[..., Any] | None = None,
    rules: Rules | None = None,
) -> dict[str, Any]:
    """Plays by planning, with no learning, and records the games. Returns result.json.

    `make_env` is as in `rltk.training.train_agent`, and `rules` as in `Planner`.
    """
    run, env, search, play = resumed(run, env, search, play)
    source = EnvSource(env, make_env)
    search, play = apply_preset(search, play, source)
    recorded = [env, search, play]
    return run_job("swarm", lambda: SwarmJob(source, search, play, run.seed, rules), run, recorded)
