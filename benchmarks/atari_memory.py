"""Measure peak memory with a full Atari replay, through saving and resuming. Needs Linux or macOS.

One process trains `dqn_atari_pong.cfg` and saves; a second resumes, trains and saves again. To fill
replay in seconds, every transition is stored many times over. It needs disk for two checkpoints.
"""

import functools
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import rltk
from experiments import RECIPES
from rltk import settings

_FILLING_STEPS = 4_000
_LEARNING_STEPS = 100


class MemorySettings(settings.Settings):
    """The benchmark."""

    frames: int = settings.setting(1_000_000, "The size of replay.", minimum=_FILLING_STEPS)


def _train(frames: int, steps: int, logdir: str) -> str:
    flags = ["--flagfile=dqn_atari_pong.cfg", f"--logdir={logdir}", f"--steps={steps}"]
    flags += [f"--replay_size={frames}", f"--warmup={_FILLING_STEPS}", "--eval_episodes=1"]
    groups = [settings.RunSettings, settings.EnvSettings, settings.AgentSettings]
    groups += [settings.NetworkSettings, settings.DQNSettings]
    run = functools.partial(_train_with_copies, frames // _FILLING_STEPS + 1)
    if settings.run_command(run, groups, flags, recipes=RECIPES):
        return "failed"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{peak / (2**30 if sys.platform == 'darwin' else 2**20):.2f} GiB at most"


def _train_with_copies(copies: int, run: Any, env: Any, driving: Any, net: Any, dqn: Any) -> None:
    import tensorflow.compat.v1 as tf

    class Filling(rltk.agents.DQNAgent):
        def make_learner(self, *arguments: Any) -> Any:
            learner = super().make_learner(*arguments)
            observe = learner.observe
            repeat = functools.partial(tf.repeat, repeats=copies, axis=0)
            learner.observe = lambda block: observe(rltk.graph.nests.map_leaves(repeat, block))
            return learner

    network = functools.partial(rltk.networks.FeedForward, hidden=net.hidden)
    rltk.training.train_agent(Filling(dqn, network), run, env, driving)


def _run(own: MemorySettings) -> None:
    with tempfile.TemporaryDirectory() as logdir:
        for number, label in enumerate(("Filling and saving", "Resuming and saving"), 1):
            steps = _FILLING_STEPS + number * _LEARNING_STEPS
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(f"{label}: {pool.submit(_train, own.frames, steps, logdir).result()}")


if __name__ == "__main__":
    sys.exit(settings.run_command(_run, [MemorySettings], about=__doc__))
