"""Training an agent on logged data in a run folder."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from rltk.agents import ReplayAgent
from rltk.envs import EnvSource
from rltk.errors import UserError, collecting_warnings
from rltk.offline.dataset import Dataset
from rltk.offline.job import OfflineJob
from rltk.offline.loading import load_dataset
from rltk.offline.settings import DataSettings
from rltk.runs import Callback
from rltk.runs.flag_checks import flag_texts
from rltk.runs.loop import run_job
from rltk.settings import (
    ControlSettings,
    EnvSettings,
    EvaluationSettings,
    RunSettings,
    SequenceReplaySettings,
    Settings,
)
from rltk.settings.resuming import as_stored
from rltk.training.callbacks import callbacks_of
from rltk.training.train import with_stored_settings, without_spent_start


@collecting_warnings()
def train_offline(
    agent: ReplayAgent,
    run: RunSettings,
    data: DataSettings | None = None,
    env: EnvSettings | None = None,
    evaluation: EvaluationSettings | None = None,
    *,
    dataset: Dataset | None = None,
    settings: Sequence[Settings] | None = None,
    command: str | None = None,
    control: ControlSettings | None = None,
    callbacks: Sequence[Callback] = (),
) -> dict[str, Any]:
    """Trains and exports `agent` in a run folder, and returns result.json. A step is one update.

    Args:
        agent: Any agent that replays single steps, such as `IQLAgent`. The data take the place of
            replay, so the settings of replay's size, the warm-up and exploration do nothing.
        run: The folder, seed, length and periods.
        data: Where the data are, and how much of them is held out.
        env: An environment to score the policy in. Its spaces are then the data's.
        evaluation: How often held-out losses and scores are taken, and on how many episodes.
        dataset: Takes the place of `data.data`.
        settings: What to record in place of `agent.settings`.
        command: The kind of run; by default "offline" and the agent's class name.
        control: A warm start, an early stop, `info` to log, the device and compiling.
        callbacks: Called before those of `control`.
    """
    if not isinstance(agent, ReplayAgent):
        raise UserError(f"train_offline needs an agent with replay, not {type(agent).__name__}")
    if isinstance(agent.settings, SequenceReplaySettings):
        raise UserError(
            f"{type(agent).__name__} replays sequences, and a dataset gives single steps"
        )
    kept = functools.partial(as_stored, logdir=run.logdir)
    agent = with_stored_settings(agent, run.logdir) if settings is None else agent
    run, where = kept(run), kept(data or DataSettings())
    played, scoring = kept(env or EnvSettings(env="")), kept(evaluation or EvaluationSettings())
    controls = kept(control or ControlSettings())
    if dataset is None and not where.data:
        raise UserError("--data must name a file of transitions, a Minari dataset or a run folder")
    source = EnvSource(played) if played.env else None
    recorded = [where, played, scoring, controls, *(settings or [agent.settings])]

    def make_job() -> OfflineJob:
        spec = dataclasses.replace(source.spec, info={}) if source else None
        if dataset is None:
            rows = load_dataset(where.data, spec)
        else:
            rows = dataset.fitted_to(spec) if spec else dataset
        used, flags = without_spent_start(controls, run), flag_texts(recorded)
        return OfflineJob(agent, rows, where.held_out, source, scoring, run, used, flags)

    name = command or f"offline {type(agent).__name__}"
    return run_job(
        name, make_job, run, recorded, callbacks=[*callbacks, *callbacks_of(controls, scoring)]
    )
