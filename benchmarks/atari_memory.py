"""Measure peak memory with a full Atari replay, through saving and resuming. Needs Linux or macOS.

The first run fills replay with real Pong frames and then learns for a while. The second resumes
from its checkpoint, learns and saves again. Each checkpoint takes as much disk as replay.
"""

import os
import subprocess
import sys
import tempfile

from benchmarks.runners import ROOT
from rltk.errors import UserError
from rltk.settings import Settings, run_command, setting


class MemorySettings(Settings):
    """The benchmark. Arguments are further flags of both runs, without their dashes."""

    frames: int = setting(1_000_000, "The size of replay.", minimum=1_000)
    learning_steps: int = setting(1_000, "Steps that each run takes while learning.", minimum=1)


def _peak_gib(flags: list[str]) -> float:
    process = subprocess.Popen([sys.executable, "-m", "experiments.dqn", *flags], cwd=ROOT)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError("the run failed")
    return usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def _run(settings: MemorySettings, further: list[str]) -> None:
    with tempfile.TemporaryDirectory() as logdir:
        flags = ["--flagfile=dqn_atari_pong.cfg", f"--logdir={logdir}"]
        flags += [f"--replay_size={settings.frames}", f"--warmup={settings.frames}"]
        flags += ["--checkpoint_every=0", "--eval_every=0", "--eval_episodes=2"]
        flags += [f"--{flag}" for flag in further]
        for number, label in enumerate(("Filling and saving", "Resuming and saving"), 1):
            steps = settings.frames + number * settings.learning_steps
            print(f"{label}: {_peak_gib([*flags, f'--steps={steps}']):.2f} GiB at most", flush=True)


if __name__ == "__main__":
    sys.exit(run_command(_run, [MemorySettings], about=__doc__, takes_arguments=True))
