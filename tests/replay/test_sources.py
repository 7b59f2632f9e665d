import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.envs import placeholders
from rltk.replay import FrameSource, ReplayBatch, UniformSource
from rltk.settings import DPIQNSettings, DQNSettings
from tests.replay.reference import GAMMA, SPECS, Reference, feed, stack
from tests.support import initialise


@pytest.mark.parametrize(("actors", "num_envs", "history", "n_step"), [(3, 2, 3, 4), (2, 1, 2, 1)])
def test_actors_blocks_never_mix_in_any_order(session, actors, num_envs, history, n_step):
    streams, random = actors * num_envs, np.random.default_rng(0)
    flags = {"gamma": GAMMA, "history": history, "n_step": n_step, "prioritized": True}
    settings = DQNSettings(replay_size=12 * streams, batch_size=12 * streams, **flags)
    source = FrameSource(settings, SPECS, num_envs, tf.constant(0), actors)
    block, actor = placeholders(SPECS, None, num_envs), tf.placeholder(tf.int64, [])
    with tf.control_dependencies([source.switch_actor(actor)]):
        add = source.add(block)
    key = tf.placeholder(tf.int32, [])
    sample, size = source.sample([0, key])._replace(valid=()), source.buffer.size()
    initialise(session)
    reference = Reference(streams, seed=1)
    for turn in range(80):
        sender = random.integers(actors)
        envs = range(sender * num_envs, (sender + 1) * num_envs)
        if random.random() < 0.15:
            # The actor was replaced, and its open episodes are lost.
            reference.episodes[envs.start : envs.stop] = [None] * num_envs
        feed(
            session, add, (block, actor), (reference.block(random.choice([1, 2, 30]), envs), sender)
        )
        batch, held = session.run(sample, {key: turn}), reference.held(12)
        assert session.run(size) == len(held) and set(batch.action) <= held
        for row, frame in enumerate(batch.action):
            episode, time, *_ = reference.steps[frame]
            total, discount, end = reference.outcome(frame, n_step)
            assert batch.observation[row, :, 0].tolist() == stack(episode, time, history)
            assert batch.next_observation[row, :, 0].tolist() == stack(episode, end, history)
            assert (batch.reward[row], batch.discount[row]) == (total, discount)


def test_both_sources_give_the_same_single_steps(session):
    settings = DQNSettings(gamma=GAMMA, batch_size=500)
    block, rows = placeholders(SPECS, None, 2), []
    sources = UniformSource(settings, SPECS, 2), FrameSource(settings, SPECS, 2, tf.constant(0))
    initialise(session)
    for source in sources:
        feed(session, source.add(block), block, Reference(2, seed=0).block(20))
        batch = session.run(source.sample([0, 0])._replace(valid=(), info=(), action_mask=()))
        assert batch.weights.tolist() == [1] * 500 and len(set(batch.indices)) == 40
        rows.append(np.unique(np.column_stack(batch[:6]), axis=0))
    np.testing.assert_array_equal(*rows)


def test_a_windows_priority_is_its_mean_error_over_valid_steps(session):
    flags = {"method": "drqn", "trained_steps": 2, "prioritized": True, "priority_exponent": 1}
    source = FrameSource(DPIQNSettings(**flags), SPECS, 1, tf.constant(0))
    block, batch = placeholders(SPECS, None, 1), source.sample([0, 0])
    update = source.update_priorities(batch, tf.tile([-6.0, 2.0], [32]))
    initialise(session)
    feed(session, source.add(block), block, Reference(1, seed=0).block(8))
    indices, valid = session.run([batch.indices, batch.valid[::2]])
    session.run(update)
    assert 0 < valid.mean() < 1
    np.testing.assert_allclose(session.run(source.buffer.priorities(indices)), 2 + 2 * valid, 1e-5)


def test_the_mean_weighs_valid_rows_and_refuses_other_shapes(session):
    batch = ReplayBatch(None, None, tf.zeros([3]), None, None, weights=[1, 0.5, 1])
    assert session.run(batch._replace(valid=[True, True, False]).mean([1.0, 4.0, 99.0])) == 1.5
    with pytest.raises(ValueError, match="`losses`"):
        batch.mean(tf.ones([3, 1]))


@pytest.mark.parametrize("flag", [{"n_step": 3}, {"prioritized": True}, {"history": 2}])
def test_a_uniform_source_refuses_what_it_would_ignore(flag):
    with pytest.raises(ValueError, match="use a FrameSource"):
        UniformSource(DQNSettings(**flag), None, 1)
