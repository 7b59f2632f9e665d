"""Resuming an agent under each driver. test_loop.py tests the run loop itself."""

import os
import signal

import numpy as np
import pytest

from experiments import dqn, ppo
from tests.fresh import output_of, start_script
from tests.support import (
    assert_same_state,
    metrics_of,
    saved_state,
    start_python,
    wait_for,
)

FLAGS = ["--hidden=16", "--batch_size=16", "--warmup=100", "--replay_size=700", "--eval_episodes=2"]
HOST = ["--driver=host", "--epsilon=0:1,1000:0.1", "--log_every=100", "--checkpoint_every=250"]


def run(folder, *flags):
    return dqn.main([f"--logdir={folder}", *FLAGS, *flags])


@pytest.mark.slow
def test_a_killed_or_stopped_compiled_run_equals_an_unbroken_one(tmp_path):
    flags = [*FLAGS, "--steps=90000", "--num_envs=3", "--train_every=30", "--keep_best"]
    flags += ["--eval_every=15000"]
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    words = [*flags, f"--logdir={broken}", "--checkpoint_every=1111"]
    script = f"from experiments import dqn; raise SystemExit(dqn.main({words}))"
    for number, status in ((signal.SIGKILL, -9), (signal.SIGTERM, 143)):
        before = set(broken.glob("checkpoints/*.npz"))
        process = start_script(script, tmp_path)
        assert wait_for(
            lambda old=before: set(broken.glob("checkpoints/*.npz")) - old, process.is_alive
        ), output_of(tmp_path)[1]
        os.kill(process.pid, number)
        process.join()
        assert process.exitcode == status
    step = int(saved_state(broken)["step"])
    assert f"Stopped and saved at step {step:,}" in output_of(tmp_path)[1]
    assert 0 < step < 60_000
    assert run(broken, *flags, "--steps=60001", "--log_every=777") == 0
    assert run(broken, *flags) == run(whole, *flags) == 0
    assert_same_state(broken, whole)
    steps = [int(row["step"]) for row in metrics_of(broken)]
    assert steps == sorted(set(steps))
    assert len(list(broken.glob("checkpoints/*"))) == 2


@pytest.mark.slow
def test_ctrl_c_saves_a_host_run_that_another_process_repeats(tmp_path):
    folder, env = tmp_path / "stopped", "--env=tests.support:in_processes"
    # Left to itself, a run compiles its updates only if --steps is large.
    flags = [*FLAGS, *HOST, env, "--compile_updates=always"]
    process = start_python("-m", "experiments.dqn", *flags, f"--logdir={folder}")
    assert wait_for(
        lambda: list(folder.glob("checkpoints/*.npz")), lambda: process.poll() is None
    ), process.communicate()[1]
    # As from a terminal, the environment's worker processes get the signal too.
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    again = [f"--flagfile={folder / 'flags.cfg'}", f"--steps={saved_state(folder)['step']}"]
    assert run(tmp_path / "same", *again, "--log_every=33") == 0
    assert_same_state(folder, tmp_path / "same")
    assert run(tmp_path / "other", *again, "--seed=1") == 0
    with pytest.raises(AssertionError):
        assert_same_state(folder, tmp_path / "other")


def test_a_host_run_keeps_exploration_replay_and_optimiser(tmp_path):
    folder = tmp_path
    assert run(folder, *HOST, "--steps=500") == 0
    before = saved_state(folder)
    assert float(metrics_of(folder)[-1]["epsilon"]) == pytest.approx(1 - 0.9 * 0.452)
    assert run(folder, *HOST, "--steps=501") == 0
    after = saved_state(folder)
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert all(name == "step" or name.startswith("replay/") for name in changed)
    assert after["replay/written"] == 501
    np.testing.assert_array_equal(after["replay/column_0"][:500], before["replay/column_0"][:500])
    assert run(folder, *HOST, "--steps=600") == 0
    rows = metrics_of(folder)
    assert [int(row["step"]) for row in rows] == [100, 200, 300, 400, 500, 501, 600]
    assert float(rows[-1]["epsilon"]) == pytest.approx(1 - 0.9 * 0.552)


def test_a_nan_is_never_saved(tmp_path):
    env = ["--env=tests.support:Counter", '--env_kwargs={"nan": "reward", "nan_from": 300}']
    assert run(tmp_path, *HOST, *env) == 2
    assert "a reward was NaN" in (tmp_path / "failure.txt").read_text()
    state = saved_state(tmp_path)
    assert state["step"] == 250
    assert all(np.isfinite(value).all() for value in state.values())


def test_rows_that_share_a_compiled_call_equal_rows_with_a_call_each(tmp_path):
    flags = ["--steps=1500", "--log_every=20", "--rollout_length=4", "--epochs=1", "--hidden=4"]
    flags += ["--eval_every=700", "--eval_episodes=1"]
    for name, more in {"shared": [], "each": ["--callback=rltk.runs:Callback"]}.items():
        assert ppo.main([*flags, *more, f"--logdir={tmp_path / name}"]) == 0
    assert_same_state(tmp_path / "shared", tmp_path / "each")
    assert metrics_of(tmp_path / "shared") == metrics_of(tmp_path / "each")
    assert len(metrics_of(tmp_path / "each")) == 75
