"""An agent as a job: a driver, validation, the best policy so far, export and the final score."""

import contextlib
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.agents import Agent, Cadence, Learner, ReplayLearner
from rltk.envs.outcomes import Outcomes
from rltk.envs.source import EnvSource
from rltk.envs.vector import WorkerDied
from rltk.errors import UserError, warn
from rltk.files import user_path
from rltk.graph import parameter_summaries
from rltk.graph.devices import device_name, placed_on
from rltk.graph.products import largest_product
from rltk.graph.programs import COMPILE_ERRORS
from rltk.runs.best import BestPolicy
from rltk.runs.job import Job, Totals, evaluation_period
from rltk.runs.warm_start import WarmStart
from rltk.settings import ActorSettings, AgentSettings, ControlSettings, RunSettings
from rltk.settings.learning import ReplaySettings
from rltk.settings.values import names_in
from rltk.training import evaluation
from rltk.training.acting import GreedyActor, greedy_signature
from rltk.training.demonstrations import Demonstrations
from rltk.training.drivers.compiled import CompiledDriver
from rltk.training.drivers.driver import Driver
from rltk.training.drivers.fed import FedDriver
from rltk.training.drivers.host import HostDriver
from rltk.training.drivers.ray_actors import ActorDriver
from rltk.training.export import GRAPH, export_policy, load_policy, policy_graph
from rltk.training.graph_evaluation import MAX_STEPS, GraphEvaluation

# Compiling takes about as long as it saves on this many small gradient steps. A step whose largest
# product has the second number of multiplications saves twice as much.
_STEPS_TO_REPAY, _PRODUCTS_OF_A_SMALL_STEP = 3_000, 2**21
# A step of validation in the graph costs at most this share of a training step.
_GRAPH_STEP_COST = 0.25


def _repays_compiling(learner: Learner, steps: int) -> bool:
    """Counts decide this, not a clock, since compiled updates draw other numbers."""
    gradient_steps = learner.cadence.updates_by(steps) * learner.steps_per_update
    return gradient_steps * (1 + largest_product() / _PRODUCTS_OF_A_SMALL_STEP) >= _STEPS_TO_REPAY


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


def _weight_summaries(pattern: str) -> tf.Tensor:
    try:
        return parameter_summaries(tf.trainable_variables(), pattern)
    except (ValueError, re.error) as error:
        raise UserError(f"--summary_pattern={pattern}: {error}") from error


class AgentJob(Job):
    """Trains `agent`. Callbacks may use its `policy`, `learner` and `spec`."""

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
        self._agent = agent.for_actors(actors.replay_shares) if actors.replay_shares > 1 else agent
        self._source, self._settings, self._seed = source, settings, run.seed
        self.eval_every = settings.eval_every
        self._step_cap = evaluation.step_cap(source, settings.eval_max_steps)
        self._has_warned_of_cuts = False
        evaluation.require_explorable(source.spec, settings.eval_epsilon)
        self._log_info = names_in(control.log_info)
        own = [f"info/{name}" for name in Outcomes(self._log_info).names]
        self.curve_metrics = ("episode_return", "eval_return_mean", *own)
        with placed_on(device_name(control.device), settings.driver == "compiled"):
            self._driver = driver = self._make_driver(actors)
            self._signature = greedy_signature(driver.policy, source.spec)
            self._in_graph = self._make_graph_evaluation(run.steps)
            is_repaid = not control.device and _repays_compiling(driver.learner, run.steps)
            compiles = {"auto": is_repaid, "always": True, "never": False}[control.compile_updates]
            if compiles and isinstance(driver, FedDriver):
                driver.compile_updates()
        self.max_stops = driver.max_stops
        self.policy, self.learner, self.spec = driver.policy, driver.learner, driver.spec
        self._demonstrations = self._read_demonstrations(_check_shares(self._driver, actors))
        self._warm_start = (
            WarmStart(control.init_from, driver.policy_variables, flags)
            if control.init_from
            else None
        )
        self.checkpoint_notes = {GRAPH: policy_graph(agent.make_policy, source.spec)}
        self._variables = [self._driver.step, *self._driver.policy_variables]
        self._best = BestPolicy(self._variables) if settings.keep_best else None
        if tf.trainable_variables():
            self.summaries = _weight_summaries(settings.summary_pattern)
        self.scalar_summaries = self._driver.learner.summaries
        most = max(settings.eval_episodes, settings.validation_episodes * bool(self.eval_every))
        self._envs = source.host_envs(min(most, evaluation.MAX_ENVS))

    def start(self, session: tf.Session) -> None:
        settings, why = self._settings, self._source.why_host
        reason = f": {why}" if why and settings.driver == "host" else ""
        print(f"Using the {settings.driver} driver{reason}.", file=sys.stderr)
        self._session = session
        self._actor = GreedyActor(self._signature, self._source.spec, session)
        if self._warm_start:
            self._warm_start.load(session)
        if self._demonstrations:
            self._demonstrations.load(session)
        self._driver.check_stop = self.check_stop
        self._driver.start(session)
        try:
            if self._in_graph:
                self._in_graph.start(session)
        except COMPILE_ERRORS:
            self._in_graph = None

    def advance(self, until: int) -> tuple[int, Totals]:
        return self._driver.advance(until)

    def advance_through(self, stops: Sequence[int]) -> Iterator[tuple[int, Totals]]:
        return self._driver.advance_through(stops)

    def updates_by(self, step: int) -> int:
        return self._driver.learner.cadence.updates_by(step)

    def evaluate(self) -> dict[str, float]:
        returns, cut, _ = played = self._validate()
        if cut and not self._has_warned_of_cuts:
            self._has_warned_of_cuts = True
            evaluation.warn_of_cuts(cut, len(returns), self._step_cap, "validation episodes")
        if self._best:
            self._best.offer(self._session, returns.mean())
        return played.scores()

    def finish(self, folder: Path) -> dict[str, Any]:
        kept, best = self._variables, self._best
        if best and not best.is_beaten_by(self._session, self._validate().returns.mean()):
            kept = best.copies
        names = [variable.op.name for variable in self._variables]
        values = dict(zip(names, self._session.run(kept), strict=True))
        export_policy(self.checkpoint_notes[GRAPH], values, folder / "policy")
        # The score is that of the file which users get.
        with contextlib.closing(load_policy(folder / "policy", self._source.spec)) as exported:
            returns, cut, _ = played = self._play(exported)
        evaluation.warn_of_cuts(cut, len(returns), self._step_cap)
        result: dict[str, Any] = {"driver": self._settings.driver}
        result["compiled_updates"] = self._driver.has_compiled_updates
        result |= played.scores()
        result |= {"eval_episodes": len(returns), "eval_episodes_cut": cut}
        if best:
            last = returns if kept is self._variables else self._play(self._actor).returns
            result |= evaluation.return_scores("last", last) | {"policy_step": int(values["step"])}
        step, cadence = int(self._session.run(self._driver.step)), self._driver.learner.cadence
        if not cadence.updates_by(step):
            _warn_of_no_update(cadence, step)
        return result | {"updates": cadence.updates_by(step)}

    def close(self) -> None:
        self._driver.close()
        self._envs.close()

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

    def _make_graph_evaluation(self, steps: int) -> GraphEvaluation | None:
        settings, cap = self._settings, self._step_cap
        is_due = (
            settings.keep_best
            or 0 < evaluation_period(self.eval_every) <= steps + settings.num_envs
        )
        if not (is_due and settings.driver == "compiled" and cap <= MAX_STEPS):
            return None
        seed = evaluation.episode_seed(self._seed, validation=True)
        policy = self._driver.policy
        return GraphEvaluation(policy, self._source, settings, seed, cap, self._log_info)

    def _validate(self) -> evaluation.Played:
        if not self._in_graph:
            self.evaluation_cost = 0
            return self._play(self._actor, validation=True)
        played = self._in_graph.play(self.check_stop)
        self.evaluation_cost = int(_GRAPH_STEP_COST * self._in_graph.steps)
        return played

    def _before_step(self) -> None:
        self.evaluation_cost += self._envs.num_envs
        self.check_stop()

    def _read_demonstrations(self, shares: int) -> Demonstrations | None:
        own, driver = getattr(self._agent, "settings", None), self._driver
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

    def _play(self, actor: GreedyActor, validation: bool = False) -> evaluation.Played:
        settings = self._settings
        try:
            return evaluation.play_episodes(
                actor,
                self._envs,
                settings.validation_episodes if validation else settings.eval_episodes,
                evaluation.episode_seed(self._seed, validation),
                self._step_cap,
                self._before_step,
                settings.eval_epsilon,
                self._log_info,
            )
        except WorkerDied:
            self.check_stop()
            raise
