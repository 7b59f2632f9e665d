"""The one loop that every job runs in: train, log, evaluate, save, resume."""

import contextlib
import dataclasses
import importlib.metadata
import json
import math
import os
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

import rltk
from rltk.errors import Interrupted, UserError, collecting_warnings, describe_with_traceback, warn
from rltk.files import write_text
from rltk.graph.products import measuring_products
from rltk.graph.sessions import open_session
from rltk.ownership import RECORD, NotOurs, ledger_of
from rltk.reports.progress import draw_curve
from rltk.runs import folder as folders
from rltk.runs.callbacks import Callback, CallbackError, Callbacks, LiveRun
from rltk.runs.checkpoints import Checkpoints
from rltk.runs.display import Display, describe, say
from rltk.runs.flag_checks import flag_texts, require_same_flags, warn_of_zero_rates
from rltk.runs.job import Job, Totals, add_totals, evaluation_period
from rltk.runs.metrics import MetricsLog, Row
from rltk.runs.pacing import Pacer
from rltk.runs.unrecorded import attempts_in
from rltk.settings import RunSettings, Settings, format_flags
from rltk.settings.startup import ONEDNN_VARIABLE, warn_if_tuned_late
from rltk.signals import StopRequested, StopSignals

_SECONDS_BETWEEN_CURVES = 60
# With --checkpoint_every=-1 a checkpoint is due at this period. A large replay is slow to save, so
# checkpoints are skipped as needed to keep saving within this share of the time.
_AUTOMATIC_PERIOD = 50_000
_SAVING_SHARE = 0.02
# Likewise for an `eval_every` of -1, whose cost is counted in steps so that runs can be repeated.
_STEPS_FOR_EVALUATION_STEP = 10


@dataclasses.dataclass
class _Progress:
    """What a checkpoint holds besides variables."""

    step: int = 0
    evaluated_at: int = 0
    evaluate_after: int = 0
    logged_at: int = 0
    train_seconds: float = 0.0
    stopped_by: str = ""
    unlogged: Totals = dataclasses.field(default_factory=dict)
    rows: list[Row] = dataclasses.field(default_factory=list)


def run_job(
    command: str,
    make_job: Callable[[], Job],
    run: RunSettings,
    settings: Sequence[Settings] = (),
    *,
    callbacks: Sequence[Callback] = (),
) -> dict[str, Any]:
    """Trains a job in a run folder, resuming the run that is there, and returns result.json.

    Args:
        command: Names the kind of run; a folder of another kind is refused.
        make_job: Builds the job in the default graph.
        run: The folder, seed, length and periods.
        settings: Every other setting, to record in flags.cfg and to compare on resuming.
        callbacks: Called in this order.

    Raises:
        UserError: With the last good checkpoint left as it was.
        Interrupted: After Ctrl-C or SIGTERM, once the state is saved.
    """
    with contextlib.ExitStack() as stack:
        warnings = stack.enter_context(collecting_warnings())
        warn_if_tuned_late()
        if run.onednn and os.environ.get(ONEDNN_VARIABLE) != "1":
            warn(f"from Python, onednn needs {ONEDNN_VARIABLE}=1 before importing TensorFlow")
        stack.enter_context(tf.Graph().as_default())
        tf.set_random_seed(run.seed)
        # Built first, so that a mistake in it leaves no folder behind.
        with measuring_products():
            job = stack.enter_context(contextlib.closing(make_job()))
        folder = stack.enter_context(folders.claim_folder(run.logdir, command))
        loop = _Loop(command, job, folder, run, [run, *settings], warnings)
        loop.open(callbacks, stack)
        try:
            with StopSignals() as signals:
                return loop.train(signals)
        except Exception as error:
            with contextlib.suppress(UserError):
                folders.record_failure(folder, describe_with_traceback(error))
            raise


class _Loop:
    def __init__(
        self,
        command: str,
        job: Job,
        folder: Path,
        run: RunSettings,
        settings: list[Settings],
        warnings: list[str],
    ) -> None:
        self._command, self._job, self._folder = command, job, folder
        self._run, self._settings = run, settings
        self._checkpoints = Checkpoints(folder / "checkpoints")
        self._progress = _Progress()
        self._saved: _Progress | None = None
        self._save_every = _AUTOMATIC_PERIOD if run.checkpoint_every < 0 else run.checkpoint_every
        self._save_after = time.perf_counter()
        self._pacer = Pacer(job.updates_by)
        # Checkpoints keep the warnings of training. Any other recurs on resuming if it still holds.
        self._warnings, self._training_warnings = warnings, list[str]()
        self._drawn_at = time.monotonic()

    def open(self, callbacks: Sequence[Callback], stack: contextlib.ExitStack) -> None:
        """Completes the graph, and opens a session on it that `stack` closes."""
        flags = {x: y for group in self._settings for x, y in dataclasses.asdict(group).items()}
        self._callbacks = Callbacks(callbacks, LiveRun(self._job, self._folder, flags), stack)
        self.session = stack.enter_context(contextlib.closing(open_session(self._run.threads)))
        self._callbacks.run.session = self.session
        self._restore()
        self.session.run(self._callbacks.initializer)

    def _restore(self) -> None:
        """Loads the newest checkpoint, or initialises. A refusal changes nothing."""
        manifest = self._checkpoints.restore(self.session, self._check)
        self._require_room(manifest)
        self._checkpoints.take_over()
        if manifest:
            self._progress = _Progress(**manifest["progress"])
            self._saved = dataclasses.replace(self._progress)
            self._training_warnings = manifest.get("warnings", [])
            say(f"Resuming {self._folder} from step {self._progress.step:,}.")
            stopper, goal = self._progress.stopped_by, int(manifest["flags"]["steps"])
            if stopper in self._callbacks.names and self._run.steps <= goal:
                say(f"It was stopped by {stopper}; a larger --steps extends it.")
            else:
                self._progress.stopped_by = ""
            if self._progress.step >= self._run.steps:
                say(f"It has reached --steps={self._run.steps}; a larger --steps extends it.")
        else:
            self.session.run(tf.global_variables_initializer())
            self.session.run(tf.local_variables_initializer())
            say(f"Starting in {self._folder}.")
        for text in self._training_warnings:
            warn(text)
        warn_of_zero_rates(self._settings, self._run.steps)

    def train(self, signals: StopSignals) -> dict[str, Any]:
        progress = self._progress
        # An earlier result stays until `start` succeeds, so that a failed start does not cost it.
        if not (self._folder / "result.json").exists():
            self._open_attempt()
        self._log = MetricsLog(self._folder, progress.rows, progress.step)
        self._job.check_stop, self._job.folder = signals.check, self._folder
        self._display = Display(
            progress.step, self._run.steps, "".join(self._job.curve_metrics[:1])
        )
        with contextlib.closing(self._log), contextlib.closing(self._display):
            try:
                started = time.perf_counter()
                with self._keeping_warnings(not progress.step):
                    self._job.start(self.session)
                compile_seconds = time.perf_counter() - started
                self._open_attempt()
                self.session.graph.finalize()
                self._report()
                self._display.restart(progress.step)
                while progress.step < self._run.steps and not self._has_stopped():
                    signals.check()
                    self._train_chunk()
                # A callback may have stopped the run between two rows.
                self._report()
                self._save()
                self._display.close()
                self._draw()
                return self._finish(compile_seconds)
            except (NotOurs, CallbackError) as error:
                if isinstance(error, CallbackError):
                    self._save(notify=False)
                saved = f". The run is saved at step {self._saved.step:,}" if self._saved else ""
                raise UserError(f"{error}{saved}") from error
            except StopRequested:
                self._save()
                self._draw()
                raise Interrupted(
                    f"Stopped and saved at step {progress.step:,}. To resume, run the same "
                    f"command with --logdir={self._folder}",
                    signals.received,
                ) from None

    def _has_stopped(self) -> bool:
        return self._job.is_done or bool(self._progress.stopped_by)

    def _notify(self, event: str, detail: Any) -> None:
        progress = self._progress
        self._callbacks.run.step = progress.step
        progress.stopped_by = self._callbacks.call(event, detail) or progress.stopped_by

    def _require_room(self, manifest: dict[str, Any] | None) -> None:
        folder, products = self._folder, ("policy", *self._job.products)
        if not manifest:
            folders.require_unused(folder, products)
        # A user's job may write its products by any means, so the record cannot vouch for them.
        is_recorded = type(self._job).finish.__module__.startswith("rltk.")
        is_midway = manifest and manifest["progress"]["step"] < int(manifest["flags"]["steps"])
        folders.require_room(
            folder,
            products if is_recorded else (),
            resuming=bool(manifest),
            may_have_finished=(folder / "result.json").exists()
            or not (is_midway and attempts_in(folder) == 1),
        )
        ledger_of(folder / RECORD).strict = is_recorded

    @contextlib.contextmanager
    def _keeping_warnings(self, wanted: bool = True) -> Iterator[None]:
        count = len(self._warnings)
        try:
            yield
        finally:
            self._training_warnings += self._warnings[count:] if wanted else []

    def _open_attempt(self) -> None:
        folders.clear_leftovers(self._folder)
        write_text(self._folder / "flags.cfg", format_flags(*self._settings))

    def _check(self, manifest: dict[str, Any]) -> None:
        if manifest["command"] != self._command:
            raise UserError(
                f"{self._folder} holds a {manifest['command']} run, not {self._command}"
            )
        step, goal = manifest["progress"]["step"], int(manifest["flags"]["steps"])
        require_same_flags(self._folder, manifest["flags"], self._settings, step)
        accepted = self._job.fingerprint, *self._job.older_fingerprints
        if manifest.get("fingerprint", "") not in accepted:
            raise UserError(
                f"{self._job.fingerprinted} have changed since the run in {self._folder} began; "
                "restore them, or choose another --logdir"
            )
        # A batch of environments steps together, so a finished run may be just past its --steps.
        if self._run.steps < min(step, goal):
            raise UserError(f"{self._folder} is at step {step:,}, past --steps={self._run.steps}")

    def _train_chunk(self) -> None:
        progress, run = self._progress, self._run
        before, started = progress.step, time.perf_counter()
        # A callback or a summary reads the variables at each row.
        is_watched = self._callbacks.names or self._job.scalar_summaries is not None
        first_row = (before // run.log_every + 1) * run.log_every
        rows = [
            first_row + i * run.log_every for i in range(1 if is_watched else self._job.max_stops)
        ]
        periods = (self._save_every, evaluation_period(self._job.eval_every))
        stops = [(before // period + 1) * period for period in periods if period]
        until = min(run.steps, self._pacer.next_stop(before), rows[-1], *stops)
        evaluation_seconds = 0.0
        # Each row is logged as it comes, so that those before a failure are not lost.
        for step, totals in self._advance([*(x for x in rows if x < until), until]):
            progress.step = step
            add_totals(progress.unlogged, totals)
            evaluation_seconds += self._report()
        seconds = time.perf_counter() - started - evaluation_seconds
        self._pacer.measure(before, progress.step, seconds)
        self._display.advance(progress.step)
        progress.train_seconds += time.perf_counter() - started - evaluation_seconds
        if _crossed(before, progress.step, self._save_every) and progress.step < run.steps:
            self._save_midway()

    def _advance(self, stops: list[int]) -> Iterator[tuple[int, Totals]]:
        with self._keeping_warnings():
            results = self._job.advance_through(stops)
        for _ in stops:
            with self._keeping_warnings():
                result = next(results)
            yield result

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

    def _report(self) -> float:
        """Evaluates and logs if either is due. Returns the seconds that evaluation took."""
        progress, scores, started = self._progress, {}, time.perf_counter()
        is_repaid = self._job.eval_every > 0 or progress.step >= progress.evaluate_after
        if (
            _crossed(progress.evaluated_at, progress.step, evaluation_period(self._job.eval_every))
            and is_repaid
        ):
            with self._keeping_warnings():
                scores = self._job.evaluate()
            pause = _STEPS_FOR_EVALUATION_STEP * self._job.evaluation_cost
            progress.evaluate_after = progress.step + pause
            self._notify("on_evaluation", scores)
        progress.evaluated_at, seconds = progress.step, time.perf_counter() - started
        end = progress.step if self._has_stopped() else self._run.steps
        at_end = progress.logged_at < end <= progress.step
        if scores or at_end or _crossed(progress.logged_at, progress.step, self._run.log_every):
            means = {name: total / n for name, (total, n) in progress.unlogged.items() if n}
            rounded = {name: float(f"{value:.7g}") for name, value in (means | scores).items()}
            counts = {
                name: progress.unlogged.get(of, (0, 0))[1] for name, of in self._job.counts.items()
            }
            row = {"step": progress.step} | rounded | counts
            self._notify("on_log", row)
            self._log.add(row := row | self._callbacks.take_logged())
            self._display.show(row, scores)
            if self._job.scalar_summaries is not None:
                self._log.add_summaries(progress.step, self.session.run(self._job.scalar_summaries))
            progress.logged_at, progress.unlogged = progress.step, {}
        return seconds

    def _save(self, notify: bool = True) -> None:
        progress = self._progress
        if progress == self._saved:
            return
        manifest = {
            "command": self._command,
            "flags": flag_texts(self._settings),
            "fingerprint": self._job.fingerprint,
            "progress": vars(progress),
            "warnings": self._training_warnings,
            **self._job.checkpoint_notes,
        }
        path = self._checkpoints.save(self.session, progress.step, manifest)
        self._saved = dataclasses.replace(progress)
        if self._job.summaries is not None:
            self._log.add_summaries(progress.step, self.session.run(self._job.summaries))
        if notify:
            self._notify("on_checkpoint", path)

    def _draw(self) -> None:
        path = self._folder / "curve.png"
        try:
            draw_curve(self._progress.rows, path, self._job.curve_metrics, self._folder.name)
        except UserError as error:
            warn(f"{error}. The curve is drawn again later, or when the run is resumed")
        self._log.flush()
        self._drawn_at = time.monotonic()

    def _finish(self, compile_seconds: float) -> dict[str, Any]:
        scores, progress = self._job.finish(self._folder), self._progress
        self._log.flush()
        result = {"steps": progress.step} | scores
        result |= {
            "train_seconds": progress.train_seconds,
            "compile_seconds": compile_seconds,
            "steps_per_second": progress.step / (progress.train_seconds or 1),
            "warnings": list(self._warnings),
            "versions": _versions(),
        }
        result |= {"stopped_by": progress.stopped_by} if progress.stopped_by else {}
        self._notify("on_end", result)
        # JSON has no NaN.
        logged = self._callbacks.take_logged()
        result |= {name: x if math.isfinite(x) else None for name, x in logged.items()}
        write_text(self._folder / "result.json", json.dumps(result, indent=2) + "\n")
        described = describe({x: value for x, value in scores.items() if type(value) is float})
        print(f"Finished {progress.step:,} steps in {self._folder}: {described}")
        return result


def _crossed(before: int, after: int, period: int) -> bool:
    return period > 0 and after // period > before // period


def _versions() -> dict[str, str]:
    others = {
        name: importlib.metadata.version(name) for name in ("dm-sonnet", "gymnasium", "numpy")
    }
    ours = {"rltk": rltk.__version__, "python": platform.python_version()}
    return ours | {"tensorflow": tf.__version__} | others
