"""What every job that trains a policy shares: validation, the best so far, export and the score."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.agents import Agent, Learner
from rltk.envs.outcomes import Outcomes
from rltk.envs.source import EnvSource
from rltk.envs.vector import WorkerDied
from rltk.errors import UserError
from rltk.graph import parameter_summaries
from rltk.graph.products import largest_product
from rltk.runs.best import BestPolicy
from rltk.runs.job import Job, Totals
from rltk.runs.warm_start import WarmStart
from rltk.settings import ControlSettings, EvaluationSettings
from rltk.settings.values import names_in
from rltk.training import evaluation
from rltk.training.acting import GreedyActor, greedy_signature
from rltk.training.drivers.driver import Driver
from rltk.training.export import GRAPH, export_policy, load_policy, policy_graph

# Compiling takes about as long as it saves on this many small gradient steps. A step whose largest
# product has the second number of multiplications saves twice as much.
_STEPS_TO_REPAY, _PRODUCTS_OF_A_SMALL_STEP = 3_000, 2**21


def compiles_updates(control: ControlSettings, learner: Learner, steps: int) -> bool:
    """What `compile_updates` chooses for a run of so many steps."""
    if control.compile_updates != "auto":
        return control.compile_updates == "always"
    # Counts decide this, not a clock, since compiled updates draw other numbers.
    gradient_steps = learner.cadence.updates_by(steps) * learner.steps_per_update
    saving = gradient_steps * (1 + largest_product() / _PRODUCTS_OF_A_SMALL_STEP)
    return not control.device and saving >= _STEPS_TO_REPAY


class PolicyJob(Job):
    """Trains with a driver. Callbacks may use its `policy`, `learner` and `spec`.

    A subclass's constructor calls this one, builds a driver, and gives it to `adopt`. Without a
    `source`, the policy is exported but never played.
    """

    def __init__(
        self,
        source: EnvSource | None,
        settings: EvaluationSettings,
        control: ControlSettings,
        seed: int,
    ) -> None:
        self._evaluating, self._control, self._seed = settings, control, seed
        self._stack, self._played_in = contextlib.ExitStack(), source
        self.eval_every, self._log_info = settings.eval_every, names_in(control.log_info)
        self._has_warned_of_cuts = False
        own = [f"info/{name}" for name in Outcomes(self._log_info).names]
        self.curve_metrics = ("episode_return", "eval_return_mean", *own)
        if source:
            self._step_cap = evaluation.step_cap(source, settings.eval_max_steps)
            evaluation.require_explorable(source.spec, settings.eval_epsilon)

    def adopt(self, agent: Agent, driver: Driver, flags: Mapping[str, str]) -> None:
        """Builds all that follows from the `driver` of `agent`, in a run with these `flags`."""
        settings, init_from = self._evaluating, self._control.init_from
        self._driver, self.max_stops = driver, driver.max_stops
        self._stack.callback(driver.close)
        self.policy, self.learner, self.spec = driver.policy, driver.learner, driver.spec
        self._signature = greedy_signature(driver.policy, driver.spec)
        self._warm_start = (
            WarmStart(init_from, driver.policy_variables, flags) if init_from else None
        )
        self.checkpoint_notes = {GRAPH: policy_graph(agent.make_policy, driver.spec)}
        self._variables = [driver.step, *driver.policy_variables]
        self._best = BestPolicy(self._variables) if settings.keep_best else None
        if tf.trainable_variables():
            self.summaries = _weight_summaries(settings.summary_pattern)
        self.scalar_summaries = driver.learner.summaries
        if self._played_in:
            most = max(settings.eval_episodes, settings.validation_episodes * bool(self.eval_every))
            self._envs = self._played_in.host_envs(min(most, evaluation.MAX_ENVS))
            self._stack.callback(self._envs.close)

    def start(self, session: tf.Session) -> None:
        self._session = session
        self._actor = GreedyActor(self._signature, self.spec, session)
        if self._warm_start:
            self._warm_start.load(session)
        self.load_experience(session)
        self._driver.check_stop = self.check_stop
        self._driver.start(session)

    def load_experience(self, session: tf.Session) -> None:
        """Gives the learner any data that it has before the driver starts."""
        return None

    def advance(self, until: int) -> tuple[int, Totals]:
        return self._driver.advance(until)

    def advance_through(self, stops: Sequence[int]) -> Iterator[tuple[int, Totals]]:
        return self._driver.advance_through(stops)

    def updates_by(self, step: int) -> int:
        return self._driver.learner.cadence.updates_by(step)

    def evaluate(self) -> dict[str, float]:
        if not self._played_in:
            return {}
        returns, cut, _ = played = self.validate()
        if cut and not self._has_warned_of_cuts:
            self._has_warned_of_cuts = True
            evaluation.warn_of_cuts(cut, len(returns), self._step_cap, "validation episodes")
        if self._best:
            self._best.offer(self._session, returns.mean())
        return played.scores()

    def validate(self) -> evaluation.Played:
        """Plays the validation episodes, and sets `evaluation_cost`."""
        self.evaluation_cost = 0
        return self._play(self._actor, validation=True)

    def finish(self, folder: Path) -> dict[str, Any]:
        kept, best = self._variables, self._best
        if best and not best.is_beaten_by(self._session, self.validate().returns.mean()):
            kept = best.copies
        names = [variable.op.name for variable in self._variables]
        values = dict(zip(names, self._session.run(kept), strict=True))
        export_policy(self.checkpoint_notes[GRAPH], values, folder / "policy")
        result: dict[str, Any] = {"compiled_updates": self._driver.has_compiled_updates}
        if self._played_in:
            # The score is that of the file which users get.
            with contextlib.closing(load_policy(folder / "policy", self.spec)) as exported:
                returns, cut, _ = played = self._play(exported)
            evaluation.warn_of_cuts(cut, len(returns), self._step_cap)
            result |= played.scores() | {"eval_episodes": len(returns), "eval_episodes_cut": cut}
        if best:
            last = returns if kept is self._variables else self._play(self._actor).returns
            result |= evaluation.return_scores("last", last) | {"policy_step": int(values["step"])}
        return result | {"updates": self.updates_by(int(self._session.run(self._driver.step)))}

    def close(self) -> None:
        self._stack.close()

    def _before_step(self) -> None:
        self.evaluation_cost += self._envs.num_envs
        self.check_stop()

    def _play(self, actor: GreedyActor, validation: bool = False) -> evaluation.Played:
        settings = self._evaluating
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


def _weight_summaries(pattern: str) -> tf.Tensor:
    try:
        return parameter_summaries(tf.trainable_variables(), pattern)
    except (ValueError, re.error) as error:
        raise UserError(f"--summary_pattern={pattern}: {error}") from error
