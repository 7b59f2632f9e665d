"""Histories, Rainbow's parts and Atari, through the `dqn` command."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from experiments import dqn, evaluate
from tests.support import call_policy, result_of, saved_state

SMALL = ["--hidden=32", "--batch_size=32", "--warmup=100", "--eval_every=0"]
RAINBOW = ["--history=3", "--n_step=2", "--prioritized", "--noisy", "--dueling", "--atoms=11"]


def train(folder, *flags):
    assert dqn.main([f"--logdir={folder}", *SMALL, *flags]) == 0
    return result_of(folder)


def first_step(folder, observation, earlier, **inputs):
    first = tf.ones([len(observation)], tf.bool)
    return call_policy(folder, observation=observation, first=first, state=earlier, **inputs)


@pytest.mark.slow
def test_compiled_rainbow_uses_its_history_and_is_scored_with_random_actions(tmp_path, capsys):
    flags = ["--env=rltk.envs:Recall", '--env_kwargs={"cues": 3, "delay": 2}', *RAINBOW]
    flags += ["--head=c51", "--value_min=0", "--value_max=1", "--gamma=0.7", "--epsilon=0.3"]
    flags += ["--learning_rate=0:0.01,4000:0", "--steps=4000", "--replay_size=500", "--num_envs=2"]
    flags += ["--eval_episodes=150", "--eval_epsilon=0.6"]
    result = train(tmp_path, *flags)
    # The right answer, or one of three at random.
    assert result["eval_return_mean"] == pytest.approx(0.4 + 0.6 / 3, abs=0.12)
    assert (result["driver"], result["eval_return_max"]) == ("compiled", 1)
    for extra, expected in (([], result["eval_return_mean"]), (["--eval_epsilon=0"], 1)):
        capsys.readouterr()
        assert evaluate.main([f"--logdir={tmp_path}", *extra]) == 0
        assert json.loads(capsys.readouterr().out)["eval_return_mean"] == expected
    assert np.ptp(saved_state(tmp_path)["replay/sum_tree/level_0"]) > 0


def test_host_rainbow_with_quantiles_bootstraps_at_time_limits(tmp_path):
    flags = ["--env=tests.support:Loop", "--driver=host", *RAINBOW, "--head=quantile"]
    flags += ["--gamma=0.7", "--target_every=40", "--learning_rate=0:0.02,2000:0", "--epsilon=1"]
    train(tmp_path, *flags, "--steps=2000", "--eval_episodes=1", "--summary_pattern=/w$")
    q_values = first_step(tmp_path, tf.ones([1, 1]), tf.zeros([1, 2, 1]))["q_values"]
    np.testing.assert_allclose(q_values, 1 / 0.3, atol=0.1)

    [events] = tmp_path.glob("events.*")
    values = [x for event in tf.train.summary_iterator(str(events)) for x in event.summary.value]
    logged = {value.tag: value.simple_value for value in values}
    assert logged["predict_reward"] == pytest.approx(1 / 0.3, abs=0.1)
    assert {"cost", "learning_rate"} < logged.keys()
    layer = "dqn/online/net/mlp/noisy_0"
    assert logged[f"{layer}/w/gradient_rms"] > 0 < logged[f"{layer}/w/rms"]
    assert f"{layer}/w/histogram" in logged and f"{layer}/b/histogram" not in logged


@pytest.mark.slow
def test_pong_trains_resumes_and_exports_with_replay_saved_in_slices(tmp_path, capsys):
    flags = ["--flagfile=dqn_atari_pong.cfg", "--noonednn", "--threads=1", *SMALL]
    flags += ["--replay_size=3000", "--batch_size=2", "--train_every=20", "--checkpoint_every=150"]
    flags += ["--eval_episodes=1", "--eval_max_steps=5"]
    assert train(tmp_path, *flags, "--steps=200")["updates"] == 6
    newest = max(tmp_path.glob("checkpoints/*"))
    frames = saved_state(tmp_path)["replay/column_0"]
    assert (frames.dtype, frames.shape[1:], frames.nbytes > 2**24) == (np.uint8, (84, 84, 1), True)
    assert frames.any((1, 2, 3)).sum() == 201

    # A flipped bit in a frame is found only once some of the file has been loaded.
    damaged = bytearray(newest.read_bytes())
    damaged[-(2**20)] ^= 1
    newest.write_bytes(damaged)
    train(tmp_path, *flags, "--steps=210")
    assert "from step 150" in capsys.readouterr().err
    resumed = saved_state(tmp_path)["replay/column_0"]
    np.testing.assert_array_equal(resumed[:152], frames[:152])
    assert resumed.any((1, 2, 3)).sum() == 151 + 61

    outputs = first_step(tmp_path, tf.constant(frames[1:3]), tf.ones([2, 3, 84, 84, 1], tf.uint8))
    assert outputs["q_values"].shape == (2, 6)
    np.testing.assert_array_equal(outputs["next_state"][:, -1], frames[1:3])
    assert not outputs["next_state"][:, :-1].any()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--value_min=10"], "must be below --value_max"),
        (["--history=1024", "--batch_size=1000000", "--replay_size=1000000"], "lower --batch_size"),
        (["--head=quantile", "--atoms=1024", "--batch_size=99999"], "or --atoms"),
        (["--summary_pattern=("], "--summary_pattern=("),
    ],
)
def test_mistakes_are_refused(tmp_path, capsys, flags, message):
    assert dqn.main([f"--logdir={tmp_path / 'run'}", "--driver=host", *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
