"""Running rltk and its peers, each timing in a process of its own.

A peer's script takes one JSON argument with `method`, `threads` and `flags`, the last in rltk's
names. It ends by printing JSON with `steps`, `updates`, `train_seconds` and `compile_seconds`,
and with `eval_return_mean` if the flags have `eval_episodes`.
"""

import csv
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from rltk.errors import UserError
from rltk.settings import Settings, setting
from rltk.settings.values import format_value

ROOT = Path(__file__).resolve().parent.parent

_PRINT_VERSIONS = """
import importlib.metadata, json
found = importlib.metadata.distributions()
print(json.dumps({d.name.lower().replace("_", "-"): d.version for d in found}))
"""


class PeerSettings(Settings):
    """The benchmark."""

    peers: str = setting("", "The folder of the peers' environments. Empty: benchmarks/.peers.")
    repeats: int = setting(3, "Runs behind each median.", minimum=1)

    @property
    def folder(self) -> Path:
        return Path(self.peers or ROOT / "benchmarks" / ".peers").expanduser().resolve()


class Timing(NamedTuple):
    """One run. `other_seconds` is the rest of its process: imports, set-up, saving and exit."""

    steps_per_second: float
    train_seconds: float
    compile_seconds: float
    other_seconds: float
    updates: int | None = None


@dataclasses.dataclass(frozen=True)
class Peer:
    """Another library: its virtual environment's folder, its name and what pip installs there."""

    key: str
    name: str
    requirements: tuple[str, ...]

    def python(self, folder: Path) -> Path:
        """The interpreter of the peer's environment under `folder`."""
        return folder / self.key / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def set_up(self, folder: Path) -> str:
        """Installs the requirements unless they are there, and describes their versions."""
        python = self.python(folder)
        if not python.exists():
            _run([sys.executable, "-m", "venv", folder / self.key], f"creating {folder / self.key}")
        pins = dict(requirement.partition("==")[::2] for requirement in self.requirements)
        found = self._versions(folder)
        # A local version, as in 2.13.0+cpu, satisfies its pin.
        if any(
            name not in found or pin not in ("", found[name].partition("+")[0])
            for name, pin in pins.items()
        ):
            print(f"Installing {' '.join(self.requirements)} in {folder / self.key}", flush=True)
            _run([python, "-m", "pip", "install", *self.requirements], f"installing {self.name}")
            found = self._versions(folder)
        return ", ".join(f"{name} {found[name]}" for name in pins)

    def time(self, folder: Path, method: str, flags: dict[str, Any], threads: int) -> Timing:
        """Trains once. The speed leaves out compiling, and the peer neither logs nor evaluates."""
        result, seconds = self.run(folder, {"method": method, "flags": flags, "threads": threads})
        return _timing(result["steps"] / result["train_seconds"], result, seconds)

    def run(self, folder: Path, job: dict[str, Any]) -> tuple[dict[str, Any], float]:
        """What the peer's script prints last for `job`, and the seconds that its process took."""
        script = ROOT / "benchmarks" / "peers" / f"run_{self.key}.py"
        output, seconds = _run([self.python(folder), script, json.dumps(job)], self.name)
        return json.loads(output.splitlines()[-1]), seconds

    def _versions(self, folder: Path) -> dict[str, str]:
        command: list[str | Path] = [self.python(folder), "-I", "-c", _PRINT_VERSIONS]
        return json.loads(_run(command, f"listing the packages of {self.name}")[0])


class Run(NamedTuple):
    """A finished command: its result.json, its rows of metrics, and its process's seconds."""

    result: dict[str, Any]
    rows: list[dict[str, str]]
    seconds: float


def as_words(flags: dict[str, Any]) -> list[str]:
    return [f"--{name}={format_value(value)}" for name, value in flags.items()]


def run_rltk(method: str, flags: dict[str, Any]) -> Run:
    """Runs the ordinary command. Unless `flags` say otherwise, it evaluates only one episode.

    It starts with no compiled programs.
    """
    with tempfile.TemporaryDirectory() as logdir, tempfile.TemporaryDirectory() as cache:
        usual = {"logdir": logdir, "eval_every": 0, "eval_episodes": 1}
        flags = flags | {name: x for name, x in usual.items() if name not in flags}
        words = as_words(flags)
        _, seconds = _run([sys.executable, "-m", f"experiments.{method}", *words], "rltk", cache)
        result = json.loads(Path(logdir, "result.json").read_text("utf-8"))
        rows = csv.DictReader(Path(logdir, "metrics.csv").read_text("utf-8-sig").splitlines())
        return Run(result, list(rows), seconds)


def time_rltk(method: str, flags: dict[str, Any]) -> Timing:
    """Trains once. The speed includes logging but not compiling."""
    result, _, seconds = run_rltk(method, flags)
    return _timing(result["steps_per_second"], result, seconds)


def _timing(speed: float, result: dict[str, Any], process_seconds: float) -> Timing:
    training, compiling = result["train_seconds"], result["compile_seconds"]
    other = process_seconds - training - compiling
    return Timing(speed, training, compiling, other, result.get("updates"))


def _run(command: list[str | Path], what: str, cache: str = "off") -> tuple[str, float]:
    """The output of `command`, and the seconds it took. No GPU is visible to it."""
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "RLTK_CACHE": cache}
    start = time.perf_counter()
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise UserError(f"{what} failed: cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        tail = "\n".join((done.stderr or done.stdout).splitlines()[-15:])
        raise UserError(f"{what} failed with exit status {done.returncode}:\n{tail}")
    return done.stdout, time.perf_counter() - start
