"""Whole commands, under a real address limit and under signals."""

import os
import signal

import psutil
import pytest

from tests.fresh import output_of, run_script, start_script
from tests.support import wait_for

pytestmark = pytest.mark.slow

LIMITED = """
import resource
from experiments import dqn, ppo
resource.setrlimit(resource.RLIMIT_AS, (7 * 2**30,) * 2)
huge = "--epochs=10000 --rollout_length=1024 --num_envs=1024 --steps=2e6"
assert ppo.main(huge.split()) == 2
assert dqn.main(["--hidden=" + ",".join(["16384"] * 12)]) == 2
assert dqn.main(["--replay_size=2e8"]) == 2
"""


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux's limits")
def test_what_would_pass_a_ulimit_is_refused(tmp_path):
    lines = run_script(LIMITED, tmp_path)[1].splitlines()
    for line, flag in zip(lines, ("--epochs", "--hidden", "--replay_size"), strict=True):
        assert "memory" in line and flag in line
    assert not (tmp_path / "runs").exists()


LONG_ROUND = """
import pathlib, gymnasium
from experiments.dqn import main

class Telling(gymnasium.Wrapper):
    def step(self, action):
        # rltk also tries the environment out, before it makes the run folder.
        if pathlib.Path("run").exists():
            pathlib.Path("stepped").touch()
        return super().step(action)

import __main__
__main__.Telling = Telling
flags = "--updates_per_train=1000000 --warmup=1 --train_every=1 --env_wrapper=__main__:Telling"
raise SystemExit(main([*flags.split(), "--eval_every=0", "--logdir=run"]))
"""


def test_a_second_signal_ends_a_round_of_many_updates(tmp_path):
    process = start_script(LONG_ROUND, tmp_path)
    try:
        # The round follows the first step, with no safe point between them.
        assert wait_for((tmp_path / "stepped").exists, process.is_alive)
        os.kill(process.pid, signal.SIGTERM)
        assert wait_for(lambda: "Stopping as soon" in output_of(tmp_path)[1], process.is_alive)
        os.kill(process.pid, signal.SIGTERM)
        process.join(60)
        assert process.exitcode in (128 + signal.SIGTERM, -signal.SIGTERM)
        assert "Stopped and saved" not in output_of(tmp_path)[1]
    finally:
        process.kill()
