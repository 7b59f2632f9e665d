"""The base of supervised jobs: resuming, stopping early, NaN and changed data."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.errors import NotFiniteError, UserError
from rltk.graph import batched_index, state_variable
from rltk.runs import SupervisedJob, loop, run_job
from rltk.settings import RunSettings
from tests.support import assert_same_state, contents, metrics_of, saved_state

EXAMPLES = {"x": np.arange(1.0, 11), "y": 3 * np.arange(1.0, 11)}


class Slope(SupervisedJob):
    """Fits y = slope * x with noisy steps. `spoil` may change the metric or the new slope."""

    def __init__(self, examples=EXAMPLES, spoil=lambda step, loss, slope: (loss, slope), stop=-1):
        self.slope, self.spoil, self.stop = state_variable("slope", dtype=tf.float64), spoil, stop
        super().__init__(examples, 4, seed=0)
        self.first_guess = self.slope.assign(1.0)

    def update(self, batch, key):
        error = self.slope * batch["x"] - batch["y"]
        noise = tf.random.stateless_normal([], key, stddev=1e-3, dtype=tf.float64)
        slope = self.slope - 0.01 * tf.reduce_mean(error * batch["x"]) + noise
        loss, slope = self.spoil(self.step, tf.reduce_mean(error**2), slope)
        with tf.control_dependencies([self.slope.assign(slope)]):
            return {"loss": tf.identity(loss)}

    def initialize(self):
        self.session.run(self.first_guess)

    def should_stop(self):
        return self.session.run(self.step) == self.stop

    def finish(self, folder):
        return {"slope": float(self.session.run(self.slope))}


def train(folder, steps, **options):
    run = RunSettings(logdir=str(folder), steps=steps, log_every=10, checkpoint_every=10)
    return run_job("slope", lambda: Slope(**options), run)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    assert train(tmp_path / "whole", 30)["slope"] == pytest.approx(3, abs=0.01)
    assert train(tmp_path / "parts", 0)["slope"] == 1
    for steps in (7, 30):
        train(tmp_path / "parts", steps)
    assert_same_state(tmp_path / "whole", tmp_path / "parts")


def test_a_job_that_stops_early_logs_its_last_step_and_stays_stopped(tmp_path):
    for steps in (50, 99):
        assert train(tmp_path, steps, stop=13)["steps"] == 13
        assert [row["step"] for row in metrics_of(tmp_path)] == ["10", "13"]


@pytest.mark.parametrize(
    ("period", "share", "kept"), [(-1, 1e-12, [10, 45]), (-1, 1, [40, 45]), (10, 1e-12, [40, 45])]
)
def test_only_automatic_checkpoints_are_skipped_when_saving_costs_too_much(
    tmp_path, monkeypatch, period, share, kept
):
    monkeypatch.setattr(loop, "_AUTOMATIC_PERIOD", 10)
    monkeypatch.setattr(loop, "_SAVING_SHARE", share)
    run_job("slope", Slope, RunSettings(logdir=str(tmp_path), steps=45, checkpoint_every=period))
    assert sorted(int(x.stem.removeprefix("step-")) for x in tmp_path.glob("*/step-*")) == kept


def test_changed_data_are_refused_with_nothing_touched(tmp_path):
    train(tmp_path, 5)
    before = contents(tmp_path)
    with pytest.raises(UserError, match="the data have changed"):
        train(tmp_path, 9, examples=EXAMPLES | {"y": EXAMPLES["y"] + 1e-9})
    assert contents(tmp_path) == before


def nan_at_19(step, value):
    return tf.where_v2(tf.equal(step, 19), np.float64("nan"), value)


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (
            lambda t, loss, w: (nan_at_19(t, loss), w),
            NotFiniteError,
            "the loss was NaN.* 19 and 20",
        ),
        (lambda t, loss, w: (loss, nan_at_19(t, w)), NotFiniteError, "the variable slope was NaN"),
        (lambda t, loss, w: (batched_index([loss] * 19, t), w), UserError, "19, batched_index: "),
    ],
)
def test_a_breakdown_is_reported_and_never_saved(tmp_path, spoil, error, message):
    with pytest.raises(error, match=message):
        train(tmp_path, 30, spoil=spoil)
    state = saved_state(tmp_path)
    assert state["step"] == 10 and np.isfinite(state["slope"])


def test_examples_of_different_lengths_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"one length above 0, got \[3, 10\]"):
        train(tmp_path, 1, examples=EXAMPLES | {"y": np.ones(3)})
