"""What Ray's workers import in these tests. It stays free of TensorFlow."""

import json
import os
import time
from pathlib import Path

import gymnasium
import numpy as np

from rltk.errors import UserError
from rltk.settings import RunSettings, Settings, run_command, setting


class Cue(gymnasium.Env):
    """Shows a cue, then pays for repeating it. Each process that steps it signs in `folder`.

    While `hold` exists in the working folder it is slow, so that a test which waits costs little.
    """

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (2,)), gymnasium.spaces.Discrete(2)

    def __init__(self, folder=""):
        self._folder = folder

    @property
    def info_specs(self):
        import tensorflow.compat.v1 as tf

        return {"cue": tf.TensorSpec([], tf.int32)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._cue, self._is_late = int(self.np_random.integers(2)), False
        return np.eye(2, dtype=np.float32)[self._cue], {}

    def step(self, action):
        if self._folder:
            import ray

            node = ray.get_runtime_context().get_node_id() if ray.is_initialized() else ""
            gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "all")
            Path(self._folder, f"{node}.{os.getpid()}").write_text(gpus)
            self._folder = ""
        if os.path.exists("hold"):
            time.sleep(0.01)
        ended, self._is_late = self._is_late, True
        reward = float(ended and action == self._cue)
        return np.zeros(2, np.float32), reward, ended, False, {"cue": self._cue}


class Odometer(gymnasium.Env):
    """One endless episode, whose observations name the process that plays it."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (7,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.full(7, os.getpid(), np.float32), {}

    def step(self, action):
        return self.reset()[0], 1.0, False, False, {}


class ToySettings(Settings):
    """A stand-in for a method."""

    rate: float = setting(1.0, "Times the seed is the score.", minimum=0)
    fate: str = setting("finish", "Of the trial.", choices=("finish", "refuse", "crash"))


def toy(argv):
    """Notes each start in the working folder. While `hold` exists, seeds above 0 wait."""

    def run(run, settings):
        with open("starts.txt", "a") as starts:
            starts.write(f"{settings.fate} {run.seed}\n")
        print(f"Running in {run.logdir}")
        while run.seed and Path("hold").exists():
            time.sleep(0.05)
        if settings.fate == "refuse" or run.steps == 1:
            raise UserError("this trial is refused")
        if settings.fate == "crash":
            os._exit(1)
        score = settings.rate * (run.seed + 1)
        Path(run.logdir, "metrics.csv").write_text(f"step,loss\n1,{score}\n2,{score}\n")
        Path(run.logdir, "result.json").write_text(json.dumps({"score": score}))

    return run_command(run, [RunSettings, ToySettings], argv)
