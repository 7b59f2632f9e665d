"""Running a sweep's trials on Ray Tune, and comparing them."""

import contextlib
import importlib
import logging
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rltk.errors import Interrupted, UserError
from rltk.files import partial_path
from rltk.memory import usable_cores
from rltk.ownership import NotOurs
from rltk.reports import PlotSettings, compare_runs
from rltk.reports.runs import read_run
from rltk.runs import trial_folder
from rltk.runs.folder import claim_folder, record_failure
from rltk.runs.ray_instance import IN_TRIAL, connected, environment, import_ray, replaced
from rltk.runs.trials import Main, Trial, can_share_processes, plan_trials
from rltk.settings import SweepSettings
from rltk.signals import StopSignals

_PIECE_BYTES = 2**24
_QUIET_TUNE = {"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1", "TUNE_DISABLE_SIGINT_HANDLER": "1"}
_QUIET_TUNE |= {"TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "0"}
_NOT_SCORES = {"steps", "train_seconds", "compile_seconds", "steps_per_second"}


class _Home(NamedTuple):
    """The caller's `node` and working `directory`, and the `cpus` that a trial takes there."""

    node: str
    directory: str
    cpus: float


def run_sweep(main: Main, flagfiles: Sequence[str], settings: SweepSettings) -> Path:
    """Runs the unfinished trials, writes sweep.png and its tables, and gives the folder.

    Args:
        main: A command: from flags to an exit status, through `rltk.settings.run_command`.
        flagfiles: Each is combined with every choice of `settings.vary`.
        settings: The seeds, the search and the cluster.
    """
    trials = plan_trials(main, flagfiles, settings)
    with claim_folder(settings.logdir, "sweep") as folder:
        waiting = [x for x in trials if not trial_folder.is_finished(main, folder / x.folder, x)]
        for trial in waiting:
            trial_folder.require_room(folder / trial.folder)
        print(f"{len(waiting)} of {len(trials)} trials to run in {folder}.", file=sys.stderr)
        if waiting:
            _tune(main, waiting, folder.resolve(), settings)
        _compare(main, trials, folder, settings)
    return folder


def _tune(main: Main, trials: list[Trial], folder: Path, settings: SweepSettings) -> None:
    cpus = settings.jobs * settings.cpus_per_trial or max(usable_cores(), settings.cpus_per_trial)
    with contextlib.ExitStack() as stack:
        ray = stack.enter_context(connected(settings.ray_address, cpus))
        cpus_of = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in ray.nodes()}
        if max(cpus_of.values()) < settings.cpus_per_trial:
            raise UserError(f"no node has --cpus_per_trial={settings.cpus_per_trial}")
        tune, signals = importlib.import_module("ray.tune"), stack.enter_context(StopSignals())
        stack.enter_context(environment(_QUIET_TUNE))
        logger = logging.getLogger("ray.tune")
        stack.enter_context(replaced(logger, "propagate", False))
        stack.enter_context(replaced(logger, "handlers", [logging.NullHandler()]))
        node = ray.get_runtime_context().get_node_id()
        home = _Home(node, os.getcwd(), min(cpus_of[node], settings.cpus_per_trial))

        class Run(tune.Trainable):  # type: ignore[name-defined]
            def step(self) -> dict[str, Any]:
                _run_trial(main, self.config["trial"], folder, home)
                return {"done": True}

            def reset_config(self, _: dict[str, Any]) -> bool:
                return True

        class Watcher(tune.Callback):  # type: ignore[name-defined]
            def on_step_begin(self, **_: Any) -> None:
                if signals.received:
                    raise Interrupted(
                        f"Stopped. To resume, give --logdir={folder}", signals.received
                    )

            def on_trial_complete(self, trial: Any, **_: Any) -> None:
                _announce(folder, trial.config["trial"])

            def on_trial_error(self, trial: Any, **_: Any) -> None:
                run = folder / trial.config["trial"].folder
                record_failure(run, f"the trial's process failed: {trial.get_error()}")
                _announce(folder, trial.config["trial"])

        # The run folders are the record, so Tune's own need not last.
        tune.run(
            Run,
            name="sweep",
            config={"trial": tune.grid_search(trials)},
            resources_per_trial={"cpu": settings.cpus_per_trial},
            max_concurrent_trials=settings.jobs or None,
            storage_path=stack.enter_context(tempfile.TemporaryDirectory()),
            trial_dirname_creator=lambda trial: trial.trial_id,
            callbacks=[Watcher()],
            reuse_actors=can_share_processes(main, trials),
            raise_on_failed_trial=False,
            verbose=0,
        )


def _announce(folder: Path, trial: Trial) -> None:
    print(f"{trial.folder}: {read_run(folder / trial.folder).status}", file=sys.stderr, flush=True)


def _run_trial(main: Main, trial: Trial, folder: Path, home: _Home) -> None:
    """On the caller's node a trial runs in place, and so can resume. Elsewhere it is sent home."""
    ray, os.environ[IN_TRIAL] = import_ray(), "1"
    with contextlib.suppress(OSError):
        os.chdir(home.directory)
        sys.path.insert(0, home.directory)
    run = folder / trial.folder
    if ray.get_runtime_context().get_node_id() == home.node:
        trial_folder.run_in(run, main, trial)
        return
    at_home = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(home.node, soft=False)
    receive = ray.remote(num_cpus=0, scheduling_strategy=at_home)(trial_folder.receive)
    ask = ray.remote(num_cpus=0, scheduling_strategy=at_home)(trial_folder.must_run_in_place)
    if ray.get(ask.remote(run)):
        resume = ray.remote(num_cpus=home.cpus, max_calls=1, scheduling_strategy=at_home)(
            _run_trial
        )
        ray.get(resume.remote(main, trial, folder, home))
        return
    with tempfile.TemporaryDirectory() as scratch:
        trial_folder.run_in(Path(scratch), main, trial)
        for path in trial_folder.files_to_send(Path(scratch)):
            target, size = run / path.relative_to(scratch), path.stat().st_size
            partial = partial_path(run)
            with path.open("rb") as file:
                for start in range(0, size or 1, _PIECE_BYTES):
                    piece, is_last = file.read(_PIECE_BYTES), start + _PIECE_BYTES >= size
                    ray.get(receive.remote(run, target, partial, piece, is_last))


def _compare(main: Main, trials: list[Trial], folder: Path, settings: SweepSettings) -> None:
    runs = [read_run(folder / trial.folder) for trial in trials]
    for trial, run in zip(trials, runs, strict=True):
        if run.status == "finished" and not trial_folder.is_finished(main, run.folder, trial):
            cause = trial_folder.last_words(run.folder)
            raise UserError(f"{run.folder} keeps the result of other flags: {cause}")
    if not (done := [run for run in runs if run.status == "finished"]):
        raise UserError(f"no trial finished; {runs[0].folder}: {runs[0].failure}")
    columns = [x for x in (done[0].metrics and done[0].metrics.header) or [] if x != "step"]
    scores = [
        x for x, value in done[0].result.items() if type(value) is float and x not in _NOT_SCORES
    ]
    plot = PlotSettings(
        metric=settings.metric or _first(columns, "episode_return"),
        score=settings.score or _first(scores, "eval_return_mean"),
        statistic="iqm",
        output=str(folder / "sweep.png"),
    )
    try:
        compare_runs([f"{trial.label}={folder / trial.folder}" for trial in trials], plot)
    except NotOurs as error:
        # A sweep has no --output, which is the advice that plot gives.
        cause = str(error).rpartition("; ")[0]
        raise NotOurs(f"{cause}; move it and run again, which repeats no finished trial") from None


def _first(names: list[str], preferred: str) -> str:
    return names[0] if names and preferred not in names else preferred
