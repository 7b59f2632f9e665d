"""Kill compiled DQN, PPO and SAC runs at random moments, and check that nothing is lost.

Each method trains in one folder, which also holds files of the user's. It is killed with SIGKILL
during start-up, training, checkpointing or export, checked, and resumed with more steps. At the
end it must equal an unbroken run. The status is 1 if any check fails.
"""

import collections
import contextlib
import csv
import importlib
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rltk.settings import Settings, run_command, setting

_LOG_EVERY, _STRETCH = 64, 4096
_SHARED = f"--driver=compiled --hidden=4 --num_envs=2 --log_every={_LOG_EVERY} --keep_best"
_SHARED += " --checkpoint_every=128 --eval_every=1024 --validation_episodes=1 --eval_episodes=1"
_REPLAY = "--batch_size=8 --warmup=64 --replay_size=1000 --train_every=4"
_FLAGS = {"dqn": _REPLAY, "ppo": "--rollout_length=24 --epochs=1 --minibatches=2", "sac": _REPLAY}
_PHASES = {"start-up": 1, "training": 3, "checkpointing": 3, "export": 3}
_USER_FILES = ("notes.txt", "metrics.csv.partial", "checkpoints/best.npz", "policy/model.tflite")
# Children are forked from a server that has paid for these imports.
_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOADED = ["rltk.training.train", "matplotlib.figure"]


class KillSettings(Settings):
    """The benchmark."""

    kills: int = setting(100, "SIGKILLs in all, shared among the three methods.", minimum=3)
    seed: int = setting(0, "Seed of the moments and of the runs.", minimum=0)


def _train(method: str, flags: list[str], log: Path) -> None:
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.exit(importlib.import_module(f"experiments.{method}").main(flags))


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {fault}")


class _Run:
    """One method's run folder."""

    def __init__(self, method: str, folder: Path, seed: int) -> None:
        self.folder, self.step = folder, 0
        self._method, self._log = method, folder.with_suffix(".log")
        self._flags = [*f"{_SHARED} {_FLAGS[method]} --seed={seed}".split(), f"--logdir={folder}"]
        self._user_files: list[Path] = []

    def finish(self, steps: int) -> None:
        process = self._start(steps)
        process.join()
        _require(process.exitcode == 0, self._log.read_text())
        self.check()

    def kill(self, phase: str, rng: random.Random) -> bool:
        """Resumes the run, and kills it in `phase`. False if it finished first."""
        self._add_user_files()
        has_begun, longest_delay = self._sign_of(phase)
        process = self._start(self.step + _STRETCH)
        while process.is_alive() and not has_begun():
            time.sleep(0.0002)
        # The delays are spread over several orders of magnitude, as are the times of writes.
        process.join(longest_delay * rng.random() ** 3)
        process.kill()
        process.join()
        _require(process.exitcode in (0, -signal.SIGKILL), self._log.read_text())
        self.check()
        return process.exitcode != 0

    def check(self) -> None:
        for path in self._user_files:
            _require(path.is_file() and path.read_text() == path.name, f"{path} is lost")
        aside = [*self.folder.rglob("*.damaged"), *self.folder.rglob("*.kept*")]
        _require(not aside, f"rltk did not know its own files: {aside}")
        for path in self._checkpoints():
            with zipfile.ZipFile(path) as archive:
                _require(archive.testzip() is None, f"{path} is damaged")
        step = max((int(path.stem[5:]) for path in self._checkpoints()), default=0)
        _require(step >= self.step, f"progress went back from step {self.step} to {step}")
        self.step = step
        logged = [row["step"] for row in self.rows()]
        due = range(_LOG_EVERY, max([step, *map(int, logged)]) + 1, _LOG_EVERY)
        _require(logged == list(due), f"rows are missing or repeated at step {step}")

    def rows(self) -> list[dict[str, float]]:
        with contextlib.suppress(FileNotFoundError), (self.folder / "metrics.csv").open() as file:
            return [{k: float(x) for k, x in row.items() if x} for row in csv.DictReader(file)]
        return []

    def outcome(self) -> dict[str, object]:
        """The bytes of every variable and of the exported weights, and the scores."""
        with np.load(max(self._checkpoints())) as saved:
            outcome = {x: saved[x].tobytes() for x in saved.files if x != "manifest.json"}
        outcome |= {x.name: x.read_bytes() for x in self.folder.glob("policy/variables/*")}
        result = json.loads((self.folder / "result.json").read_text())
        return outcome | {name: value for name, value in result.items() if "second" not in name}

    def _start(self, steps: int) -> multiprocessing.process.BaseProcess:
        flags = [*self._flags, f"--steps={steps}"]
        process = _CONTEXT.Process(target=_train, args=[self._method, flags, self._log])
        process.start()
        return process

    def _sign_of(self, phase: str) -> tuple[Callable[[], object], float]:
        """How to tell that `phase` has begun, and the most seconds to wait after that."""
        stale = set(self.folder.rglob(".*.partial"))
        if phase == "start-up":
            # Nothing is written until the graph is built. The delay reaches into compiling.
            self._log.write_text("")
            return lambda: str(self.folder) in self._log.read_text(), 2.0
        if phase == "training":
            saved = set(self._checkpoints())
            return lambda: set(self._checkpoints()) - saved, 0.1
        if phase == "checkpointing":
            return lambda: set(self.folder.glob("checkpoints/.*.partial")) - stale, 0.005
        return lambda: set(filter(Path.is_dir, self.folder.glob(".*.partial"))) - stale, 0.5

    def _checkpoints(self) -> list[Path]:
        return list(self.folder.glob("checkpoints/step-*.npz"))

    def _add_user_files(self) -> None:
        # A new run rightly refuses a folder that has a policy/.
        for name in _USER_FILES if self.step else _USER_FILES[:-1]:
            if (path := self.folder / name) not in self._user_files:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(path.name)
                self._user_files.append(path)


def _require_equal(broken: _Run, whole: _Run) -> None:
    ours, theirs = broken.outcome(), whole.outcome()
    differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    _require(not differing, f"the killed run differs in {differing}")
    for row, wanted in zip(broken.rows(), whole.rows(), strict=True):
        # Metrics are summed chunk by chunk, so their last digit may differ.
        is_close = row.keys() == wanted.keys() and np.allclose(
            [row[name] for name in wanted], list(wanted.values()), rtol=1e-5, atol=1e-9
        )
        _require(is_close, f"the row {row} should be {wanted}")
    _require(not list(broken.folder.rglob(".*.partial")), "unfinished files were left behind")


def run(settings: KillSettings) -> None:
    _CONTEXT.set_forkserver_preload(_PRELOADED)
    rng = random.Random(settings.seed)
    for index, method in enumerate(_FLAGS):
        share, landed = len(range(index, settings.kills, len(_FLAGS))), collections.Counter[str]()
        with tempfile.TemporaryDirectory() as scratch:
            broken, whole = (_Run(method, Path(scratch, x), settings.seed) for x in "ab")
            while landed.total() < share:
                [phase] = rng.choices(list(_PHASES), list(_PHASES.values()))
                landed[phase] += broken.kill(phase, rng)
                print(f"{method}: {landed.total()} kills, step {broken.step:,}", file=sys.stderr)
            steps = broken.step + _STRETCH
            broken.finish(steps)
            whole.finish(steps)
            _require_equal(broken, whole)
        phases = ", ".join(f"{count} in {phase}" for phase, count in landed.items())
        print(f"{method}: {share} kills ({phases}) lost nothing; equal after {steps:,} steps")


if __name__ == "__main__":
    sys.exit(run_command(run, [KillSettings], about=__doc__))
