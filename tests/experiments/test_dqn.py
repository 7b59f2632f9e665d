"""DQN learns the right values, from any supported space and network, under both drivers."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from experiments import dqn, evaluate
from rltk.agents import DQNAgent
from rltk.settings import RunSettings
from rltk.training import train_agent
from tests.fresh import run_optimized
from tests.support import Counter, call_policy, metrics_of, result_of, run_python, saved_state

DRIVERS = ["compiled", "host"]
SMALL = ["--hidden=16", "--batch_size=32", "--warmup=100", "--eval_every=0", "--eval_episodes=5"]


def train(folder, *flags):
    assert dqn.main([f"--logdir={folder}", *SMALL, *flags]) == 0
    return result_of(folder)


@pytest.mark.slow
def test_the_default_flags_learn_cartpole(tmp_path):
    assert dqn.main([f"--logdir={tmp_path}", "--steps=60000"]) == 0
    # A diverged policy always pushes one way, and scores about 10.
    assert result_of(tmp_path)["eval_return_mean"] > 60


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("network", ["plain_network", "SonnetNetwork"])
def test_a_time_limit_is_not_a_terminal_state(tmp_path, driver, network):
    flags = ["--gamma=0.8", "--steps=3000", "--train_every=2", "--target_every=40", "--epsilon=1"]
    flags += ["--env=tests.support:Loop", f"--network=tests.support:{network}"]
    result = train(tmp_path, *flags, f"--driver={driver}", "--learning_rate=0:0.02,3000:0")
    q_values = call_policy(tmp_path, observation=tf.ones([1, 1]))["q_values"]
    np.testing.assert_allclose(q_values, [[5, 5]], atol=0.05)
    assert (result["driver"], result["eval_return_mean"], result["updates"]) == (driver, 3, 1451)
    if network == "plain_network":
        state = saved_state(tmp_path)
        assert (state["dqn/online/calls"], state["dqn/target/calls"]) == (1451, 1450)
        assert float(metrics_of(tmp_path)[-1]["network/input_size"]) == 1


@pytest.mark.parametrize(
    "flags",
    [
        ["--driver=compiled", "--dueling", "--nodouble", "--num_envs=3", "--target_every=50"],
        ["--driver=host", "--target_tau=0.2", "--target_every=10"],
    ],
)
@pytest.mark.slow
def test_values_match_value_iteration_on_a_masked_chain(tmp_path, flags):
    common = ["--env=tests.support:Chain", "--gamma=0.5", "--steps=3000", "--train_every=1"]
    train(tmp_path, *common, "--epsilon=1", "--learning_rate=0:0.01,3000:0", *flags)
    mask = tf.constant([[True, True, False]] * 4)
    outputs = call_policy(tmp_path, observation=tf.range(4), action_mask=mask)
    expected = [[1 / 16, 1 / 8], [1 / 16, 1 / 4], [1 / 8, 1 / 2], [1 / 4, 1]]
    np.testing.assert_allclose(outputs["q_values"][:, :2], expected, atol=0.02)
    assert outputs["action"].tolist() == [1] * 4


def test_nested_observations_offset_actions_and_masks(tmp_path):
    result = train(tmp_path, "--env=tests.support:Nested", "--steps=1500", "--learning_rate=0.01")
    assert (result["driver"], result["eval_return_mean"]) == ("host", 1)
    outputs = call_policy(
        tmp_path,
        observation_cue=tf.constant([7, 7]),
        observation_a_b_0=tf.zeros([2, 2, 2]),
        observation_a_b_1=tf.zeros([2, 2], tf.int8),
        observation_dial=tf.ones([2, 2], tf.int32),
        action_mask=tf.constant([[True, True, True, False], [False, True, False, False]]),
    )
    assert outputs["action"].tolist() == [12, 11]


def test_a_wrapper_and_a_time_limit_reach_training_and_the_score(tmp_path, capsys):
    flags = ["--env_wrapper=tests.support:double_reward", "--max_episode_steps=4", "--steps=200"]
    result = train(tmp_path, *flags)
    assert "host driver: --env_wrapper changes" in capsys.readouterr().err
    assert result["eval_return_mean"] == float(metrics_of(tmp_path)[-1]["episode_return"]) == 8


@pytest.mark.slow
def test_sonnets_batch_norm_learns_its_statistics_under_both_drivers(tmp_path):
    flags = ["--env=tests.support:Loop", "--network=tests.support:batch_norm", "--steps=200"]
    for driver in DRIVERS:
        train(tmp_path / driver, *flags, f"--driver={driver}")
        state = saved_state(tmp_path / driver)
        assert state["dqn/online/batch_norm/moving_mean/counter"] == 26
        assert state["dqn/online/batch_norm/moving_mean/average"] == pytest.approx(1, abs=1e-4)


def test_a_longer_time_limit_replaces_a_factorys_own_in_any_folder(tmp_path):
    flags = ["--env=tests.support:limited", "--max_episode_steps=20", "--steps=50"]
    assert train(tmp_path / "hidden=[1]*", *flags)["eval_return_mean"] == 20


def test_an_environment_made_in_python_is_not_taken_for_the_default(tmp_path, capsys):
    train_agent(DQNAgent(), RunSettings(logdir=str(tmp_path), steps=10), make_env=Counter)
    assert evaluate.main([f"--logdir={tmp_path}"]) == 2
    assert "<Counter> was made in Python" in capsys.readouterr().err


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cartpole") / "run"
    flags = ["--flagfile=dqn_cartpole.cfg", "--steps=40000", "--eval_episodes=12"]
    run_optimized(dqn, [*flags, f"--logdir={folder}"], folder.parent)
    return folder


def test_cartpole_learns_and_fills_the_run_folder(cartpole):
    result, rows = result_of(cartpole), metrics_of(cartpole)
    assert result["driver"] == "compiled"
    assert result["eval_return_mean"] > 150
    scores = {int(r["step"]): float(r["eval_return_mean"]) for r in rows if r["eval_return_mean"]}
    assert scores[result["policy_step"]] == max(scores.values())
    assert Image.open(cartpole / "curve.png").width > 100
    [events] = cartpole.glob("events.out.tfevents.*")
    tags = {v.tag for e in tf.train.summary_iterator(str(events)) for v in e.summary.value}
    assert {"loss", "max_q", "episode_return", "dqn/online/net/mlp/linear_0/w/rms"} <= tags


def test_evaluate_repeats_the_score_and_records_a_gif(cartpole, tmp_path, capsys):
    assert evaluate.main([f"--logdir={cartpole}"]) == 0
    score = json.loads(capsys.readouterr().out)["eval_return_mean"]
    assert score == result_of(cartpole)["eval_return_mean"]
    gif = tmp_path / "episode.gif"
    assert evaluate.main([f"--logdir={cartpole}", f"--gif={gif}", "--eval_max_steps=20"]) == 0
    assert json.loads(capsys.readouterr().out)["eval_return_mean"] == 20
    assert Image.open(gif).n_frames > 5
    assert evaluate.main([f"--logdir={cartpole}", "--env=Acrobot-v1"]) == 2
    assert "does not fit" in capsys.readouterr().err


PLAIN_TF2 = """
import sys, gymnasium, numpy as np, tensorflow as tf
sys.modules["rltk"] = sys.modules["sonnet"] = None
policy = tf.saved_model.load(sys.argv[1])
act = lambda x: policy.signatures["serving_default"](observation=tf.constant(x))
env, total = gymnasium.make("CartPole-v1"), 0
for episode in range(12):
    observation, ended = env.reset(seed=2**30 + episode)[0], False
    alone, together = act(observation[None]), act(np.stack([-observation, observation]))
    np.testing.assert_allclose(alone["q_values"][0], together["q_values"][1], rtol=1e-5)
    while not ended:
        # Rounding depends on the batch's size and can break a near tie, so this is evaluation's.
        action = act(np.tile(observation, (10, 1)))["action"].numpy()[episode % 10]
        observation, reward, *flags, _ = env.step(action)
        total, ended = total + reward, any(flags)
print(total / 12)
"""


@pytest.mark.slow
def test_the_exported_policy_plays_the_same_without_rltk(cartpole):
    out, _ = run_python("-c", PLAIN_TF2, cartpole / "policy")
    assert float(out) == pytest.approx(result_of(cartpole)["eval_return_mean"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--env=CartPol-v1"], "CartPol"),
        (["--env=absent:Thing-v0"], "cannot import absent"),
        (["--env=Pendulum-v1"], "needs a Discrete action space"),
        (["--env=tests.support:Texts"], "Text spaces are not supported"),
        (["--env=tests.support:Misshapen"], "expected shape (3,), got (1,)"),
        (['--env_kwargs={"colour": 1}'], "colour"),
        (["--env=FrozenLake-v1", "--driver=compiled"], "has no in-graph copy"),
        (["--replay_size=1e13"], "lower --replay_size"),
        (["--network=tests.support:absent"], "has no function or class absent"),
        (["--network=tests.support:too_narrow"], "must return [B, 2]"),
        (["--network=tests.support:double_reward"], "fn(observation, num_outputs)"),
        (["--network=tests.support:scattering"], "changes a variable while acting"),
        (["--network=tests.support:forgot_scopes"], "w already exists"),
        (["--network=tests.support:weightless"], "has no variables"),
        (["--env=tests.support:Crashing"], "RuntimeError: worn out ("),
        (["--env=tests.support:OneBased"], "observation 2 lies outside"),
        (["--learning_rate=1e30", "--driver=compiled"], "the loss was NaN or infinite"),
        (["--learning_rate=1e30", "--driver=host"], "NaN"),
        (["--env=tests.support:Loop", '--env_kwargs={"reward": "nan"}'], "a reward was NaN"),
        (["--env=tests.support:Loop", '--env_kwargs={"observation": "inf"}'], "an observation was"),
        (["--env=tests.support:Counter", '--env_kwargs={"nan": "observation"}'], "an observation"),
    ],
)
def test_bad_input_gives_one_message(tmp_path, capsys, flags, cause):
    assert dqn.main([f"--logdir={tmp_path}", *SMALL, "--steps=1000", *flags]) == 2
    [message] = [line for line in capsys.readouterr().err.splitlines() if "error" in line]
    assert cause in message
    assert not list(tmp_path.glob("checkpoints/*"))


def test_help_and_flag_errors_do_not_import_tensorflow():
    code = (
        "import sys, rltk; from experiments import dqn, evaluate, plot\n"
        "statuses = [m.main([x]) for m in (dqn, evaluate, plot) for x in ('--help', '--no')]\n"
        "assert statuses == [0, 2] * 3 and 'tensorflow' not in sys.modules"
    )
    assert "--updates_per_train=1" in run_python("-c", code)[0]


@pytest.mark.slow
def test_the_script_works_beside_a_users_own_experiments_package(tmp_path):
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments/__init__.py").write_text("from tests.support import sonnet_function")
    flags = ["--network=experiments:sonnet_function", "--steps=200", "--driver=host", *SMALL]
    _, err = run_python("-m", "rltk", "dqn", "--flagfile=dqn_acrobot.cfg", *flags, cwd=tmp_path)
    [folder] = (tmp_path / "runs").iterdir()
    assert result_of(folder)["steps"] == 200
    assert err.splitlines() == [f"Starting in runs/{folder.name}.", "Using the host driver."]
