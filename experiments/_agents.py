"""What the commands that train an agent share."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import rltk
from rltk.settings import (
    ActorSettings,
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
    agent_name: str,
    argv: Sequence[str] | None,
    about: str | None,
    has_actors: bool = False,
    **defaults: Any,
) -> int:
    """Trains the agent of that name in `rltk.agents`, and returns the exit status.

    `defaults` replace those of the flags that all agents share.
    """

    def run(
        run: RunSettings,
        env: EnvSettings,
        driving: AgentSettings,
        network: NetworkSettings,
        method: Settings,
        actors: ActorSettings | None = None,
    ) -> None:
        train_agent = rltk.training.train_agent
        if network.network:
            factory = load_callable("network", network.network)
        else:
            factory = functools.partial(
                rltk.networks.FeedForward,
                hidden=network.hidden,
                activation=network.activation,
                convolutions=network.convolutions,
                input_width=network.input_width,
            )
            factory = rltk.networks.with_image_layout(factory, network.image_layout)
        agent = getattr(rltk.agents, agent_name)(method, factory)
        train_agent(agent, run, env, driving, settings=[network], command=command, actors=actors)

    shared = (RunSettings, EnvSettings, AgentSettings, NetworkSettings)
    groups = [_with_own_defaults(group, defaults) for group in shared]
    groups += [method_settings, ActorSettings] if has_actors else [method_settings]
    return run_command(run, groups, argv, about=about, recipes=RECIPES)


def _with_own_defaults(group: type[Settings], defaults: dict[str, Any]) -> type[Settings]:
    names = {field.name for field in dataclasses.fields(group)} & defaults.keys()
    return group.with_defaults(**{name: defaults[name] for name in names})
