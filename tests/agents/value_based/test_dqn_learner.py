import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import DPIQNAgent, DQNAgent
from rltk.envs import EnvSpec
from rltk.graph import TimeStep, Transition, state_variable
from rltk.settings import DPIQNSettings, DQNSettings
from tests.support import initialise

SPEC = EnvSpec(
    spaces.Box(0, 1, (1,)),
    spaces.Discrete(300),
    info={"opponent_actions": tf.TensorSpec([1], tf.int32)},
)


def zeros_with_a_loss(observation, num_outputs):
    tf.losses.add_loss(tf.constant(100.0))
    return 0 * observation * tf.get_variable("w", [num_outputs])


def learner_after(session, agent, actions, rewards):
    """A learner that has seen one episode of a single step for each action."""
    step, yes = state_variable("step"), np.ones((len(actions), 1), bool)
    learner = agent.make_learner(agent.make_policy(SPEC, step), SPEC, step, 1)
    timestep, info = TimeStep(np.float32(yes[..., None]), yes), np.int32(yes[..., None])
    columns = np.int32(actions)[:, None], np.float32(rewards)[:, None]
    block = Transition(timestep, *columns, yes, ~yes, timestep, (), {"opponent_actions": info})
    initialise(session)
    session.run(learner.observe(block))
    return learner


@pytest.mark.parametrize(("n_step", "clip", "reward"), [(1, False, 5), (1, True, 1), (2, True, 1)])
def test_replay_keeps_large_actions_and_clips_only_when_asked(session, n_step, clip, reward):
    agent = DQNAgent(DQNSettings(n_step=n_step, clip_rewards=clip, replay_size=200))
    replay = learner_after(session, agent, [299], [5]).replay
    batch = replay.sample(1, [0, 0])
    batch = replay.read(batch, 0.9) if n_step > 1 else batch
    assert [x.item() for x in session.run([batch.action, batch.reward])] == [299, reward]


def test_priorities_follow_errors_and_weights_spare_the_networks_own_loss(session):
    settings = DQNSettings(prioritized=True, importance_exponent=1, huber_delta=0, batch_size=4000)
    learner = learner_after(session, DQNAgent(settings, zeros_with_a_loss), [0, 1], [1, 9])
    loss, places = learner.update([0, 0])["loss"], learner.replay.sample(50, [0, 1])
    assert session.run(loss) == pytest.approx(100 + (0.5 + 40.5) / 2, abs=1)
    assert np.unique(session.run(learner.replay.priorities(places))) == pytest.approx([1, 3], 1e-5)
    # The second step is drawn three times as often, with a third of the weight.
    assert session.run(loss) == pytest.approx(100 + (0.5 + 40.5) / 4, abs=0.3)


def test_the_adaptive_weight_spares_the_networks_own_loss(session):
    agent = DPIQNAgent(DPIQNSettings(history=1, branch_width=2), zeros_with_a_loss)
    metrics = session.run(learner_after(session, agent, [0], [1]).update([0, 0]))
    assert (metrics["q_cost"], metrics["pi_cost"]) == pytest.approx((0.5, np.log(300)), 1e-4)
    assert metrics["loss"] == pytest.approx(100 + 0.5 / np.log(300) ** 0.5 + np.log(300), 1e-5)
