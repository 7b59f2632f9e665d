"""Warm starts, composite actions, MiniGrid and parallel environments: three seeds of each.

MiniGrid needs `pip install minigrid`. Run the `parallel` part on an idle machine.
"""

import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks import identity
from experiments import ppo
from rltk.settings import Command, Settings, setting

_HERE = "benchmarks.control"
_PPO = ["--learning_rate=3e-4", "--policy_init_scale=1"]
_TASKS = {
    "mixed": "--env=benchmarks.identity:Mixed --gamma=0.4 --steps=60000",
    "binary": "--env=benchmarks.identity:MultiBinary --gamma=0.4 --steps=20000",
    "minigrid": "--env=minigrid:MiniGrid-Empty-5x5-v0 --observation_keys=image,direction"
    " --steps=40000",
}


class ControlBenchmark(Settings):
    """The benchmark."""

    parts: str = setting("warm,mixed,binary,minigrid,parallel", "Which to run.")
    seeds: tuple[int, ...] = setting((1, 2, 3), "Of the runs.")


class Sleepy(identity.MultiBinary):
    """Takes 5 ms a step."""

    def step(self, action: Any) -> Any:
        time.sleep(0.005)
        return super().step(action)


def _train(folder: Path, seed: int, flags: str, *more: str) -> dict[str, Any]:
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        status = ppo.main([*_PPO, *flags.split(), *more, f"--seed={seed}", f"--logdir={folder}"])
    if status:
        raise SystemExit(log.getvalue())
    return json.loads((folder / "result.json").read_text())


def _warm(home: Path, seed: int) -> str:
    recipe = "--flagfile=ppo_pendulum.cfg"
    _train(home / "source", seed, recipe, "--eval_every=0")
    heavier = f'{recipe} --env_kwargs={{"g":12}} --stop_at_return=-250 --eval_every=2048'
    heavier += " --validation_episodes=100"
    cold = _train(home / "cold", seed, heavier)
    warm = _train(home / "warm", seed, heavier, f"--init_from={home / 'source'}")
    return "; ".join(
        f"{name}: {x['steps']:,} steps{'' if 'stopped_by' in x else ' without reaching it'}, "
        f"then {x['eval_return_mean']:.0f}"
        for name, x in (("from scratch", cold), ("warm", warm))
    )


def _parallel(home: Path, seed: int) -> str:
    flags = f"--env={_HERE}:Sleepy --num_envs=8 --steps=4096 --eval_every=0 --eval_episodes=1"
    before = set(psutil.Process().children(recursive=True))
    speeds = [
        _train(home / mode, seed, flags, f"--vectorize={mode}")["steps_per_second"]
        for mode in ("sync", "async")
    ]
    left = set(psutil.Process().children(recursive=True)) - before
    left = {x for x in left if "resource_tracker" not in " ".join(x.cmdline())}
    return (
        f"{speeds[0]:.0f} and {speeds[1]:.0f} steps a second, {speeds[1] / speeds[0]:.1f}x; "
        f"{len(left)} processes left"
    )


def _run(settings: ControlBenchmark) -> None:
    for part in settings.parts.split(","):
        for seed in settings.seeds:
            with tempfile.TemporaryDirectory() as folder:
                if part in _TASKS:
                    result = _train(Path(folder), seed, _TASKS[part], "--eval_every=0")
                    line = f"{result['eval_return_mean']:.3f}"
                else:
                    line = {"warm": _warm, "parallel": _parallel}[part](Path(folder), seed)
            print(f"{part}, seed {seed}: {line}", flush=True)


if __name__ == "__main__":
    sys.exit(Command(_run, [ControlBenchmark], about=__doc__)())
