"""An agent on a dataset as a job."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent, Cadence, Learner, Policy, ReplayAgent, ReplayLearner
from rltk.envs import EnvSource, EnvSpec
from rltk.errors import UserError, warn
from rltk.graph import freeze_collection, make_key
from rltk.graph.devices import device_name, placed_on
from rltk.offline.dataset import Dataset
from rltk.offline.driver import UpdateDriver
from rltk.replay import DatasetSource
from rltk.runs.job import digest
from rltk.settings import ControlSettings, EvaluationSettings, RunSettings
from rltk.training.policy_job import PolicyJob, compiles_updates

_MOST_HELD_OUT_ROWS = 20_000


class _OnDataset(Agent):
    """`agent` with `source` in place of its replay, and an update on every step."""

    def __init__(self, agent: ReplayAgent, source: DatasetSource) -> None:
        self._agent = copy.copy(agent)
        vars(self._agent)["make_source"] = lambda *_: source

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> Policy:
        return self._agent.make_policy(spec, step)

    def make_learner(self, policy: Any, spec: EnvSpec, step: tf.Variable, num_envs: int) -> Learner:
        learner = self._agent.make_learner(policy, spec, step, num_envs)
        learner.cadence = Cadence(1)
        return learner


class OfflineJob(PolicyJob):
    """Trains `agent` on all but the `held_out` share of `dataset`, and plays it in any `source`."""

    def __init__(
        self,
        agent: ReplayAgent,
        dataset: Dataset,
        held_out: float,
        source: EnvSource | None,
        settings: EvaluationSettings,
        run: RunSettings,
        control: ControlSettings,
        flags: Mapping[str, str],
    ) -> None:
        super().__init__(source, settings, control, run.seed)
        if not source and (settings.keep_best or control.stop_at_return is not None):
            raise UserError("--keep_best and --stop_at_return need an --env to play in")
        self.curve_metrics = ("loss", "held_out/loss", *["eval_return_mean"] * bool(source))
        self.fingerprint = digest(dataset.columns[name] for name in sorted(dataset.columns))
        rows, held = dataset.split(held_out)
        if held_out and not len(held):
            warn(f"--held_out={held_out} of {len(dataset):,} rows is none, so no loss is held out")
        self._held_out = held[:: -(-len(held) // _MOST_HELD_OUT_ROWS) or 1]
        self._batch_size, returns = agent.settings.batch_size, dataset.episode_returns()
        self._about_data: dict[str, Any] = {
            "data_rows": len(dataset),
            "data_episodes": len(returns),
        }
        self._about_data |= {"data_return_mean": float(returns.mean())} if len(returns) else {}
        with placed_on(device_name(control.device), False):
            self._data = DatasetSource(agent.settings, dataset.transitions(), rows)
            driver = UpdateDriver(_OnDataset(agent, self._data), dataset.spec, run.seed)
            self._rows, learner = tf.placeholder(tf.int64, [None]), driver.learner
            assert isinstance(learner, ReplayLearner)
            with freeze_collection(tf.GraphKeys.UPDATE_OPS):
                self._losses = learner.validation_losses(
                    self._data.batch_at(self._rows), make_key(0)
                )
            if compiles_updates(control, learner, run.steps):
                driver.compile_updates()
        self.adopt(agent, driver, flags)

    def load_experience(self, session: tf.Session) -> None:
        session.run(self._data.initializer, self._data.feeds)

    def evaluate(self) -> dict[str, float]:
        return super().evaluate() | self._held_out_losses()

    def finish(self, folder: Path) -> dict[str, Any]:
        return super().finish(folder) | self._held_out_losses() | self._about_data

    def _held_out_losses(self) -> dict[str, float]:
        count, totals = len(self._held_out), dict[str, float]()
        for rows in np.split(self._held_out, range(self._batch_size, count, self._batch_size)):
            self.check_stop()
            losses = self._session.run(self._losses, {self._rows: rows}) if count else {}
            for name, mean in losses.items():
                totals[name] = totals.get(name, 0.0) + float(mean) * len(rows) / count
        return {f"held_out/{name}": mean for name, mean in totals.items()}
