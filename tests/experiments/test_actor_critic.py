"""What is particular to the actor-critic commands: memory, images, auxiliary losses, refusals."""

import numpy as np
import pytest

from experiments import actor_critic, ppo, sac, trpo
from tests.fresh import run_optimized
from tests.support import metrics_of, result_of, saved_state


@pytest.mark.slow
def test_only_the_recurrent_agent_solves_a_task_that_needs_memory(tmp_path):
    flags = ["--flagfile=ppo_recall.cfg", '--env_kwargs={"delay": 3}', "--steps=40000"]
    run_optimized(ppo, [*flags, f"--logdir={tmp_path / 'lstm'}"], tmp_path)
    assert ppo.main([*flags, "--core=none", f"--logdir={tmp_path / 'none'}"]) == 0
    assert result_of(tmp_path / "lstm")["eval_return_mean"] == 1
    assert result_of(tmp_path / "none")["eval_return_mean"] < 0.45


@pytest.mark.slow
def test_two_inputs_a_convolution_and_an_auxiliary_loss(tmp_path):
    flags = ["--env=tests.support:Pictures", "--input_width=16", '--auxiliary={"row": 4}']
    flags += ["--steps=2048", "--rollout_length=32", "--learning_rate=3e-4", "--activation=relu"]
    assert ppo.main([*flags, "--eval_episodes=1000", f"--logdir={tmp_path}"]) == 0
    # With either input alone, the best is 0.75.
    assert result_of(tmp_path)["eval_return_mean"] > 0.83
    assert float(metrics_of(tmp_path)[-1]["row_loss"]) < 0.05
    assert (3, 3, 1, 16) in {value.shape for value in saved_state(tmp_path).values()}


@pytest.mark.slow
def test_a_resumed_host_run_cuts_its_open_episodes(tmp_path):
    flags = ["--env=tests.support:Counter", '--env_kwargs={"limit": 50}', "--num_envs=2"]
    for steps in (6, 10):
        assert ppo.main([*flags, f"--steps={steps}", f"--logdir={tmp_path}"]) == 0
    columns = [value[:10] for name, value in saved_state(tmp_path).items() if "column" in name]
    observation, first, _, _, truncated, *_ = columns
    assert observation[::2, 0].tolist() == [0, 1, 2, 0, 1]
    assert np.flatnonzero(first).tolist() == [0, 1, 6, 7]
    assert np.flatnonzero(truncated).tolist() == [4, 5]


def test_td_learns_from_one_transition_at_a_time(tmp_path):
    flags = ["--env=tests.support:Bandit", "--method=td", "--num_envs=1", "--rollout_length=1"]
    assert actor_critic.main([*flags, "--steps=200", "--log_every=50", f"--logdir={tmp_path}"]) == 0
    assert float(metrics_of(tmp_path)[-1]["entropy"]) < 0.3


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        (ppo, ["--minibatches=7"], "does not divide a rollout's 1024 steps"),
        (ppo, ["--core=gru", "--minibatches=16"], "rollout's 8 environments"),
        (ppo, ['--auxiliary={"row": 4}'], "info_specs has no integer row"),
        (ppo, ["--auxiliary_detached=row"], "is not in --auxiliary"),
        (ppo, ["--rollout_length=1e6", "--num_envs=65536"], "lower --rollout_length"),
        (ppo, ["--logit_scale=10"], "needs --head=linear"),
        (ppo, ["--convolutions=small"], "convolutions need an input"),
        (ppo, ["--env=tests.support:Unlabelled"], "a step's info lacks it"),
        (trpo, ["--core=lstm"], "second derivatives"),
        (sac, ["--learning_rate=1e30", "--warmup=10", "--driver=host"], "network gave NaN"),
    ],
)
def test_bad_input_gives_one_message(tmp_path, capsys, command, flags, cause):
    assert command.main([*flags, f"--logdir={tmp_path}"]) == 2
    assert cause in capsys.readouterr().err
