import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.graph import state_variable
from rltk.graph.nests import map_leaves
from rltk.replay import SequenceSource
from rltk.settings import SequenceReplaySettings
from tests.replay.reference import NUMBER, SPECS, Reference, feed
from tests.support import initialise

BURN_IN, TRACE, PERIOD, ENVS = 2, 4, 3, 2


def build(session, **options):
    settings = SequenceReplaySettings(
        burn_in=BURN_IN, trace_length=TRACE, sequence_period=PERIOD, prioritized=True, **options
    )
    specs = SPECS._replace(extras={"state": NUMBER})
    source = SequenceSource(settings, specs, ENVS, state_variable("step"))
    block = map_leaves(lambda x: tf.placeholder(x.dtype, [None, ENVS, *x.shape]), specs)
    key, add = tf.placeholder(tf.int32, [2]), source.add(block)
    initialise(session)

    def write(values):
        feed(session, add, block, values._replace(extras={"state": 10 * values.action}))

    return source, key, write


@pytest.mark.parametrize("seed", range(3))
def test_sequences_hold_the_real_steps_across_episodes_and_wrap_around(session, seed):
    source, key, write = build(session, batch_size=40, replay_size=40, priority_exponent=1)
    reference, sample = Reference(ENVS, seed), source.sample(key)
    reprioritise = source.update_priorities(sample, tf.ones([TRACE, 40]))
    for turn in range(25):
        write(reference.block(1 + turn % 5))
        batch, _ = session.run((sample._replace(indices=()), reprioritise), {key: [seed, turn]})
        frames = batch.timestep.observation[..., 0]
        assert batch.valid[BURN_IN:].any(0).all() and batch.action.all()
        assert (batch.valid == np.isin(frames[:-1], list(reference.steps))).all()
        for time, row in np.argwhere(batch.valid):
            frame = frames[time, row]
            step = reference.steps[frame]
            assert frames[time + 1, row] == step.episode[step.time + 1]
            assert (batch.action[time, row], batch.reward[time, row]) == (frame, frame % 7)
            assert batch.timestep.first[time, row] == (step.time == 0)
            assert batch.terminated[time, row] == step.terminated
            assert batch.truncated[time, row] == (step.time + 2 == len(step.episode))
            if time == 0:
                assert batch.extras["state"][row] == 10 * frame
                last = step.slot + BURN_IN + TRACE
                assert last % PERIOD == 0 or last == reference.newest[reference.streams[frame]]


def test_a_priority_mixes_the_largest_and_the_mean_error_of_the_real_steps(session):
    source, key, write = build(session, batch_size=1, replay_size=200, priority_exponent=0.5)
    write(Reference(ENVS, 0).block(60))
    sample, errors = source.sample(key), np.float32([[1], [-8], [2], [4]])
    with tf.control_dependencies([source.update_priorities(sample, errors)]):
        priority = source.buffer.priorities(sample.indices)
    size, masked = session.run(source.buffer.size()), 0
    for turn in range(30):
        [found], valid = session.run((priority, sample.valid[BURN_IN:]), {key: [0, turn]})
        sizes, masked = abs(errors[valid]), masked + (not valid.all())
        np.testing.assert_allclose(found**2, 0.9 * sizes.max() + 0.1 * sizes.mean(), 1e-5)
    assert masked and session.run(source.buffer.size()) == size == 120


def test_the_drawn_observations_come_from_every_step(session):
    source, key, write = build(session, batch_size=400, replay_size=400)
    reference = Reference(ENVS, 0)
    write(reference.block(12))
    drawn = session.run(source.drawn_observations(source.sample(key)), {key: [0, 0]})
    assert set(drawn.flat) == set(reference.steps)


@pytest.mark.parametrize(
    "options", [{"sequence_period": 17}, {"hindsight": "future"}, {"demonstrations": "a.npz"}]
)
def test_what_sequences_cannot_do_is_refused(options):
    with pytest.raises(UserError, match=f"--{min(options)}"):
        SequenceReplaySettings(**options)
