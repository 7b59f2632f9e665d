"""What all ways of finding clusters share: the abstract MDP, its plans, and their scores."""

import abc
import contextlib
import json
import re
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import abstraction
from rltk.abstraction.findings import Findings, histogram_names
from rltk.abstraction.problem import Problem
from rltk.abstraction.settings import AbstractionSettings, PlanSettings
from rltk.abstraction.statistics import describe
from rltk.data import write_transitions
from rltk.data.transitions import Columns
from rltk.envs.source import EnvSource
from rltk.errors import UserError
from rltk.files import policy_folder, remove_file, write_text
from rltk.graph.types import Nest
from rltk.runs.saved_model import remove_model
from rltk.runs.supervised import SupervisedJob
from rltk.settings import format_flags
from rltk.settings.values import names_in
from rltk.training import evaluation
from rltk.training.export import export_policy, policy_graph
from rltk.training.saved import score_policy

_ROWS_AT_ONCE = 500


class AbstractionJob(SupervisedJob):
    """Learns to put states in clusters; then plans between those, and exports and scores the plans.

    `finish` may change variables, since the last checkpoint is written before it.

    Attributes:
        states: Placeholders for any number of prepared states, by column name.
    """

    def __init__(
        self, problem: Problem, settings: AbstractionSettings, plan: PlanSettings, seed: int
    ) -> None:
        self.problem, self.settings, self.plan, self.seed = problem, settings, plan, seed
        self.dataset, self.eval_every = problem.dataset, settings.eval_every
        train = self.dataset.train
        self.num_tasks, self.num_actions = train["q_values"].shape[1:]
        if self.num_tasks > 1 and not problem.tasks and plan.plan == "value_iteration":
            raise UserError(
                f"column q_values has {self.num_tasks} tasks, whose rewards must not be mixed in "
                "one plan; name them in --tasks, or use --plan=mean_q"
            )
        self._goals = {
            goal: self._checked_source(goal)
            for goal in names_in(",".join([*problem.tasks, plan.goals]))
        }
        self.products = self._product_names()
        self.states = {
            name: tf.placeholder(train[name].dtype, [None, *train[name].shape[1:]])
            for name in self.dataset.space
        }
        examples = self.build()
        super().__init__(examples, settings.batch_size, seed, held_out=self.dataset.validation)

    @abc.abstractmethod
    def build(self) -> Columns:
        """Makes the model, and returns the columns that `update` takes."""

    @abc.abstractmethod
    def settle(self) -> np.ndarray | None:
        """Fixes the clusters after training. Returns `[A, K, K]` transitions if it learned any."""

    @abc.abstractmethod
    def posterior(self, columns: Columns, prefix: str = "") -> np.ndarray:
        """`[N, K]` for the rows' states, or with the prefix `next_` for their next states."""

    @abc.abstractmethod
    def make_classifier(self) -> Callable[[Nest], tf.Tensor]:
        """`posterior` from an encoder's inputs, in another graph with our variables' names."""

    def parameters(self) -> dict[str, np.ndarray]:
        """What else belongs in abstraction.npz."""
        return {}

    def compute(self, fetch: tf.Tensor, columns: Columns, prefix: str = "") -> np.ndarray:
        """The value of `fetch`, a function of `states`, for every row."""
        parts = []
        for start in range(0, len(columns["action"]), _ROWS_AT_ONCE):
            self.check_stop()
            rows = slice(start, start + _ROWS_AT_ONCE)
            feeds = {state: columns[prefix + name][rows] for name, state in self.states.items()}
            with self.explaining_faults():
                parts.append(self.session.run(fetch, feeds))
        return np.concatenate(parts)

    def start(self, session: tf.Session) -> None:
        self._statistics = describe(self.dataset, self.settings.batch_size)
        for name, facts in self._statistics.items():
            print(f"{name}: {json.dumps(facts)}", file=sys.stderr)
        super().start(session)

    def finish(self, folder: Path) -> dict[str, Any]:
        problem, transitions = self.problem, self.settle()
        write_text(folder / "data.json", json.dumps(self._statistics, indent=2) + "\n")
        if problem.collected:
            write_transitions(folder / "transitions.npz", problem.collected)
        found = Findings(problem, self.plan, self.posterior, transitions, list(self._goals))
        self._drop_other_goals(folder)
        found.save(folder, self.parameters())
        values = self.session.run({v.op.name: v for v in tf.global_variables()})
        scores = found.scores()
        scores |= self._deliver(found.q_values, values, folder / "policy", problem.source, "eval")
        for goal, source in self._goals.items():
            path = folder / f"policy_{goal}"
            scores |= self._deliver(found.goal_q_values[goal], values, path, source, goal)
        if problem.source and problem.policies:
            scores |= self._play(policy_folder(problem.policies[0]), problem.source, "teacher")
        return scores | ({"eval_episodes": self.plan.eval_episodes} if problem.source else {})

    def _product_names(self) -> tuple[str, ...]:
        policies = ["policy", *(f"policy_{goal}" for goal in self._goals)]
        names = ["abstraction.npz", "clusters.png", "data.json", "histograms", "mdp.png", *policies]
        names += [f"histograms/{x}.png" for x in histogram_names(self.dataset, self._goals)]
        names += [f"{policy}/flags.cfg" for policy in policies if self.problem.source]
        return (*names, "transitions.npz") if self.problem.collected else tuple(names)

    def _checked_source(self, goal: str) -> EnvSource | None:
        train, name = self.dataset.train, f"reward_{goal}"
        if name not in train or not goal.replace("_", "a").isalnum() or goal in ("eval", "teacher"):
            known = [key.removeprefix("reward_") for key in train if key.startswith("reward_")]
            raise UserError(
                f"the goal {goal} needs a column {name}, and a name of letters and digits other "
                f"than eval or teacher; the rows have goals {', '.join(known) or '(none)'}"
            )
        if not (train[name] > 0).any():
            raise UserError(
                f"no training row reaches the goal {goal}: column {name} is never above 0"
            )
        if train[name].shape[1:] or train[name].max() < self.plan.goal_threshold:
            raise UserError(
                f"column {name} must have shape [N], and reach --goal_threshold="
                f"{self.plan.goal_threshold}; its largest is {train[name].max():.3g}"
            )
        return self.problem.source_for(goal)

    def _deliver(
        self,
        q_values: np.ndarray,
        values: dict[str, np.ndarray],
        path: Path,
        source: EnvSource | None,
        name: str,
    ) -> dict[str, float]:
        """Exports a plan, and scores the file if there is an environment."""

        def make_policy(*_: Any) -> abstraction.AbstractPolicy:
            classify, prepare = self.make_classifier(), self.dataset.live_inputs
            spec = self.problem.spec
            return abstraction.AbstractPolicy(
                lambda x: classify(prepare(x)), q_values, spec, self.plan
            )

        export_policy(policy_graph(make_policy, self.problem.spec, greedy=False), values, path)
        if not source:
            return {}
        write_text(path / "flags.cfg", format_flags(source.settings))
        return self._play(path, source, name)

    def _drop_other_goals(self, folder: Path) -> None:
        """Removes what an earlier finish wrote for goals that are no longer asked for."""
        with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
            with np.load(folder / "abstraction.npz") as tables:
                found = [re.fullmatch(r"q_values_(\w+)", name) for name in tables]
            for goal in {match[1] for match in found if match} - set(self._goals):
                remove_model(folder / f"policy_{goal}")
                remove_file(folder / f"histograms/cluster_rewards_{goal}.png")

    def _play(self, path: Path, source: EnvSource, name: str) -> dict[str, float]:
        own = self.plan
        returns = score_policy(
            path,
            source,
            own.eval_episodes,
            seed=self.seed,
            max_steps=own.eval_max_steps,
            epsilon=own.eval_epsilon,
            before_step=self.check_stop,
        )
        return evaluation.return_scores(name, returns)
