"""What the commands that train an agent share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import rltk
from rltk.settings import (
    AgentSettings,
    EnvSettings,
    NetworkSettings,
    RunSettings,
    Settings,
    run_command,
)
from rltk.settings.loading import load_callable

from . import RECIPES


def agent_command(
    command: str,
    method_settings: type[Settings],
    make_agent: Callable[[Any, Any], Any],
    argv: Sequence[str] | None,
    about: str | None,
) -> int:
    """Trains `make_agent(settings, network)` as the flags say, and returns the exit status."""

    def run(
        run: RunSettings,
        env: EnvSettings,
        driving: AgentSettings,
        network: NetworkSettings,
        method: Settings,
    ) -> None:
        train_agent = rltk.training.train_agent
        if network.network:
            factory = load_callable("network", network.network)
        else:
            factory = functools.partial(rltk.networks.MLP, hidden=network.hidden)
        agent = make_agent(method, factory)
        train_agent(agent, run, env, driving, settings=[network], command=command)

    groups = [RunSettings, EnvSettings, AgentSettings, NetworkSettings, method_settings]
    return run_command(run, groups, argv, about=about, recipes=RECIPES)
