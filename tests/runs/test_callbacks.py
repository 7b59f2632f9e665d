"""Callbacks on the run loop, which any job shares."""

import re

import pytest
import tensorflow.compat.v1 as tf

from rltk.envs.failures import explained
from rltk.errors import UserError
from rltk.reports.runs import read_run
from rltk.runs import Callback, run_job
from rltk.settings import RunSettings
from tests.runs import toy
from tests.support import metrics_of, result_of, saved_state


class Diary(Callback):
    def __init__(self, stop_in="", fail_in=""):
        self.events, self.stop_in, self.fail_in = [], stop_in, fail_in

    def note(self, event, run):
        self.events.append((event, run.step))
        if event == self.fail_in:
            raise KeyError("my own mistake")
        if event == self.stop_in:
            run.stop()

    def build(self, run):
        self.note("build", run)

    def on_log(self, run, metrics):
        self.note("log", run)
        run.log({"mine/twice": 2 * metrics["step"]})

    def on_evaluation(self, run, scores):
        self.note("evaluation", run)

    def on_checkpoint(self, run, path):
        assert path.is_file()
        self.note("checkpoint", run)

    def on_end(self, run, result):
        self.note("end", run)
        run.log({"seed_again": run.flags["seed"] + result["steps"]})

    def close(self):
        self.events.append("close")


class Scored(toy.Toy):
    eval_every = 8

    def evaluate(self):
        return {"score": 1.0}


def train(folder, *callbacks, steps=20):
    run = RunSettings(logdir=str(folder), steps=steps, log_every=10, checkpoint_every=12, seed=3)
    return run_job("toy", Scored, run, callbacks=callbacks)


def test_events_come_in_order_and_logged_values_are_written(tmp_path):
    class Tracker(Callback):
        def on_log(self, run, metrics):
            seen.append(metrics["mine/twice"])

    diary, seen = Diary(), []
    assert (
        train(tmp_path, diary, Tracker())["seed_again"] == 23 == result_of(tmp_path)["seed_again"]
    )
    expected = "build 0 evaluation 8 log 8 log 10 checkpoint 12 evaluation 16 log 16 log 20"
    assert " ".join(f"{x} {y}" for x, y in diary.events[:-1]) == f"{expected} checkpoint 20 end 20"
    assert diary.events[-1] == "close"
    rows = metrics_of(tmp_path)
    assert [float(row["mine/twice"]) for row in rows] == seen == [16, 20, 32, 40]
    assert list(rows[0]) == ["step", "loss", "score", "mine/twice"]


@pytest.mark.parametrize(("event", "step"), [("evaluation", 8), ("log", 8), ("checkpoint", 12)])
def test_a_stopped_run_is_finished_and_stays_so_until_it_is_extended(tmp_path, event, step):
    for _ in range(2):
        result = train(tmp_path, Diary(stop_in=event))
        assert (result["steps"], result["stopped_by"]) == (step, "Diary")
        assert int(metrics_of(tmp_path)[-1]["step"]) == step == saved_state(tmp_path)["step"]
    result = train(tmp_path, Diary(), steps=21)
    assert result["total"] == 21 * 22 // 2 and "stopped_by" not in result


@pytest.mark.parametrize(("event", "step"), [("evaluation", 8), ("checkpoint", 12), ("end", 20)])
def test_a_failing_callback_costs_no_training_and_leaves_its_traceback(tmp_path, event, step):
    diary = Diary(fail_in=event)
    with pytest.raises(UserError, match=f"Diary.on_{event} failed: KeyError.*saved at step {step}"):
        train(tmp_path, diary)
    assert diary.events[-1] == "close"
    assert 'raise KeyError("my own mistake")' in (tmp_path / "failure.txt").read_text()
    assert read_run(tmp_path).failure.endswith(f"saved at step {step}")
    assert train(tmp_path)["total"] == 210
    assert [row["step"] for row in metrics_of(tmp_path)] == ["8", "10", "16", "20"]


def test_a_callback_with_variables_can_join_a_resumed_run(tmp_path):
    class Counter(Callback):
        def build(self, run):
            self.count = tf.Variable(5, use_resource=True).assign_add(1)

        def on_end(self, run, result):
            run.log({"count": run.session.run(self.count)})

    train(tmp_path)
    assert train(tmp_path, Counter(), steps=30)["count"] == 6
    assert saved_state(tmp_path).keys() == {"step", "sums"}


def test_without_a_terminal_progress_is_a_line_now_and_then(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("rltk.runs.display._SECONDS_BETWEEN_LINES", 0)
    train(tmp_path)
    lines = [x for x in capsys.readouterr().err.splitlines() if x.startswith("step 10 of 20: ")]
    assert re.fullmatch(r".*: loss 9\.5, [\d,.]+ steps/s, \d+:\d\d:\d\d left", *lines)


@pytest.mark.parametrize("flags", [[], ["--debug"]])
def test_debug_prints_the_traceback_of_the_cause(tmp_path, capsys, flags):
    def fail(*_):
        with explained():
            raise KeyError("mine")

    assert toy.train(tmp_path, *flags, on_step=fail) == 2
    assert ('raise KeyError("mine")' in capsys.readouterr().err) == bool(flags)
