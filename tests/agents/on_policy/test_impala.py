import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.util import deprecation

from rltk.agents import IMPALAAgent
from rltk.envs import EnvSpec, PreviousStep
from rltk.graph import TimeStep, Transition, state_variable
from rltk.settings import IMPALASettings
from tests.agents.blocks import make_learner
from tests.support import initialise, plain_network

SPEC = EnvSpec(gymnasium.spaces.Box(0, 2, (1,)), gymnasium.spaces.Discrete(2))


def network(observation, num_outputs):
    """A uniform policy, and a value that is the observation."""
    bias = tf.get_variable("bias", initializer=tf.zeros([num_outputs]))
    return bias + observation * (num_outputs == 1)


def test_an_update_sums_the_vtrace_loss_of_a_lagging_actors_unroll(session):
    settings = IMPALASettings(rollout_length=3, gamma=0.9, head="separate", clip_rewards=False)
    agent, step = IMPALAAgent(settings, network), state_variable("step")
    learner = agent.make_learner(agent.make_policy(SPEC, step), SPEC, step, 1)
    seen, no = tf.constant([[[0.5]], [[1.0]], [[1.5]], [[2.0]]]), tf.zeros([3, 1], tf.bool)
    extras = {"raw_action": tf.zeros([3, 1], tf.int32), "state": (), "next_state": ()}
    extras["log_prob"] = tf.log(0.5 / tf.constant([[2.0], [0.5], [1.0]]))
    now, later = (TimeStep(x, no, None) for x in (seen[:-1], seen[1:]))
    rewards = tf.constant([[1.0], [0.0], [2.0]])
    observe = learner.observe(Transition(now, None, rewards, no, no, later, extras, {}))
    update = learner.update(tf.constant([0, 0]))
    initialise(session)
    session.run(observe)
    metrics = session.run(update)

    errors = np.array([2.989, 2.21, 3.8]) - [0.5, 1, 1.5]
    advantages = np.array([2.489, 1.21, 2.3])
    assert metrics["policy_loss"] == pytest.approx(advantages.mean() * np.log(2))
    assert metrics["value_loss"] == pytest.approx(np.mean(errors**2))
    slopes = np.array([-advantages.sum() / 2, advantages.sum() / 2, -errors.sum() / 2])
    moved = -4.8e-4 * slopes / np.sqrt(0.99 + 0.01 * slopes**2 + 0.1)
    np.testing.assert_allclose(np.concatenate(session.run(tf.trainable_variables())), moved, 1e-4)


def test_a_recurrent_learner_bootstraps_from_its_own_state(session):
    settings = IMPALASettings(rollout_length=2, core="lstm", learning_rate=0)
    agent, step = IMPALAAgent(settings, plain_network), state_variable("step")
    policy = agent.make_policy(SPEC, step)
    learner, stale = agent.make_learner(policy, SPEC, step, 1), tf.placeholder(tf.float32, [])
    state = tf.nest.map_structure(lambda x: tf.stack([x, x]), policy.initial_state(1))
    extras = {"raw_action": tf.zeros([2, 1], tf.int32), "log_prob": tf.fill([2, 1], -0.7)}
    extras |= {"state": state, "next_state": tf.nest.map_structure(lambda x: x + stale, state)}
    no = tf.zeros([2, 1], tf.bool)
    seen = TimeStep(tf.ones([2, 1, 1]), no, None)
    observe = learner.observe(Transition(seen, None, tf.ones([2, 1]), no, no, seen, extras, {}))
    loss, losses = learner.update(tf.constant([0, 0]))["value_loss"], []
    initialise(session)
    for value in (0, 1):
        session.run(observe, {stale: value})
        losses.append(session.run(loss))
    assert losses[0] == losses[1] > 0


def test_rmsprop_draws_no_deprecation_warning(session, monkeypatch, caplog):
    # TensorFlow warns of each call only once in a process.
    monkeypatch.setattr(deprecation, "_PRINTED_WARNING", {})
    make_learner(IMPALAAgent(network=network), SPEC)
    assert "deprecated" not in caplog.text


def test_the_previous_action_and_clipped_reward_are_shown_and_reset():
    env = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda x: -5 * x)
    env = PreviousStep(env)
    env.reset(seed=0)
    shown, reward, *_ = env.step(1)
    assert (shown["action"].tolist(), shown["reward"].tolist(), reward) == ([0, 1], [-1], -5)
    assert shown in env.observation_space
    shown, _ = env.reset()
    assert not shown["action"].any() and not shown["reward"].any()
