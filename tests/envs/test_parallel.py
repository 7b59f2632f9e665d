"""`--vectorize=async`, `--observation_keys`, and `info` at the ends of episodes."""

import multiprocessing
import os
import signal
import sys
import time

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium import spaces

from rltk.envs import EnvSource
from rltk.envs.failures import drawing
from rltk.envs.outcomes import Outcomes
from rltk.envs.parallel import Parallel
from rltk.errors import UserError, collecting_warnings, describe_with_traceback
from rltk.settings import EnvSettings
from tests.fresh import start_script
from tests.support import ROOT, Counter, saved_state, wait_for


class Errand(gymnasium.Env):
    """Ends at random. It reuses its `info`, whose `cost` is sometimes an int, and has text."""

    observation_space = spaces.Dict(place=spaces.Box(0, 9, (1,), np.uint8), mission=spaces.Text(3))
    action_space = spaces.Discrete(2)

    def __init__(self, place=1):
        self.info, self.place = {}, place

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.info["cost"] = -1
        return {"place": [self.np_random.integers(9)], "mission": "go"}, self.info

    def step(self, action):
        self.info |= {"cost": action / 2 or 0, "process": os.getpid()}
        ended = self.np_random.random() < 0.4
        return {"place": [self.place], "mission": "go"}, action, ended, False, self.info


def source_of(vectorize, **options):
    settings = EnvSettings(vectorize=vectorize, observation_keys="place", env_kwargs=options)
    return EnvSource(settings, Errand)


def test_a_part_that_is_no_tensor_names_the_flag_that_drops_it():
    with pytest.raises(
        UserError, match=r"observation's mission: Text .* --observation_keys=place$"
    ):
        EnvSource(EnvSettings(), Errand)


def test_processes_give_the_steps_and_info_that_one_process_does():
    def play(vectorize):
        envs, costs = source_of(vectorize).host_envs(3), []
        steps = [envs.reset(5)]
        for action in np.random.default_rng(0).integers(2, size=(20, 3)):
            step = envs.step([action])
            steps.append([*step.reached, *step.timestep, list(step.reward), list(step.terminated)])
            costs.append([envs.last_info(index)["cost"] for index in range(3)])
            np.testing.assert_array_equal(costs[-1], action / 2)
        processes = {envs.last_info(index)["process"] for index in range(3)}
        envs.close()
        return steps, len(processes)

    (alone, one), (apart, three) = play("sync"), play("async")
    np.testing.assert_equal(apart, alone)
    assert (one, three) == (1, 3)
    assert not [x for x in multiprocessing.active_children() if "AsyncVectorEnv" in x.name]


def test_a_value_that_its_space_cannot_hold_is_refused_in_a_worker():
    envs = source_of("async", place=0.5).host_envs(2)
    envs.reset(0)
    with pytest.raises(UserError, match=r"0\.5 does not fit the dtype"):
        envs.step([np.zeros(2, int)])
    envs.close()


class Picky(Exception):
    def __init__(self, one, two):
        super().__init__(f"{one} and {two}")


class Fickle(Counter):
    """Pays NumPy's global noise. Action 1 raises, or with `dies` ends the process."""

    def __init__(self, dies=False):
        super().__init__(limit=9)
        self.dies = dies

    def step(self, action):
        if action and self.dies:
            os._exit(1)
        if action:
            raise Picky("this", "that")
        return self.count, np.random.normal(), False, False, {}


@pytest.mark.parametrize(("dies", "message"), [(False, "Picky: this and that"), (True, "has died")])
def test_workers_draw_apart_and_a_failing_one_is_named_and_closed(dies, message):
    envs = Parallel(lambda: Fickle(dies), EnvSource(EnvSettings(), Counter).spec, 3)
    envs.reset(0)
    assert len(set(envs.step([np.zeros(3, int)]).reward)) == 3
    with pytest.raises(UserError, match=message) as caught:
        envs.step([np.array([0, 1, 0])])
    assert dies or 'raise Picky("this", "that")' in describe_with_traceback(caught.value)
    envs.close()
    assert not [x for x in multiprocessing.active_children() if "AsyncVectorEnv" in x.name]


def output_so_far(folder):
    return "".join(path.read_text() for path in folder.glob("script.err"))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_no_worker_outlives_a_command_and_a_schedulers_signal_saves_it(tmp_path, number):
    flags = "--vectorize=async --num_envs=3 --steps=1e9 --eval_episodes=2 --eval_every=0 --logdir=."
    source = f"from experiments.ppo import main; main({flags.split()})"
    process = start_script(source, tmp_path, PYTHONPATH=str(ROOT))
    assert wait_for(lambda: "steps/s" in output_so_far(tmp_path), process.is_alive)
    workers = psutil.Process(process.pid).children()
    for each in [process, *workers * (number == signal.SIGTERM)]:
        os.kill(each.pid, number)
    process.join()
    if number == signal.SIGTERM:
        step = int(saved_state(tmp_path)["step"])
        assert step and f"Stopped and saved at step {step:,}." in output_so_far(tmp_path)
    assert len(workers) >= 5
    deadline = time.monotonic() + 60

    def is_gone(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(lambda: all(map(is_gone, workers)), lambda: time.monotonic() < deadline)


def test_outcomes_average_over_the_episodes_that_have_a_number():
    outcomes = Outcomes(["cost", "name"])
    with collecting_warnings() as warnings:
        outcomes.add({"cost": np.array([2]), "name": "7"})
        assert len(warnings) == 1 and "info['name'] is not always one finite" in warnings[0]
        outcomes.add({"cost": np.nan, "is_success": np.True_, "name": 1})
    assert outcomes.take() == {"cost": (2, 1), "is_success": (1, 1), "name": (1, 1)}
    assert "without a number in info['is_success']" in warnings[-1] and not outcomes.take()


def test_mujoco_without_a_screen_gets_egl_and_a_failure_names_the_variable(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(UserError, match="MUJOCO_GL=egl or osmesa"), drawing():
        raise RuntimeError("no context")
    assert os.environ.get("MUJOCO_GL") == ("egl" if sys.platform == "linux" else None)
