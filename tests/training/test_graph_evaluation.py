"""Validation in the graph counts what evaluation on the host does."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs import EnvSource, EnvStep, GraphEnv
from rltk.settings import AgentSettings, EnvSettings
from rltk.training.graph_evaluation import GraphEvaluation
from tests.envs.bad import Steady


class Countdown(GraphEnv):
    """Environment `i` ends after `i + 1` steps. Each pays 1 and its action; 2 is never allowed."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(3)
    max_episode_steps = 4

    def reset(self, key, batch_size=1):
        return tf.range(batch_size) + 1, tf.zeros([batch_size, 1])

    def step(self, state, action, key):
        reward, seen = tf.cast(1 + action, tf.float32), tf.zeros_like(state, tf.float32)[:, None]
        return EnvStep(state - 1, seen, reward, state <= 1, info={"left": state - 1})

    def action_mask(self, state):
        return tf.tile([[True, True, False]], [tf.shape(state)[0], 1])


def play(session, max_steps, **flags):
    source = EnvSource(EnvSettings(), Countdown)
    evaluation = GraphEvaluation(Steady(0), source, AgentSettings(**flags), 0, max_steps, ["left"])
    evaluation.start(session)
    return evaluation.play(lambda: None), evaluation.play(lambda: None)


@pytest.mark.parametrize(
    ("max_steps", "returns", "cut", "left"),
    [(9, [1, 2, 3, 4, 4], 0, 0.2), (3, [1, 2, 3, 3, 3], 2, 0.6)],
)
def test_each_environment_plays_one_episode(session, max_steps, returns, cut, left):
    for played in play(session, max_steps, validation_episodes=5):
        assert (played.returns.tolist(), played.cut) == (returns, cut)
        assert played.info == {"left": pytest.approx(left)}


def test_many_episodes_explore_among_allowed_actions_and_repeat(session):
    first, second = play(session, 1, validation_episodes=1000, eval_epsilon=0.5)
    np.testing.assert_array_equal(first.returns, second.returns)
    assert len(first.returns) == 1000 and set(first.returns) == {1, 2}
    assert first.returns.mean() == pytest.approx(1.25, abs=0.04)
