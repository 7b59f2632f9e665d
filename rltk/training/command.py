"""A whole command from an agent class. TensorFlow is imported only once it runs."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rltk.errors import UserError
from rltk.settings import (
    ActorSettings,
    AgentSettings,
    Command,
    ControlSettings,
    EnvSettings,
    NetworkSettings,
    RunSettings,
    Settings,
    load_callable,
    setting,
)
from rltk.settings.flagfile import RECIPES
from rltk.settings.resuming import from_stored
from rltk.settings.startup import choose_kernels, load_tensorflow

if TYPE_CHECKING:
    from rltk.agents import Agent


class AgentChoice(Settings):
    """Your own agent."""

    agent: str = setting(
        "",
        "module:Class, an agent to train instead. The fields of its settings_class become flags.",
        before="",
    )


def agent_command(
    agent: "type[Agent]", *, name: str | None = None, about: str | None = None, **defaults: Any
) -> Command:
    """A command that trains `agent`, with all the flags of `experiments.dqn` that it can use.

    Args:
        agent: A class that takes `(settings, network)` and has a `settings_class`, whose fields
            become flags, such as any `StandardAgent`. Or an `Agent` class without arguments.
        name: The kind of run, which a run folder records; by default the class's name.
        about: The text that `--help` starts with; by default the class's docstring.
        **defaults: The command's own defaults for any flags, such as `num_envs=8`.
    """
    _require_usable(agent, f"agent_command({getattr(agent, '__name__', agent)})")
    return AgentCommand(
        name or agent.__name__,
        lambda: agent,
        getattr(agent, "settings_class", None),
        about=about or inspect.getdoc(agent),
        has_actors=agent.learns_from_actors,
        defaults={**agent.flag_defaults, **defaults},
    )


class AgentCommand(Command):
    """`agent_command`, for an agent that `load` imports only when it is needed."""

    def __init__(
        self,
        name: str,
        load: "Callable[[], type[Agent]]",
        method: type[Settings] | None,
        *,
        about: str | None,
        has_actors: bool = False,
        defaults: dict[str, Any],
    ) -> None:
        self._name, self._load, self._defaults = name, load, defaults
        self._method_defaults = _defaults_of(method) if method else {}
        groups = self._make_groups(method, has_actors)
        if unknown := defaults.keys() - {x for group in groups for x in _defaults_of(group)}:
            raise ValueError(f"agent_command: {name} has no flag {min(unknown)}")
        super().__init__(self._train, groups, about=about, recipes=RECIPES)

    def _groups_for(self, argv: Sequence[str]) -> Sequence[type[Settings]]:
        # Kernels must be chosen before the user's module imports TensorFlow.
        first = self._peek(argv, [RunSettings, AgentChoice])
        if not first["agent"]:
            return self.groups
        choose_kernels(first["onednn"])
        agent = _load_agent(first["agent"])
        groups = self._make_groups(getattr(agent, "settings_class", None), agent.learns_from_actors)
        return [_with_defaults(group, dict(agent.flag_defaults)) for group in groups]

    def _make_groups(self, method: type[Settings] | None, has_actors: bool) -> list[type[Settings]]:
        common: list[type[Settings]] = [
            RunSettings,
            EnvSettings,
            AgentSettings,
            ControlSettings,
            AgentChoice,
        ]
        common += [NetworkSettings] if method else []
        common += [ActorSettings] if has_actors else []
        groups = [_with_defaults(group, self._defaults) for group in common]
        if not method:
            return groups
        own = _defaults_of(method)
        if taken := own.keys() & {name for group in common for name in _defaults_of(group)}:
            raise UserError(f"{method.__name__} declares --{min(taken)}, which every agent has")
        # A default that the user's settings class chose for itself stands.
        shared = {x for x, default in self._method_defaults.items() if own.get(x) == default}
        defaults = {name: value for name, value in self._defaults.items() if name in shared}
        return [*groups, _with_defaults(method, defaults)]

    def policy_graph(self, flags: Mapping[str, str]) -> str:
        """Builds the policy of a run with these flags, whose checkpoints do not hold its graph."""
        from rltk.envs import EnvSource
        from rltk.training.export import policy_graph

        _, env, _, _, choice, *rest = (from_stored(group, flags) for group in self.groups)
        assert isinstance(env, EnvSettings) and isinstance(choice, AgentChoice)
        return policy_graph(self._make_agent(choice, rest).make_policy, EnvSource(env).spec)

    def _make_agent(self, choice: AgentChoice, rest: Sequence[Settings]) -> "Agent":
        agent_class: Any = _load_agent(choice.agent) if choice.agent else self._load()
        networks = [group for group in rest if isinstance(group, NetworkSettings)]
        return agent_class(rest[-1], network_of(networks[0])) if networks else agent_class()

    def _train(
        self,
        run: RunSettings,
        env: EnvSettings,
        driving: AgentSettings,
        control: ControlSettings,
        choice: AgentChoice,
        *rest: Settings,
    ) -> None:
        load_tensorflow()
        from rltk.training.train import train_agent

        train_agent(
            self._make_agent(choice, rest),
            run,
            env,
            driving,
            settings=[choice, *(group for group in rest if isinstance(group, NetworkSettings))],
            command=self._name,
            actors=next((group for group in rest if isinstance(group, ActorSettings)), None),
            control=control,
        )


def _load_agent(reference: str) -> "type[Agent]":
    return _require_usable(load_callable("agent", reference), f"--agent={reference}")


def _require_usable(found: Any, label: str) -> "type[Agent]":
    from rltk.agents import Agent, StandardAgent

    if not (inspect.isclass(found) and issubclass(found, Agent)):
        raise UserError(f"{label}: expected a subclass of rltk.agents.Agent")
    missing = sorted(found.__abstractmethods__)
    if issubclass(found, StandardAgent):
        parts = {
            "settings_class": "__init__",
            "policy_class": "make_policy",
            "learner_class": "make_learner",
        }
        missing += [
            part
            for part, user in parts.items()
            if not hasattr(found, part) and getattr(found, user).__module__.startswith("rltk.")
        ]
    if missing:
        raise UserError(f"{label}: the class does not define {', '.join(missing)}")
    arguments = ["settings", "network"] if hasattr(found, "settings_class") else []
    try:
        inspect.signature(found).bind(*arguments)
    except TypeError:
        raise UserError(
            f"{label}: the class must take (settings, network) and have a settings_class, or else "
            "take no arguments"
        ) from None
    return found


def network_of(settings: NetworkSettings) -> Callable[..., Any]:
    """The network that these settings describe."""
    from rltk.networks import FeedForward, with_image_layout

    if settings.network:
        return load_callable("network", settings.network)
    numbers = settings.convolution_layers if settings.convolutions == "auto" else ()
    layers = tuple(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
    network = functools.partial(
        FeedForward,
        hidden=settings.hidden,
        activation=settings.activation,
        convolutions=layers or settings.convolutions,
        layer_norm="dense" if settings.hidden_norm == "dense" else settings.hidden_norm == "layer",
        input_width=settings.input_width,
        weight_init=settings.weight_init,
    )
    return with_image_layout(network, settings.image_layout)


def _defaults_of(group: type[Settings]) -> dict[str, Any]:
    return {field.name: field.metadata["default"] for field in dataclasses.fields(group)}


def _with_defaults(group: type[Settings], defaults: dict[str, Any]) -> type[Settings]:
    return group.with_defaults(**{x: defaults[x] for x in _defaults_of(group) if x in defaults})
