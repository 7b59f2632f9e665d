"""The offline methods, on data whose best policy is known."""

import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from experiments import offline, sac
from rltk import agents
from rltk.data import write_transitions
from rltk.envs import EnvSpec
from rltk.errors import UserError
from rltk.offline import Dataset, train_offline
from rltk.settings import BCSettings, DQNSettings, RunSettings
from tests.support import (
    ACTION_SPACES,
    Bandit,
    assert_same_state,
    call_policy,
    metrics_of,
    result_of,
)

QUICK = ["--hidden=32", "--batch_size=64", "--learning_rate=0:0.01,1500:0", "--steps=1500"]


def bandit_steps(kind, rows=2000):
    """Mostly poor play of `Bandit`, whose forbidden action would seem the best."""
    random, ones = np.random.default_rng(0), np.ones((rows, 1))
    steps = {"observation": ones, "next_observation": ones, "terminated": ones}
    if kind == "box":
        action = random.uniform([-1, 0], [1, 4], (rows, 2))
        return steps | {"action": action, "reward": -np.abs(action - Bandit.BEST[kind]).sum(1)}
    action, mask = random.choice([6, 7], rows, p=[0.3, 0.7]), np.tile([0, 1, 1], (rows, 1))
    masks = {"action_mask": mask, "next_action_mask": mask}
    return steps | masks | {"action": action, "reward": 3.0 * (5 - action)}


def write_bandit(path, kind):
    write_transitions(
        path, bandit_steps(kind), spaces=(Bandit.observation_space, ACTION_SPACES[kind])
    )
    return f"--data={path}"


@pytest.mark.parametrize(
    ("flags", "kind", "expected"),
    [
        ("--method=bc", "box", (0, 2)),
        ("--method=cql", "discrete", 6),
        pytest.param("--method=bc", "discrete", 7, marks=pytest.mark.slow),
        pytest.param(
            "--method=cql --conservative_weight=50", "discrete", 7, marks=pytest.mark.slow
        ),
        pytest.param("--method=td3bc --target_tau=0.1", "box", (-0.5, 3), marks=pytest.mark.slow),
        pytest.param("--method=td3bc --q_weight=0", "box", (0, 2), marks=pytest.mark.slow),
        pytest.param("--method=iql --target_tau=0.1", "box", (-0.5, 3), marks=pytest.mark.slow),
    ],
)
def test_cloning_copies_the_data_and_the_others_improve_on_it(flags, kind, expected, tmp_path):
    words = [*QUICK, *flags.split(), write_bandit(tmp_path / "a.npz", kind), "--eval_every=500"]
    words += ["--compile_updates=always", "--checkpoint_every=1001"]
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    assert offline.main([*words, f"--logdir={whole}"]) == 0
    mask = {"action_mask": tf.constant([[False, True, True]])} if kind == "discrete" else {}
    [action] = call_policy(whole, observation=tf.ones([1, 1]), **mask)["action"]
    np.testing.assert_allclose(action, expected, atol=0.25)
    result, last = result_of(whole), metrics_of(whole)[-1]
    assert result["compiled_updates"] and result["updates"] == 1500 and not result["warnings"]
    assert result["held_out/loss"] == pytest.approx(float(last["loss"]), rel=0.3, abs=0.02)

    shutil.copytree(whole, killed)
    max(killed.glob("checkpoints/*")).unlink()
    assert offline.main([*words, f"--logdir={killed}", "--log_every=7", "--eval_every=0"]) == 0
    assert_same_state(whole, killed)


def test_held_out_rows_are_never_learned(tmp_path):
    random = np.random.default_rng(0)
    seen = random.normal(size=(60, 20))
    steps = {"observation": seen, "next_observation": seen, "action": random.integers(4, size=60)}
    steps |= {"reward": np.zeros(60), "terminated": np.ones(60)}
    dataset = Dataset(steps, EnvSpec(spaces.Box(-9, 9, (20,)), spaces.Discrete(4)))
    run = RunSettings(logdir=str(tmp_path), steps=200, log_every=50)
    result = train_offline(agents.BCAgent(BCSettings(learning_rate=0.01)), run, dataset=dataset)
    assert float(metrics_of(tmp_path)[-1]["loss"]) < 0.01 and result["held_out/loss"] > 1
    with pytest.raises(UserError, match="single steps"):
        train_offline(agents.DQNAgent(DQNSettings(n_step=2)), run, dataset=dataset)
    dataset.columns["reward"][0] = 1
    with pytest.raises(UserError, match="the data have changed"):
        train_offline(agents.BCAgent(BCSettings(learning_rate=0.01)), run, dataset=dataset)


@pytest.mark.slow
def test_with_an_environment_it_scores_and_can_be_fine_tuned_online(tmp_path):
    env = ["--env=tests.support:Bandit", '--env_kwargs={"actions": "box"}', "--eval_episodes=2"]
    words = [*QUICK, *env, write_bandit(tmp_path / "a.npz", "box"), "--method=iql", "--keep_best"]
    assert offline.main([*words, "--eval_every=500", f"--logdir={tmp_path / 'a'}"]) == 0
    result = result_of(tmp_path / "a")
    assert result["eval_return_mean"] > -0.5 > result["data_return_mean"]
    words = ["--agent=rltk.agents:IQLAgent", f"--init_from={tmp_path / 'a'}", "--hidden=32"]
    assert sac.main([*words, *env, "--steps=20", "--warmup=10", f"--logdir={tmp_path / 'b'}"]) == 0
    assert result_of(tmp_path / "b")["eval_return_mean"] > -0.6


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--method=cql", "needs a Discrete action space"),
        ("--env=Pendulum-v1", "does not fit the environment: each row of column observation"),
        ("--keep_best", "need an --env"),
        ("--data=", "--data must name"),
        ("--data=absent", "no such file"),
    ],
)
def test_mistakes_are_named(flags, cause, tmp_path, capsys):
    words = [write_bandit(tmp_path / "a.npz", "box"), flags, f"--logdir={tmp_path / 'run'}"]
    assert offline.main(words) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()
