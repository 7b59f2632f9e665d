"""Training an agent in a run folder."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rltk.agents import Agent, StandardAgent
from rltk.envs.source import EnvSource
from rltk.errors import UserError, collecting_warnings, warn
from rltk.files import user_path
from rltk.graph.devices import device_name
from rltk.runs import Callback
from rltk.runs.flag_checks import flag_texts
from rltk.runs.folder import checkpoint_paths
from rltk.runs.loop import run_job
from rltk.settings import (
    ActorSettings,
    AgentSettings,
    ControlSettings,
    EnvSettings,
    RunSettings,
    Settings,
)
from rltk.settings.resuming import as_stored
from rltk.training.agent_job import AgentJob
from rltk.training.callbacks import callbacks_of

AgentType = TypeVar("AgentType", bound=Agent)


@collecting_warnings()
def train_agent(
    agent: Agent,
    run: RunSettings,
    env: EnvSettings | None = None,
    driving: AgentSettings | None = None,
    *,
    settings: Sequence[Settings] = (),
    command: str | None = None,
    make_env: Callable[..., Any] | None = None,
    actors: ActorSettings | None = None,
    control: ControlSettings | None = None,
    callbacks: Sequence[Callback] = (),
) -> dict[str, Any]:
    """Trains, exports and scores `agent` in a run folder, and returns result.json.

    Args:
        agent: The method.
        run: The folder, seed, length and periods.
        env: The environment.
        driving: The driver, the number of environments and evaluation.
        settings: Further settings to record. `agent.settings`, if it has any, is always recorded.
        command: The kind of run; by default the agent's class name.
        make_env: Takes the place of `env.env`: a function that returns a new Gymnasium
            environment, vector environment or `GraphEnv` on each call.
        actors: Ray actors that step the environments, with weights that lag. That suits
            `IMPALAAgent` and agents with replay; other on-policy agents refuse them.
        control: A warm start, an early stop, `info` to log, the device and compiling.
        callbacks: Called before those of `control`.
    """
    kept = functools.partial(as_stored, logdir=run.logdir)
    agent, run = with_stored_settings(agent, run.logdir), kept(run)
    source = EnvSource(kept(env or EnvSettings()), make_env)
    acting = kept(actors or ActorSettings())
    acting = dataclasses.replace(acting, replay_shares=acting.replay_shares or acting.actors or 1)
    controls = kept(control or ControlSettings())
    prefers_host = bool(acting.actors or device_name(controls.device))
    resolved = _resolve(kept(driving or AgentSettings()), source, acting, prefers_host)
    own = getattr(agent, "settings", None)
    recorded = [source.settings, resolved, *(kept(group, only_new=True) for group in settings)]
    recorded += [own] if isinstance(own, Settings) else []
    recorded += [acting] if actors or acting.replay_shares > 1 else []
    recorded += [controls] if control or controls.init_from else []
    used = without_spent_start(controls, run)
    return run_job(
        command or type(agent).__name__,
        lambda: AgentJob(agent, source, resolved, run, acting, used, flag_texts(recorded)),
        run,
        recorded,
        callbacks=[*callbacks, *callbacks_of(controls, resolved)],
    )


def without_spent_start(control: ControlSettings, run: RunSettings) -> ControlSettings:
    """A run that has begun no longer needs the one that it started from."""
    has_begun = run.logdir and checkpoint_paths(user_path(run.logdir) / "checkpoints")
    return dataclasses.replace(control, init_from="") if has_begun else control


def with_stored_settings(agent: AgentType, logdir: str) -> AgentType:
    """`agent`, with the values of the run in `logdir` where its settings have defaults."""
    # A constructor of the user's may have made other things from the settings.
    if isinstance(agent, StandardAgent) and type(agent).__init__ is StandardAgent.__init__:
        settings = as_stored(agent.settings, logdir)
        if settings is not agent.settings:
            agent = copy.copy(agent)
            agent.settings = settings
    return agent


def _resolve(
    settings: AgentSettings, source: EnvSource, actors: ActorSettings, prefers_host: bool
) -> AgentSettings:
    """`settings` with the driver and the number of environments that will really be used."""
    if settings.driver == "compiled" and actors.actors:
        raise UserError("--driver=compiled runs in one process, so it needs --actors=0")
    if settings.driver == "compiled" and source.graph_env is None:
        raise UserError(f"--driver=compiled is not possible: {source.why_host}")
    [default] = (
        x.metadata["default"] for x in dataclasses.fields(settings) if x.name == "num_envs"
    )
    if source.vector_size and settings.num_envs not in (1, default, source.vector_size):
        raise UserError(
            f"--num_envs={settings.num_envs}, but the vector environment has {source.vector_size}"
        )
    driver = settings.driver
    if driver == "auto":
        driver = "host" if source.why_host or prefers_host else "compiled"
    if driver == "compiled" and source.settings.vectorize == "async" and source.why_host:
        warn("with --driver=compiled, --vectorize=async applies only to evaluation")
    num_envs = source.vector_size or settings.num_envs
    return dataclasses.replace(settings, driver=driver, num_envs=num_envs)
