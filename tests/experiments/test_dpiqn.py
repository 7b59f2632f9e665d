import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from experiments import dpiqn
from rltk.errors import UserError
from tests.support import call_policy, metrics_of, result_of, saved_state

SMALL = ["--hidden=", "--branch_width=16", "--warmup=64", "--eval_every=0", "--eval_episodes=20"]
# The command's own defaults are for two million steps of soccer.
SMALL += [
    "--num_envs=1",
    "--train_every=4",
    "--history=4",
    "--n_step=1",
    "--batch_size=32",
    "--double",
]
SMALL += ["--noprioritized", "--nodueling", "--policy_weight=1", "--huber_delta=1", "--gamma=0.99"]
SMALL += ["--epsilon=0:1,10000:0.05", "--target_every=250", "--replay_size=100000"]


class Copycat(gymnasium.Env):
    """Pays for matching the opponent, who plays what was shown first. The team-mate is odd."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(3)

    def __init__(self):
        self.info_specs = {
            "teammate_actions": tf.TensorSpec([], tf.int64),
            "opponent_actions": tf.TensorSpec([1], tf.int32),
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(1, 3)), 0
        return self.cue, {}

    def step(self, action):
        self.time += 1
        info = {"teammate_actions": 7, "opponent_actions": [self.cue - 1]}
        return 3, float(action == self.cue - 1), self.time == 2, False, info


gymnasium.register("Copycat-v0", Copycat)


@pytest.mark.parametrize("method", ["drpiqn", "drqn"])
@pytest.mark.slow
def test_recurrent_methods_remember_and_predict(tmp_path, method):
    flags = ["--env=Copycat-v0", f"--method={method}", "--history=3", "--trained_steps=2"]
    flags += ["--steps=1200", "--learning_rate=0.01", "--gamma=0.5", "--target_every=50"]
    flags += ["--prioritized", "--core=gru"] if method == "drqn" else ["--predict=opponents"]
    flags += ["--network=tests.support:sonnet_function"]
    assert dpiqn.main([f"--logdir={tmp_path}", *SMALL, *flags, "--log_every=200"]) == 0
    assert result_of(tmp_path)["eval_return_mean"] == 2
    outputs = call_policy(
        tmp_path,
        observation=tf.constant([3, 3]),
        first=tf.constant([False, False]),
        state=tf.constant([[0, 1], [0, 2]]),
    )
    np.testing.assert_allclose(outputs["q_values"], [[1, 0, 0], [0, 1, 0]], atol=0.15)
    if method == "drpiqn":
        assert outputs["other_logits"][:, 1].argmax(1).tolist() == [0, 1]
        assert not saved_state(tmp_path)["dqn/online/policy_features/player_0/b"].any()
        last = metrics_of(tmp_path)[-1]
        assert (float(last["accuracy_opponent_0"]), float(last["q_weight"])) == (1, 10)


@pytest.mark.slow
def test_compiled_dpiqn_learns_to_predict_the_scripted_player(tmp_path):
    flags = ["--steps=48000", "--num_envs=16", "--train_every=32", "--learning_rate=0.005"]
    assert dpiqn.main([f"--logdir={tmp_path}", *SMALL, *flags, "--eval_episodes=1"]) == 0
    assert result_of(tmp_path)["driver"] == "compiled"
    state = saved_state(tmp_path)
    [actions] = [x for name, x in state.items() if "replay/col" in name and x.shape[1:] == (1,)]
    commonest = np.bincount(actions[actions > 0]).max() / 48000
    assert float(metrics_of(tmp_path)[-1]["accuracy_opponent_0"]) > commonest + 0.15


@pytest.mark.slow
def test_two_a_side_from_pixels(tmp_path):
    flags = ["--env=rltk/Soccer2v2-v0", '--env_kwargs={"observation": "pixels"}', "--driver=host"]
    flags += ["--steps=72", "--batch_size=2", "--replay_size=100", "--eval_episodes=1"]
    flags += ["--noisy", "--dueling", "--head=c51", "--atoms=3"]
    assert dpiqn.main([f"--logdir={tmp_path}", *SMALL, *flags]) == 0
    players = [name for name in metrics_of(tmp_path)[-1] if name.startswith("accuracy_")]
    assert sorted(players) == ["accuracy_opponent_0", "accuracy_opponent_1", "accuracy_teammate_0"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--predict=teammates"], "--predict=teammates, but the environment declares none"),
        (["--env=CartPole-v1"], "neither teammate_actions nor opponent_actions"),
        (["--other_actions=2", "--driver=host", "--warmup=50"], "`other_actions` must be from 0"),
        (["--policy_weight=0"], "must be above 0"),
        (["--method=False"], "expected one of dpiqn"),
        (["--trained_steps=2"], "needs a recurrent method"),
        (["--method=drqn", "--trained_steps=5"], "more than --history=2"),
        (["--method=drqn", "--trained_steps=2", "--n_step=2"], "cannot be combined"),
    ],
)
def test_mistakes_are_refused(tmp_path, capsys, flags, message):
    assert dpiqn.main([f"--logdir={tmp_path / 'run'}", *flags]) == 2
    assert message in capsys.readouterr().err


def test_the_commands_defaults_give_way_to_flags_that_conflict_with_them():
    *_, settings = dpiqn.main.settings("--method=drpiqn", "--trained_steps=4", "--replay_size=64")
    assert (settings.history, settings.n_step, settings.batch_size) == (4, 1, 32)
    assert settings.prioritized
    with pytest.raises(UserError, match="more than --history=2"):
        dpiqn.main.settings("--method=drpiqn", "--trained_steps=4", "--history=2")
