"""The promises that every agent keeps."""

import importlib
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.agents import Critics, DiscreteCritics
from rltk.networks import FeedForward
from rltk.runs.checkpoints import VariableStore
from tests.support import Bandit, assert_same_state, exported_policy, result_of, saved_state

REPLAY = "--batch_size=16 --warmup=50 --train_every=2 --replay_size=500"
ROLLOUT = "--num_envs=2 --rollout_length=4"
EPOCHS = "--num_envs=2 --rollout_length=16 --epochs=4 --minibatches=2"
AGENTS = {
    "dqn": f"dqn {REPLAY} --target_every=20",
    "munchausen": f"dqn {REPLAY} --target_every=20 --munchausen --munchausen_temperature=0.003",
    "iqn": f"dqn {REPLAY} --target_every=20 --head=iqn --atoms=4 --iqn_width=16 --dueling",
    "pqn": f"pqn {EPOCHS} --epsilon=1 --optimizer=adam --hidden_norm=none --reward_scale=2",
    "r2d2": f"r2d2 {REPLAY} --num_envs=2 --features=8 --burn_in=1 --trace_length=4"
    " --target_period=10",
    "reinforce": f"actor_critic --method=reinforce {ROLLOUT}",
    "td": f"actor_critic --method=td {ROLLOUT}",
    "a2c": f"actor_critic --method=a2c {ROLLOUT} --head=mlp",
    "ppo": f"ppo {EPOCHS} --target_kl=0.05",
    "recurrent ppo": f"ppo {EPOCHS} --core=gru --features=8",
    "impala": f"impala {ROLLOUT} --driver=auto --optimizer=adam",
    "trpo": f"trpo {EPOCHS}",
    "npg": f"trpo --method=npg {EPOCHS}",
    "sac": f"sac {REPLAY} --target_tau=0.1 --temperature=0.001",
    "discrete sac": f"sac {REPLAY} --target_tau=0.1 --temperature=0.001",
    "tqc": f"tqc {REPLAY} --target_tau=0.1 --temperature=0.001 --quantiles=5 --dropped_quantiles=1",
    "td3": f"td3 {REPLAY} --target_tau=0.1",
    "ddpg": f"ddpg {REPLAY} --target_tau=0.1",
}
# One with replay, and one with a rollout.
QUICK = ("dqn", "ppo")
every_agent = pytest.mark.parametrize(
    "agent",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in AGENTS],
)
BOX_CRITICS = ("sac", "tqc", "td3", "ddpg")
VALUE_BASED = ("dqn", "munchausen", "iqn", "pqn", "r2d2")
# Between them, the agents cover every kind of action.
ACTIONS = dict.fromkeys(AGENTS, "discrete") | dict.fromkeys((*BOX_CRITICS, "a2c", "trpo"), "box")
ACTIONS |= {"ppo": "multi", "npg": "multi"}
# On Noise alone, which takes any action.
COMPOSITE = {"recurrent ppo": "mixed", "impala": "mixed", "trpo": "mixed", "td": "binary"}


def run(agent, folder, env, actions, *flags):
    command, *own = AGENTS[agent].split()
    common = ["--hidden=16", "--eval_every=0", "--eval_episodes=1", f"--logdir={folder}"]
    common += [f"--env=tests.support:{env}", f'--env_kwargs={{"actions": "{actions}"}}']
    return importlib.import_module(f"experiments.{command}").main([*own, *common, *flags])


def exported_outputs(agent, policy, observation, **inputs):
    rows = len(observation)
    # Each row starts an episode, so any state will do.
    state = tf.ones([rows, 8])
    if agent == "recurrent ppo":
        inputs |= {"first": tf.ones([rows], tf.bool), "state": state}
    if agent == "r2d2":
        inputs |= {"first": tf.ones([rows], tf.bool), "state_exploration": state[:, 0]}
        inputs |= {"state_core_hidden": state, "state_core_cell": state}
        inputs |= {"state_last_action": tf.ones([rows], tf.int32)}
    return policy(observation=tf.constant(observation), **inputs)


def learned_values(agent, folder, observation, outputs):
    if agent not in (*BOX_CRITICS, "discrete sac"):
        return outputs["q_values"].max(1) if agent in VALUE_BASED else outputs["value"]
    with tf.Graph().as_default(), tf.Session() as session:
        kind, action = Critics, tf.zeros([3, 2])
        if agent == "discrete sac":
            kind, action = DiscreteCritics, None
        sizes = {"tqc": 5, "discrete sac": 3}
        critics = kind(lambda x, size: FeedForward(size, [16])(x), 1, outputs=sizes.get(agent))
        [value] = critics.values(tf.constant((observation - 100) / 10), action)
        VariableStore(tf.global_variables()).write(session, saved_state(folder))
        return session.run(value)


@every_agent
def test_compiled_runs_bootstrap_at_time_limits_resume_exactly_and_export(agent, tmp_path):
    flags = ["--gamma=0.8", "--normalize_observations", "--learning_rate=0:0.02,4000:0"]
    flags += ["--steps=4000", "--checkpoint_every=3002"]
    actions = COMPOSITE.get(agent, ACTIONS[agent])
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    assert run(agent, whole, "Noise", actions, *flags) == 0
    assert result_of(whole)["driver"] == "compiled"

    observation = np.float32([[100, 100], [110, 95], [92, 104]])
    policy = exported_policy(whole)
    batch = exported_outputs(agent, policy, observation)
    # Treating the time limit as an end would give 2.1.
    np.testing.assert_allclose(learned_values(agent, whole, observation, batch), 5, atol=0.4)
    for name, single in exported_outputs(agent, policy, observation[1:2]).items():
        np.testing.assert_allclose(single, batch[name][1:2], atol=1e-5)

    # What a kill leaves: logs that run past the last checkpoint, here in the middle of a rollout.
    shutil.copytree(whole, killed)
    max(killed.glob("checkpoints/*")).unlink()
    assert run(agent, killed, "Noise", actions, *flags, "--log_every=111") == 0
    assert_same_state(whole, killed)


@every_agent
def test_host_runs_resume_and_find_the_best_allowed_action(agent, tmp_path, capsys):
    actions, flags = ACTIONS[agent], ["--learning_rate=0:0.01,1600:0.001"]
    for steps in (202, 1600):
        assert run(agent, tmp_path / "a", "Bandit", actions, *flags, f"--steps={steps}") == 0
    assert "from step 202." in capsys.readouterr().err
    masks = {"discrete": [0, 1, 1], "multi": [1, 1, 0, 1, 1]}
    inputs = {"action_mask": tf.cast([masks[actions]], tf.bool)} if actions in masks else {}
    [action] = exported_outputs(agent, exported_policy(tmp_path / "a"), [[1.0]], **inputs)["action"]
    np.testing.assert_allclose(action, Bandit.BEST[actions], atol=0.3)


@pytest.mark.parametrize("agent", AGENTS)
def test_unsupported_spaces_are_refused_by_name(agent, tmp_path, capsys):
    refused = {"integers": "int32"}
    if agent in (*VALUE_BASED, *BOX_CRITICS, "discrete sac"):
        refused |= {"binary": "MultiBinary", "mixed": "Dict"}
    if agent in BOX_CRITICS:
        refused |= {"unbounded": "inf"} | ({} if agent == "sac" else {"discrete": "Discrete"})
    if agent in VALUE_BASED:
        refused |= {"multi": "MultiDiscrete", "box": "Box"}
    for actions, name in refused.items():
        assert run(agent, tmp_path / "run", "Noise", actions) == 2
        assert name in capsys.readouterr().err.partition(", not ")[2]
    assert not (tmp_path / "run").exists()
