"""The run loop's promises, on a toy job: resuming, refusing, warning and surviving damage."""

import errno
import os
import signal
import zipfile
from pathlib import Path

import filelock
import numpy as np
import pytest

from rltk.errors import UserError, collecting_warnings, warn
from rltk.files import write_text
from rltk.runs.pacing import Pacer
from rltk.settings import setting
from tests.runs.toy import Toy, ToySettings, everything_in, train
from tests.support import metrics_of, result_of, saved_state


@pytest.fixture
def folder(tmp_path):
    assert train(tmp_path) == 0
    return tmp_path


def logged_steps(folder):
    return [int(row["step"]) for row in metrics_of(folder)]


def test_a_run_is_extended_and_keeps_two_checkpoints(folder):
    assert train(folder, "--steps=33") == 0
    assert result_of(folder)["total"] == 33 * 34 // 2 and result_of(folder)["warnings"] == []
    assert logged_steps(folder) == [5, 10, 15, 20, 25, 30, 33]
    assert [path.stem[-2:] for path in sorted(folder.glob("checkpoints/*"))] == ["30", "33"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_goes_on_from_there(tmp_path, capsys, number):
    assert train(tmp_path, on_step=lambda *_: signal.raise_signal(number)) == 128 + number
    assert "Stopped and saved at step 5." in capsys.readouterr().err
    assert saved_state(tmp_path)["step"] == 5 and not (tmp_path / "result.json").exists()
    assert train(tmp_path) == 0 and result_of(tmp_path)["total"] == 210


def other_data(size):
    job = Toy(size)
    job.fingerprint = "other"
    return job


@pytest.mark.parametrize(
    ("flag", "options", "cause"),
    [
        ("--size=8", {}, "--size was 200, not 8"),
        ("--steps=15", {}, "past --steps=15"),
        ("--steps=30", {"name": "other"}, "holds a toy run, not other"),
        ("--steps=30", {"job": other_data}, "the data have changed"),
        ("--steps=30", {"job": lambda _: Toy(3)}, "sums was int64[200] and is now int64[3]"),
    ],
)
def test_a_run_that_does_not_fit_changes_nothing(folder, capsys, flag, options, cause):
    before = everything_in(folder)
    assert train(folder, flag, **options) == 2
    assert cause in capsys.readouterr().err and everything_in(folder) == before


def test_a_folder_in_use_or_with_results_but_no_checkpoint_is_refused(folder, capsys):
    with filelock.FileLock(folder / ".lock"):
        before = everything_in(folder)
        assert train(folder) == 2
        assert "another process" in capsys.readouterr().err and everything_in(folder) == before
    for path in folder.glob("checkpoints/*"):
        path.unlink()
    before = everything_in(folder)
    assert train(folder) == 2
    assert "but no checkpoint" in capsys.readouterr().err and everything_in(folder) == before


def flip_a_byte(data):
    middle = data.index(b"sums.npy") + 500
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("slice_bytes", [2**24, 400])
@pytest.mark.parametrize("damage", [flip_a_byte, lambda data: data[:-100], lambda data: b""])
def test_a_damaged_checkpoint_gives_way_to_the_older_one(
    folder, capsys, monkeypatch, damage, slice_bytes
):
    monkeypatch.setattr("rltk.runs.variables._SLICE_BYTES", slice_bytes)
    older, newer = sorted(folder.glob("checkpoints/*"))
    good, bad = older.read_bytes(), damage(newer.read_bytes())
    newer.write_bytes(bad)
    older.write_bytes(damage(good))
    newer.with_suffix(".damaged").write_text("mine")
    before = everything_in(folder)
    assert train(folder) == 2 and everything_in(folder) == before
    older.write_bytes(good)
    assert train(folder) == 0
    assert "from step 10" in capsys.readouterr().err
    assert logged_steps(folder) == [5, 10, 15, 20] and result_of(folder)["total"] == 210
    assert "is damaged" in result_of(folder)["warnings"][0]
    assert {path.read_bytes() for path in folder.glob("checkpoints/*.damaged")} == {b"mine", bad}


def test_a_newer_format_is_refused(folder, capsys):
    with zipfile.ZipFile(max(folder.glob("checkpoints/*")), "w") as archive:
        archive.writestr("manifest.json", '{"format": 99}')
    assert train(folder) == 2 and "upgrade rltk" in capsys.readouterr().err


def test_a_full_disk_keeps_the_last_checkpoint(folder, capsys, monkeypatch):
    def fill_disk(file, *_, **__):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = everything_in(folder / "checkpoints")
    with monkeypatch.context() as patch:
        patch.setattr(np.lib.format, "write_array", fill_disk)
        assert train(folder, "--steps=30") == 2
    assert "No space left on device" in capsys.readouterr().err
    assert "No space left" in (folder / "failure.txt").read_text()
    assert everything_in(folder / "checkpoints") == before
    assert train(folder, "--steps=30") == 0
    assert result_of(folder)["steps"] == 30 and not (folder / "failure.txt").exists()


def test_a_failure_before_the_first_checkpoint_starts_again(tmp_path):
    def fail(*_):
        raise UserError("worn out")

    assert train(tmp_path, on_step=fail) == 2
    assert train(tmp_path, "--size=3") == 0 and not (tmp_path / "failure.txt").exists()


@pytest.mark.parametrize("closed_at", [15, None])
def test_a_file_held_by_a_spreadsheet_is_warned_of_and_rewritten(tmp_path, monkeypatch, closed_at):
    held = set()

    def refusing(method, is_write):
        def call(path, *arguments, **options):
            if is_write(path, *arguments):
                raise PermissionError(errno.EACCES, "Permission denied")
            return method(path, *arguments, **options)

        return call

    def hold(_, step):
        held.clear()
        if 10 <= step < (closed_at or 99):
            held.update([tmp_path / "metrics.csv", tmp_path / "curve.png"])

    with monkeypatch.context() as patch:
        patch.setattr("rltk.runs.loop.draw_curve", lambda _, x, *__: write_text(x, "curve"))
        opening = refusing(Path.open, lambda path, mode="r", *_: path in held and "r" not in mode)
        patch.setattr(Path, "open", opening)
        patch.setattr(Path, "replace", refusing(Path.replace, lambda _, target: target in held))
        assert train(tmp_path, on_step=hold) == 0
    warnings = result_of(tmp_path)["warnings"]
    assert "metrics.csv: Permission denied" in warnings[0] and len(warnings) == 1 + (not closed_at)
    assert logged_steps(tmp_path) == ([5, 10, 15, 20] if closed_at else [5])
    assert train(tmp_path) == 0
    assert logged_steps(tmp_path) == [5, 10, 15, 20] and result_of(tmp_path)["warnings"] == []


def test_warnings_reach_the_result_once_and_those_of_training_survive_resuming(tmp_path, capsys):
    def build(size):
        warn("built")
        return Toy(size, lambda *_: warn("trained"), lambda *_: warn("finished"))

    with collecting_warnings():
        warn("prepared")
        assert train(tmp_path, job=build) == 0
    assert result_of(tmp_path)["warnings"] == ["prepared", "built", "trained", "finished"]
    assert capsys.readouterr().err.count("warning: trained") == 1
    assert train(tmp_path, "--steps=30") == 0
    assert result_of(tmp_path)["warnings"] == ["trained"]
    assert "warning: trained" in capsys.readouterr().err


def test_a_run_extended_past_its_schedule_is_warned_of_and_the_future_may_change(tmp_path, capsys):
    assert train(tmp_path, "--learning_rate=0:1,20:0") == 0
    assert result_of(tmp_path)["warnings"] == []
    assert train(tmp_path, "--steps=30") == 0
    assert "--learning_rate is 0 from step 20 to 30" in result_of(tmp_path)["warnings"][0]
    assert train(tmp_path, "--steps=40", "--learning_rate=0:1,20:0,40:1") == 2
    assert "only after step 30" in capsys.readouterr().err
    assert train(tmp_path, "--steps=40", "--learning_rate=0:1,20:0,30:0,40:1") == 0
    assert "is 0 from step 20 to 30," in result_of(tmp_path)["warnings"][0]


def test_a_flag_that_the_folder_lacks_had_its_older_value(folder, capsys):
    class Newer(ToySettings):
        """The toy, some releases later."""

        decay: float = setting(0.9, "New.", before=1)
        width: int = setting(3, "New too.")

    assert train(folder, "--decay=0.9", group=Newer) == 2
    assert "--decay was 1.0, not 0.9. Resume" in capsys.readouterr().err
    assert train(folder, "--decay=1", "--width=3", group=Newer) == 0


def test_a_fast_warm_up_does_not_lead_to_a_chunk_of_many_slow_rounds():
    def updates_by(step):
        return 100_000 * max(step // 4 - 12_500, 0)

    pacer, step, rounds = Pacer(updates_by), 0, []
    while step < 50_020:
        start, step = step, pacer.next_stop(step)
        updates = updates_by(step) - updates_by(start)
        pacer.measure(start, step, 1e-6 * (step - start) + 1e-4 * updates)
        rounds.append(updates // 100_000)
    assert max(rounds) == 1 and len(rounds) < 30


def test_chunks_grow_to_half_a_second():
    pacer, step = Pacer(lambda step: step // 4), 0
    for _ in range(12):
        start, step = step, pacer.next_stop(step)
        pacer.measure(start, step, 1e-5 * (step - start))
    assert step - start == pytest.approx(50_000, rel=0.01)


class Costly(Toy):
    eval_every, evaluation_cost = -1, 2_500

    def evaluate(self):
        return {"score": 1.0}


def test_automatic_evaluation_waits_ten_times_its_cost_even_across_a_resume(tmp_path):
    for steps in (20_000, 70_000):
        assert (
            train(
                tmp_path,
                f"--steps={steps}",
                "--log_every=10000",
                "--checkpoint_every=0",
                job=Costly,
            )
            == 0
        )
    scored = [int(row["step"]) for row in metrics_of(tmp_path) if row["score"]]
    assert scored == [10_000, 40_000, 70_000]


class Hasty(Toy):
    max_stops = 4

    def advance(self, until):
        if until > 10:
            raise UserError("diverged")
        return super().advance(until)


def test_the_rows_of_a_call_before_its_failure_are_logged(tmp_path):
    assert train(tmp_path, "--checkpoint_every=0", job=Hasty) == 2
    assert [row["step"] for row in metrics_of(tmp_path)] == ["5", "10"]
