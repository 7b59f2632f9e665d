"""The one loop that every job runs in: train, log, evaluate, save, resume."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from tqdm import tqdm

import rltk
from rltk.errors import Interrupted, UserError, warn
from rltk.files import write_text
from rltk.reports.progress import draw_curve
from rltk.settings import RunSettings, Settings, format_flags
from rltk.settings.command import ONEDNN_VARIABLE
from rltk.training import folder as folders
from rltk.training.checkpoints import Checkpoints
from rltk.training.job import Job, Totals, add_totals
from rltk.training.metrics import MetricsLog, Row
from rltk.training.sessions import open_session
from rltk.training.signals import StopRequested, StopSignals

# A signal is noticed only between chunks of training.
_CHUNK_SECONDS = 0.5
_SECONDS_BETWEEN_CURVES = 60
# For --checkpoint_every=-1. A compiled run can take that many steps faster than it saves replay.
_AUTOMATIC_PERIOD = 50_000
_SAVING_SHARE = 0.05


@dataclasses.dataclass
class _Progress:
    """What a checkpoint holds besides variables."""

    step: int = 0
    evaluated_at: int = 0
    logged_at: int = 0
    train_seconds: float = 0.0
    unlogged: Totals = dataclasses.field(default_factory=dict)
    rows: list[Row] = dataclasses.field(default_factory=list)


def run_job(
    command: str,
    make_job: Callable[[], Job],
    run: RunSettings,
    settings: Sequence[Settings] = (),
) -> dict[str, Any]:
    """Trains a job in a run folder, resuming the run that is there, and returns result.json.

    Args:
        command: Names the kind of run; a folder of another kind is refused.
        make_job: Builds the job in the default graph.
        run: The folder, seed, length and periods.
        settings: Every other setting, to record in flags.cfg and to compare on resuming.

    Raises:
        UserError: With the last good checkpoint left as it was.
        Interrupted: After Ctrl-C or SIGTERM, once the state is saved.
    """
    if run.onednn and os.environ.get(ONEDNN_VARIABLE) != "1":
        warn(f"from Python, onednn needs {ONEDNN_VARIABLE}=1 before importing TensorFlow")
    with contextlib.ExitStack() as stack:
        stack.enter_context(tf.Graph().as_default())
        tf.set_random_seed(run.seed)
        # Built first, so that a mistake in it leaves no folder behind.
        job = stack.enter_context(contextlib.closing(make_job()))
        folder = stack.enter_context(folders.claim_folder(run.logdir, command))
        loop = _Loop(command, job, folder, run, [run, *settings])
        stack.enter_context(contextlib.closing(loop.session))
        loop.restore()
        try:
            with StopSignals() as signals:
                return loop.train(signals)
        except Exception as error:
            with contextlib.suppress(UserError):
                folders.record_failure(folder, str(error))
            raise


class _Loop:
    def __init__(
        self, command: str, job: Job, folder: Path, run: RunSettings, settings: list[Settings]
    ) -> None:
        self._command, self._job, self._folder = command, job, folder
        self._run, self._settings = run, settings
        self._checkpoints = Checkpoints(folder / "checkpoints")
        self._progress = _Progress()
        self._saved: _Progress | None = None
        self._save_every = _AUTOMATIC_PERIOD if run.checkpoint_every < 0 else run.checkpoint_every
        self._save_after = time.perf_counter()
        self._chunk = 64
        self._drawn_at = time.monotonic()
        self.session = open_session(run.threads)

    def restore(self) -> None:
        """Loads the newest checkpoint, or initialises. A refusal changes nothing."""
        manifest = self._checkpoints.restore(self.session, self._check)
        if manifest:
            self._progress = _Progress(**manifest["progress"])
            self._saved = dataclasses.replace(self._progress)
            _say(f"Resuming {self._folder} from step {self._progress.step:,}.")
        else:
            folders.require_unused(self._folder, self._job.products)
            self.session.run(tf.global_variables_initializer())
            self.session.run(tf.local_variables_initializer())
            _say(f"Starting in {self._folder}.")

    def train(self, signals: StopSignals) -> dict[str, Any]:
        progress = self._progress
        # A finished run keeps its result until the job has shown that it can start.
        if not (self._folder / "result.json").exists():
            self._open_attempt()
        self._log = MetricsLog(self._folder, progress.rows, progress.step)
        self._job.check_stop, self._job.folder = signals.check, self._folder
        bar = tqdm(total=self._run.steps, initial=progress.step, unit="step", disable=None)
        with contextlib.closing(self._log), bar:
            try:
                started = time.perf_counter()
                self._job.start(self.session)
                compile_seconds = time.perf_counter() - started
                self._open_attempt()
                self.session.graph.finalize()
                self._report(bar)
                while progress.step < self._run.steps and not self._job.is_done:
                    signals.check()
                    self._train_chunk(bar)
                self._save()
                bar.close()
                self._draw()
                return self._finish(compile_seconds)
            except StopRequested:
                self._save()
                self._draw()
                raise Interrupted(
                    f"Stopped and saved at step {progress.step:,}. To resume, run the same "
                    f"command with --logdir={self._folder}",
                    signals.received,
                ) from None

    def _open_attempt(self) -> None:
        folders.clear_leftovers(self._folder)
        write_text(self._folder / "flags.cfg", format_flags(*self._settings))

    def _check(self, manifest: dict[str, Any]) -> None:
        if manifest["command"] != self._command:
            raise UserError(
                f"{self._folder} holds a {manifest['command']} run, not {self._command}"
            )
        folders.require_same_flags(self._folder, manifest["flags"], self._settings)
        if manifest.get("fingerprint", "") != self._job.fingerprint:
            raise UserError(
                f"the data have changed since the run in {self._folder} began; restore them, or "
                "choose another --logdir"
            )
        step, goal = manifest["progress"]["step"], int(manifest["flags"]["steps"])
        # A batch of environments may have carried the run just past its goal.
        if self._run.steps < min(step, goal):
            raise UserError(f"{self._folder} is at step {step:,}, past --steps={self._run.steps}")

    def _train_chunk(self, bar: tqdm) -> None:
        progress, run = self._progress, self._run
        before, started = progress.step, time.perf_counter()
        periods = (run.log_every, self._save_every, self._job.eval_every)
        stops = [(before // period + 1) * period for period in periods if period]
        progress.step, totals = self._job.advance(min(run.steps, before + self._chunk, *stops))
        speed = (progress.step - before) / (time.perf_counter() - started)
        self._chunk = max(1, min(4 * self._chunk, int(speed * _CHUNK_SECONDS), 2**30))
        add_totals(progress.unlogged, totals)
        bar.update(min(progress.step, run.steps) - bar.n)
        evaluation_seconds = self._report(bar)
        progress.train_seconds += time.perf_counter() - started - evaluation_seconds
        if _crossed(before, progress.step, self._save_every) and progress.step < run.steps:
            self._save_midway()

    def _save_midway(self) -> None:
        if (started := time.perf_counter()) < self._save_after:
            return
        self._save()
        seconds = time.perf_counter() - started
        self._progress.train_seconds += seconds
        if self._run.checkpoint_every < 0:
            self._save_after = started + seconds / _SAVING_SHARE
        if time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            self._draw()

    def _report(self, bar: tqdm) -> float:
        """Evaluates and logs if either is due. Returns the seconds that evaluation took."""
        progress, scores, started = self._progress, {}, time.perf_counter()
        if _crossed(progress.evaluated_at, progress.step, self._job.eval_every):
            scores = self._job.evaluate()
            described = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
            if bar.disable:
                _say(f"step {progress.step:,}: {described}")
            bar.set_postfix_str(described)
        progress.evaluated_at, seconds = progress.step, time.perf_counter() - started
        end = progress.step if self._job.is_done else self._run.steps
        at_end = progress.logged_at < end <= progress.step
        if scores or at_end or _crossed(progress.logged_at, progress.step, self._run.log_every):
            means = {name: total / n for name, (total, n) in progress.unlogged.items() if n}
            rounded = {name: float(f"{value:.7g}") for name, value in (means | scores).items()}
            counts = {
                name: progress.unlogged.get(of, (0, 0))[1] for name, of in self._job.counts.items()
            }
            self._log.add({"step": progress.step} | rounded | counts)
            if self._job.scalar_summaries is not None:
                self._log.add_summaries(progress.step, self.session.run(self._job.scalar_summaries))
            progress.logged_at, progress.unlogged = progress.step, {}
        return seconds

    def _save(self) -> None:
        progress = self._progress
        if progress == self._saved:
            return
        manifest = {
            "command": self._command,
            "flags": folders.flag_texts(self._settings),
            "fingerprint": self._job.fingerprint,
            "progress": vars(progress),
        }
        self._checkpoints.save(self.session, progress.step, manifest)
        self._saved = dataclasses.replace(progress)
        if self._job.summaries is not None:
            self._log.add_summaries(progress.step, self.session.run(self._job.summaries))

    def _draw(self) -> None:
        path = self._folder / "curve.png"
        draw_curve(self._progress.rows, path, self._job.curve_metrics, self._folder.name)
        self._drawn_at = time.monotonic()

    def _finish(self, compile_seconds: float) -> dict[str, Any]:
        scores, progress = self._job.finish(self._folder), self._progress
        result = {"steps": progress.step} | scores
        result |= {
            "train_seconds": progress.train_seconds,
            "compile_seconds": compile_seconds,
            "steps_per_second": progress.step / (progress.train_seconds or 1),
            "versions": _versions(),
        }
        write_text(self._folder / "result.json", json.dumps(result, indent=2) + "\n")
        described = (
            f"{name} {value:.4g}" for name, value in scores.items() if type(value) is float
        )
        print(f"Finished {progress.step:,} steps in {self._folder}: {', '.join(described)}")
        return result


def _crossed(before: int, after: int, period: int) -> bool:
    return period > 0 and after // period > before // period


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _versions() -> dict[str, str]:
    others = {
        name: importlib.metadata.version(name) for name in ("dm-sonnet", "gymnasium", "numpy")
    }
    ours = {"rltk": rltk.__version__, "python": platform.python_version()}
    return ours | {"tensorflow": tf.__version__} | others
