"""Commands train, resume and export networks written as TF1 code writes them."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from experiments import dqn, ppo, sac
from tests.fresh import run_optimized
from tests.support import call_policy, result_of, saved_state

NETWORK = "--network=tests.networks.tf1_networks:"
BRIEF = ["--eval_every=0", "--eval_episodes=1"]
REPLAY = ["--batch_size=8", "--warmup=16", "--replay_size=64"]


def train(command, folder, *flags):
    assert command.main([f"--logdir={folder}", *BRIEF, *flags]) == 0
    return saved_state(folder)


@pytest.mark.parametrize("driver", [pytest.param("compiled", marks=pytest.mark.slow), "host"])
def test_batch_norm_and_dropout_train_resume_and_export(tmp_path, driver):
    flags = [NETWORK + "tf_layers", f"--driver={driver}", *REPLAY]
    half = train(dqn, tmp_path / "broken", *flags, "--steps=32")
    resumed = train(dqn, tmp_path / "broken", *flags, "--steps=64")
    name = "dqn/online/batch_normalization/moving_mean"
    assert half[name].all() and (resumed[name] != half[name]).all()
    # The host driver restarts its environments on resuming.
    if driver == "compiled":
        np.testing.assert_equal(resumed, train(dqn, tmp_path / "whole", *flags, "--steps=64"))

    def layer(inputs, scope):
        return inputs @ resumed[f"dqn/online/{scope}/kernel"] + resumed[f"dqn/online/{scope}/bias"]

    gamma, beta, mean, variance = (
        resumed[f"dqn/online/batch_normalization/{part}"]
        for part in ("gamma", "beta", "moving_mean", "moving_variance")
    )
    hidden = gamma * (layer(np.ones((1, 4)), "dense") - mean) / np.sqrt(variance + 1e-3) + beta
    exported = call_policy(tmp_path / "broken", observation=tf.ones([1, 4]))["q_values"]
    np.testing.assert_allclose(exported, layer(hidden, "dense_1"), atol=1e-5)


@pytest.mark.parametrize(
    ("command", "network", "flags"),
    [
        (dqn, "rnn_cell", [*REPLAY, "--driver=compiled"]),
        (ppo, "shaped_sequential", ["--num_envs=2", "--rollout_length=16", "--driver=compiled"]),
        (sac, "Subclass", [*REPLAY, "--driver=host"]),
    ],
)
@pytest.mark.slow
def test_every_weight_is_trained_and_exported(tmp_path, command, network, flags):
    state = train(command, tmp_path, NETWORK + network, "--steps=64", *flags)
    moments = [value for name, value in state.items() if name.endswith("kernel/Adam")]
    assert len(moments) >= 4 and all(moment.any() for moment in moments)
    assert np.isfinite(result_of(tmp_path)["eval_return_mean"])


@pytest.mark.slow
def test_a_network_with_batch_norm_solves_cartpole(tmp_path):
    flags = ["--flagfile=dqn_cartpole.cfg", NETWORK + "batch_norm", f"--logdir={tmp_path}/run"]
    run_optimized(dqn, flags, tmp_path)
    assert result_of(tmp_path / "run")["eval_return_mean"] >= 475
