import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import DDPGAgent, SACAgent, TD3Agent, TD3Learner
from rltk.envs import EnvSpec
from rltk.settings import SACSettings, TD3Settings
from tests.agents.blocks import biases, episodes, learner_after, make_learner
from tests.support import initialise

SPEC = EnvSpec(spaces.Box(0, 1, (1,)), spaces.Box(0, 4, (1,)))


@pytest.mark.parametrize(("kind", "critics"), [(SACAgent, 2), (TD3Agent, 2), (DDPGAgent, 1)])
def test_n_step_errors_set_priorities_and_weights_undo_them(session, kind, critics):
    flags = {"n_step": 2, "gamma": 0.5, "prioritized": True, "importance_exponent": 1}
    agent = kind(kind.settings_class(learning_rate=0, batch_size=4000, **flags), biases)
    learner = learner_after(session, agent, SPEC, [[2], [2]], [8.5, 1], length=2)
    loss, indices = learner.update([0, 0])["loss"], learner.replay.sample(50, [0, 1])
    # The returns are 9 and 1, and every value is 0.
    assert session.run(loss) / critics == pytest.approx((40.5 + 0.5) / 2, abs=1)
    assert np.unique(session.run(learner.replay.priorities(indices))) == pytest.approx([1, 3], 1e-5)
    assert session.run(loss) / critics == pytest.approx((40.5 + 0.5) / 4, abs=0.3)


@pytest.mark.parametrize(("frame_replay", "copies"), [(True, 1), (False, 2)])
def test_images_are_stored_once_unless_a_run_began_otherwise(session, frame_replay, copies):
    spec = EnvSpec(spaces.Box(0, 255, (6, 6, 1), np.uint8), SPEC.action_space)
    agent = SACAgent(SACSettings(replay_size=300, frame_replay=frame_replay))
    source = agent.make_source(spec, tf.constant(0), 1)
    initialise(session)
    session.run(source.add(episodes(spec, [[2]], [1])))
    assert session.run(source.sample([0, 0]).next_observation).shape == (256, 6, 6, 1)
    assert sum(variable.shape.rank == 4 for variable in tf.local_variables()) == copies


def test_the_target_and_each_loss_are_one_method(session):
    class Learner(TD3Learner):
        def next_value(self, observation, key):
            return super().next_value(observation, key) + 4

        def critic_loss(self, batch, values, key):
            td = super().critic_loss(batch, values, key)
            return td._replace(loss=td.loss + 100, metrics={"error": tf.reduce_max(td.td_error)})

        def actor_loss(self, batch, outputs, key):
            loss, metrics = super().actor_loss(batch, outputs, key)
            cloning = tf.reduce_mean(tf.square(tf.tanh(outputs) - batch.action))
            return loss + cloning, metrics | {"cloning": cloning}

    class Agent(TD3Agent):
        learner_class = Learner

    agent = Agent(TD3Settings(gamma=0.5, policy_delay=1, learning_rate=0.1), biases)
    learner = learner_after(session, agent, SPEC, [[3]], [1], length=2)
    metrics = session.run(learner.update([0, 0]))
    assert (metrics["error"], metrics["loss"], metrics["cloning"]) == (3, 109, 0.25)
    assert session.run(learner.policy.actor.variables[0]) == pytest.approx([0.1], 1e-4)


def test_each_actors_steps_continue_its_own_episode(session):
    agent = DDPGAgent(DDPGAgent.settings_class(n_step=2, gamma=1), biases)
    learner = make_learner(agent.for_actors(2), SPEC)
    initialise(session)
    for time, actor in [(0, 0), (0, 1), (1, 1), (1, 0)]:
        whole = episodes(SPEC, [[2], [2]], [10**actor, 2 * 10**actor], length=2)
        block = tf.nest.map_structure(lambda x, t=time: x if x is None else x[t : t + 1], whole)
        with tf.control_dependencies([learner.switch_actor(actor)]):
            session.run(learner.observe(block))
    assert set(session.run(learner.source.sample([0, 0]).reward)) == {3, 2, 30, 20}
    assert agent.actors == 1


def test_critics_may_learn_at_another_rate(session):
    agent = SACAgent(SACSettings(learning_rate=0.1, critic_rate_factor=3), biases)
    learner = learner_after(session, agent, SPEC, [[2]], [1])
    session.run(learner.update([0, 0]))
    actor, critics = learner.policy.actor.trainable_variables, learner.critics.trainable_variables
    assert np.abs(session.run(actor)).max() == pytest.approx(0.1, abs=1e-3)
    assert np.ravel(session.run(critics)) == pytest.approx([0.3, 0.3], abs=1e-3)
