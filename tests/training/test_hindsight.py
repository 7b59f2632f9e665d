"""--hindsight in whole runs."""

import shutil

import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from experiments import dqn, sac
from rltk.envs import EnvSource
from rltk.errors import UserError, collecting_warnings
from rltk.settings import EnvSettings
from tests.support import assert_same_state, result_of

POINT = spaces.Box(-1, 1, (2,), np.float64)


class Reach(gymnasium.Env):
    """A point that must come within 0.15 of a goal. Its `compute_terminated` takes no batches."""

    observation_space = spaces.Dict(achieved_goal=POINT, desired_goal=POINT)
    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, cost=0.0):
        self.cost = cost

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        return {"achieved_goal": self.point, "desired_goal": self.goal}, {}

    def step(self, action):
        self.point = np.clip(self.point + 0.3 * action, -1, 1)
        goals = self.point, self.goal, {}
        reward, arrived = self.compute_reward(*goals) - self.cost, self.compute_terminated(*goals)
        observation = {"achieved_goal": self.point, "desired_goal": self.goal}
        return observation, reward, arrived, False, {"is_success": arrived}

    def compute_reward(self, achieved, desired, info):
        return (np.linalg.norm(achieved - desired, axis=-1) < 0.15) - 1.0

    def compute_terminated(self, achieved, desired, info):
        return bool(np.linalg.norm(achieved - desired) < 0.15)


class NeedsInfo(Reach):
    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}

    def compute_reward(self, achieved, desired, info):
        return info["force"]


class NoReward(gymnasium.Env):
    observation_space, action_space = Reach.observation_space, Reach.action_space

    def reset(self, **_):
        return self.observation_space.sample(), {}


def rules_of(make):
    return EnvSource(EnvSettings(), make).spec.goal_rules()


def test_numpy_rules_become_ops_whether_or_not_they_take_batches(session):
    rules, goals = rules_of(Reach), (tf.zeros([2, 2]), tf.constant([[0.1, 0], [1, 0]]))
    assert session.run(rules.reward(*goals)).tolist() == [0, -1]
    assert session.run(rules.terminated(*goals)).tolist() == [True, False]


def test_a_reward_that_step_does_not_pay_draws_a_warning():
    with collecting_warnings(quiet=True) as said:
        rules_of(Reach)
        assert not said
        rules_of(lambda: Reach(cost=0.5))
    assert "compute_reward gives -1.0 where step() gave -1.5" in said[0]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda: gymnasium.make("Pendulum-v1"),
            "achieved_goal and .* desired_goal and a compute_r",
        ),
        (NoReward, "lacks a compute_reward method$"),
        (NeedsInfo, "given an empty info, failed: KeyError: 'force'"),
    ],
)
def test_what_an_environment_lacks_is_named(make, cause):
    with pytest.raises(UserError, match=cause):
        rules_of(make)


def test_the_command_refuses_before_it_makes_a_folder(tmp_path, capsys):
    assert dqn.main(["--hindsight=future", f"--logdir={tmp_path / 'run'}"]) == 2
    assert "achieved_goal" in capsys.readouterr().err and not (tmp_path / "run").exists()


@pytest.mark.slow
def test_compiled_dqn_flips_bits_and_resumes_exactly(tmp_path):
    flags = ["--env=rltk/BitFlip-v0", '--env_kwargs={"bits": 8}', "--hindsight=future"]
    flags += ["--steps=20000", "--gamma=0.9", "--replay_size=10000", "--checkpoint_every=15001"]
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    assert dqn.main([*flags, "--eval_every=0", f"--logdir={whole}"]) == 0
    assert (
        result_of(whole)["driver"] == "compiled" and result_of(whole)["eval_info/is_success"] > 0.9
    )
    shutil.copytree(whole, killed)
    max(killed.glob("checkpoints/*")).unlink()
    assert dqn.main([*flags, f"--logdir={killed}"]) == 0
    assert_same_state(whole, killed)


@pytest.mark.slow
@pytest.mark.parametrize("compiles", ["always", "never"])
def test_sac_reaches_goals_whose_reward_is_numpy(compiles, tmp_path):
    flags = [f"--env={__name__}:Reach", "--max_episode_steps=15", "--hindsight=final"]
    flags += [
        "--warmup=300",
        "--batch_size=64",
        "--gamma=0.9",
        "--temperature=0.1",
        "--prioritized",
    ]
    flags += [
        "--learning_rate=3e-3",
        "--target_tau=0.05",
        "--eval_episodes=30",
        f"--logdir={tmp_path}",
    ]
    for steps in (500, 2000):
        assert sac.main([*flags, f"--steps={steps}", f"--compile_updates={compiles}"]) == 0
    result = result_of(tmp_path)
    assert result["compiled_updates"] == (compiles == "always") and not result["warnings"]
    assert result["eval_info/is_success"] > 0.8
