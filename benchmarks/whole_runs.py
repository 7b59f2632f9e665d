"""Whole processes of today's code, beside the same commands of the release. Needs git and Linux."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.runners import ROOT, PeerSettings, as_words
from benchmarks.workloads import ATARI, DQN, SAC
from rltk.errors import UserError

RELEASE = "5e55475"
_COMMAND = ["experiments.dqn", "--flagfile=experiments/flags/dqn_cartpole.cfg"]
_SWEEP = ["experiments.sweep", "dqn", "dqn_cartpole.cfg", "--seeds=0,1,2,3,4,5,6,7,8,9"]
_BRIEFLY = {"driver": "host", "eval_every": 0, "eval_episodes": 1}
_MEMORY = {
    "The README's command": _COMMAND,
    "DQN CartPole, host": ["experiments.dqn", *as_words(DQN | _BRIEFLY | {"steps": 32_000})],
    "SAC HalfCheetah": ["experiments.sac", *as_words(SAC | _BRIEFLY | {"steps": 400})],
    "DQN Pong": ["experiments.dqn", *as_words(ATARI | _BRIEFLY | {"steps": 400})],
}


class _Process(NamedTuple):
    seconds: float
    mebibytes: float
    scores: list[float]


def time_command(settings: PeerSettings) -> None:
    """The README's command, once it has run before, on other seeds."""
    with _both_versions() as (sides, cache):
        print(f"The README's command, first time: {_run(ROOT, _COMMAND, cache).seconds:.1f} s")
        seeds = range(1, settings.repeats + 1)
        rounds = [[_run(x, [*_COMMAND, f"--seed={s}"], cache) for x in sides] for s in seeds]
    _print_times("The README's command", rounds)


def time_sweep(settings: PeerSettings) -> None:
    """Ten seeds of its recipe. Each sweep starts with no compiled programs."""
    with _both_versions() as (sides, cache):
        rounds = [
            [_run(side, _SWEEP, cache / str(index)) for side in sides]
            for index in range(settings.repeats)
        ]
    _print_times("Ten seeds by sweep", rounds)


def compare_memory(_: PeerSettings) -> None:
    """The peak of each process, compiling included."""
    with _both_versions() as (sides, cache):
        for label, words in _MEMORY.items():
            # The release has no layer normalisation, and so no flag to turn it off.
            both = words, [word for word in words if word != "--hidden_norm=none"]
            now, then = (_run(*run, cache).mebibytes for run in zip(sides, both, strict=True))
            print(f"{label}: {now:,.0f} MiB, against {then:,.0f}: {now / then:.2f}", flush=True)


@contextlib.contextmanager
def _both_versions() -> Iterator[tuple[list[Path], Path]]:
    """The folders of today's code and of the release, and an empty one for compiled programs."""
    with tempfile.TemporaryDirectory() as scratch:
        archive, release = Path(scratch, "release.tar"), Path(scratch, "release")
        if subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT).returncode:
            raise UserError(f"this needs a git checkout that has commit {RELEASE}")
        with tarfile.open(archive) as files:
            files.extractall(release, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", release / "rltk"], check=True)
        yield [ROOT, release], Path(scratch, "cache")


def _run(code: Path, words: Sequence[str], cache: Path) -> _Process:
    variables = {"PYTHONPATH": str(code), "RLTK_CACHE": str(cache), "CUDA_VISIBLE_DEVICES": "-1"}
    with tempfile.TemporaryDirectory() as logdir, tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-m", *words, f"--logdir={logdir}"]
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=code, env=os.environ | variables, stdout=output, stderr=output
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if process.returncode:
            output.seek(0)
            raise UserError(f"{words[0]} failed in {code}:\n{output.read()[-1000:]}")
        results = [
            json.loads(x.read_text("utf-8")) for x in sorted(Path(logdir).rglob("result.json"))
        ]
    return _Process(seconds, usage.ru_maxrss / 1024, [x["eval_return_mean"] for x in results])


def _print_times(label: str, rounds: list[list[_Process]]) -> None:
    medians = []
    for name, runs in zip(("today", RELEASE), zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(run.seconds for run in runs))
        seconds = ", ".join(f"{run.seconds:.1f}" for run in runs)
        scores = ", ".join(f"{score:.4g}" for run in runs for score in run.scores)
        print(f"{label}, {name}: {seconds} s; scores {scores}")
    print(f"{label}: {medians[0] / medians[1]:.2f} of the release's time", flush=True)
