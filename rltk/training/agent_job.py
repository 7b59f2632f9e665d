"""An agent in its environment as a job: which driver it gets, and what replay starts with."""

import math
import sys
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.agents import Agent, Cadence, ReplayLearner
from rltk.envs.source import EnvSource
from rltk.envs.spaces import spec_as_record
from rltk.errors import UserError, warn
from rltk.files import user_path
from rltk.graph.devices import device_name, placed_on
from rltk.graph.programs import COMPILE_ERRORS
from rltk.runs.job import evaluation_period
from rltk.settings import ActorSettings, AgentSettings, ControlSettings, RunSettings
from rltk.settings.learning import ReplaySettings
from rltk.training import evaluation
from rltk.training.demonstrations import Demonstrations
from rltk.training.drivers.compiled import CompiledDriver
from rltk.training.drivers.driver import Driver
from rltk.training.drivers.fed import FedDriver
from rltk.training.drivers.host import HostDriver
from rltk.training.drivers.ray_actors import ActorDriver
from rltk.training.graph_evaluation import MAX_STEPS, GraphEvaluation
from rltk.training.policy_job import PolicyJob, compiles_updates

SPEC = "spec"
"""The entry of a checkpoint's manifest that says what its replay holds."""
# A step of validation in the graph costs at most this share of a training step.
_GRAPH_STEP_COST = 0.25


def _check_shares(driver: Driver, settings: ActorSettings) -> int:
    """How many parts replay is split into. Warns unless each has one actor."""
    learner, shares, actors = driver.learner, settings.replay_shares, max(settings.actors, 1)
    if not isinstance(learner, ReplayLearner) or math.isinf(learner.source.max_actors):
        return 1
    if shares > actors:
        warn(f"{shares - actors} of replay's {shares} shares have no actor, so get no new steps")
    elif shares < actors:
        warn(
            f"{actors} actors have --replay_shares={shares}, so histories and n-step returns are "
            "cut wherever one actor's steps follow another's"
        )
    return shares


def _warn_of_no_update(cadence: Cadence, step: int) -> None:
    first = cadence.next_stop(max(cadence.start, 1) - 1)
    why = (
        f"once the --warmup of {cadence.start:,} steps is over"
        if cadence.start > step
        else f"because the agent learns once in {cadence.every:,} steps (--rollout_length times "
        "--num_envs, or --train_every)"
    )
    warn(
        f"no update was made in {step:,} steps, so the policy is untrained. The first is due at "
        f"step {first:,}, {why}; raise --steps"
    )


class AgentJob(PolicyJob):
    """Trains `agent` on what it plays."""

    counts = MappingProxyType({"episodes": "episode_return"})

    def __init__(
        self,
        agent: Agent,
        source: EnvSource,
        settings: AgentSettings,
        run: RunSettings,
        actors: ActorSettings,
        control: ControlSettings,
        flags: Mapping[str, str],
    ) -> None:
        super().__init__(source, settings, control, run.seed)
        self._agent = agent.for_actors(actors.replay_shares) if actors.replay_shares > 1 else agent
        self._source, self._settings = source, settings
        with placed_on(device_name(control.device), settings.driver == "compiled"):
            driver = self._make_driver(actors)
            self._in_graph = self._make_graph_evaluation(driver, run.steps)
            if isinstance(driver, FedDriver) and compiles_updates(
                control, driver.learner, run.steps
            ):
                driver.compile_updates()
        self._demonstrations = self._read_demonstrations(driver, _check_shares(driver, actors))
        self.adopt(agent, driver, flags)
        if isinstance(driver.learner, ReplayLearner):
            self.checkpoint_notes = {**self.checkpoint_notes, SPEC: spec_as_record(driver.spec)}

    def start(self, session: tf.Session) -> None:
        settings, why = self._settings, self._source.why_host
        reason = f": {why}" if why and settings.driver == "host" else ""
        print(f"Using the {settings.driver} driver{reason}.", file=sys.stderr)
        super().start(session)
        try:
            if self._in_graph:
                self._in_graph.start(session)
        except COMPILE_ERRORS:
            self._in_graph = None

    def load_experience(self, session: tf.Session) -> None:
        if self._demonstrations:
            self._demonstrations.load(session)

    def validate(self) -> evaluation.Played:
        if not self._in_graph:
            return super().validate()
        played = self._in_graph.play(self.check_stop)
        self.evaluation_cost = int(_GRAPH_STEP_COST * self._in_graph.steps)
        return played

    def finish(self, folder: Path) -> dict[str, Any]:
        result = {"driver": self._settings.driver} | super().finish(folder)
        if not result["updates"]:
            _warn_of_no_update(self.learner.cadence, int(self._session.run(self._driver.step)))
        return result

    def _make_driver(self, actors: ActorSettings) -> Driver:
        source, count = self._source, self._settings.num_envs
        if actors.actors:
            return ActorDriver(self._agent, source, count, self._seed, actors, self._log_info)
        if self._settings.driver == "host":
            return HostDriver(
                self._agent, source.host_envs(count, training=True), self._seed, self._log_info
            )
        assert source.graph_env
        return CompiledDriver(
            self._agent,
            source.graph_env,
            source.spec,
            count,
            self._seed,
            source.time_limit,
            self._log_info,
        )

    def _make_graph_evaluation(self, driver: Driver, steps: int) -> GraphEvaluation | None:
        settings, cap = self._settings, self._step_cap
        is_due = (
            settings.keep_best
            or 0 < evaluation_period(self.eval_every) <= steps + settings.num_envs
        )
        if not (is_due and settings.driver == "compiled" and cap <= MAX_STEPS):
            return None
        seed = evaluation.episode_seed(self._seed, validation=True)
        return GraphEvaluation(driver.policy, self._source, settings, seed, cap, self._log_info)

    def _read_demonstrations(self, driver: Driver, shares: int) -> Demonstrations | None:
        own = getattr(self._agent, "settings", None)
        if not (isinstance(own, ReplaySettings) and own.demonstrations):
            return None
        path = user_path(own.demonstrations)
        found = Demonstrations(path, driver.spec, driver.learner, driver.num_envs)
        if found.rows * shares > own.replay_size:
            raise UserError(
                f"{path} has {found.rows:,} rows, more than --replay_size={own.replay_size} holds"
                + f" in one of its {shares} shares" * (shares > 1)
            )
        self.fingerprint = found.fingerprint
        return found
