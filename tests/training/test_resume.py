"""The run folder's promises: resuming, repeating, refusing and surviving damage."""

import errno
import os
import shutil
import signal
import zipfile

import filelock
import numpy as np
import pytest

from experiments import dqn
from tests.fresh import output_of, start_script
from tests.support import (
    assert_same_state,
    contents,
    metrics_of,
    result_of,
    saved_state,
    start_python,
    wait_for,
)

FLAGS = ["--hidden=16", "--batch_size=16", "--warmup=100", "--replay_size=700", "--eval_episodes=2"]
HOST = ["--driver=host", "--epsilon=0:1,1000:0.1", "--log_every=100", "--checkpoint_every=250"]


def run(folder, *flags):
    return dqn.main([f"--logdir={folder}", *FLAGS, *flags])


def test_a_killed_or_stopped_compiled_run_equals_an_unbroken_one(tmp_path):
    flags = [*FLAGS, "--steps=300000", "--num_envs=3", "--train_every=30", "--keep_best"]
    flags += ["--eval_every=50000"]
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
    assert 0 < step < 200_000
    assert run(broken, *flags, "--steps=200001", "--log_every=777") == 0
    assert run(broken, *flags) == run(whole, *flags) == 0
    assert_same_state(broken, whole)
    steps = [int(row["step"]) for row in metrics_of(broken)]
    assert steps == sorted(set(steps))
    assert len(list(broken.glob("checkpoints/*"))) == 2


def test_ctrl_c_saves_a_host_run_that_another_process_repeats(tmp_path):
    folder, env = tmp_path / "stopped", "--env=tests.support:in_processes"
    process = start_python("-m", "experiments.dqn", *FLAGS, *HOST, env, f"--logdir={folder}")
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


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    assert run(folder, *HOST, "--steps=500") == 0
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_a_host_run_keeps_exploration_replay_and_optimiser(folder):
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


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--hidden=8", "--hidden was 16, not 8"),
        ("--gamma=0.5", "--gamma was 0.99"),
        ("--steps=400", "past --steps=400"),
    ],
)
def test_flags_that_do_not_fit_change_nothing(folder, capsys, flag, cause):
    before = contents(folder)
    assert run(folder, *HOST, flag) == 2
    assert cause in capsys.readouterr().err
    assert contents(folder) == before


def test_a_folder_in_use_or_holding_other_results_is_refused(folder, capsys):
    with filelock.FileLock(folder / ".lock"):
        assert run(folder, *HOST) == 2
    assert "another process" in capsys.readouterr().err
    shutil.rmtree(folder / "checkpoints")
    before = contents(folder)
    assert run(folder, *HOST) == 2
    assert contents(folder) == before


def flip_a_byte(data):
    middle = data.index(b"replay/column_0.npy") + 500
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [flip_a_byte, lambda data: data[:-100], lambda data: b""])
def test_a_damaged_checkpoint_gives_way_to_the_older_one(folder, capsys, damage):
    older, newer = sorted(folder.glob("checkpoints/*"))
    newer.write_bytes(damage(newer.read_bytes()))
    good = older.read_bytes()
    older.write_bytes(damage(good))
    before = contents(folder)
    assert run(folder, *HOST, "--steps=500") == 2
    assert contents(folder) == before
    older.write_bytes(good)
    assert run(folder, *HOST, "--steps=500") == 0
    assert "from step 250" in capsys.readouterr().err
    assert [int(row["step"]) for row in metrics_of(folder)] == [100, 200, 300, 400, 500]


def test_a_newer_format_is_refused(folder, capsys):
    with zipfile.ZipFile(max(folder.glob("checkpoints/*")), "w") as archive:
        archive.writestr("manifest.json", '{"format": 99}')
    assert run(folder, *HOST) == 2
    assert "upgrade rltk" in capsys.readouterr().err


def test_a_full_disk_keeps_the_last_checkpoint(folder, capsys, monkeypatch):
    def fill_disk(file, *_, **__):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(folder / "checkpoints")
    with monkeypatch.context() as patch:
        patch.setattr(np.lib.format, "write_array", fill_disk)
        assert run(folder, *HOST, "--steps=600") == 2
    assert "No space left on device" in capsys.readouterr().err
    assert contents(folder / "checkpoints") == before
    assert run(folder, *HOST, "--steps=600") == 0
    assert result_of(folder)["steps"] == 600
    assert not (folder / "failure.txt").exists()


def test_a_nan_is_never_saved(tmp_path):
    env = ["--env=tests.support:Counter", '--env_kwargs={"nan": "reward", "nan_from": 300}']
    assert run(tmp_path, *HOST, *env) == 2
    assert "a reward was NaN" in (tmp_path / "failure.txt").read_text()
    state = saved_state(tmp_path)
    assert state["step"] == 250
    assert all(np.isfinite(value).all() for value in state.values())
