"""Frame replay against a naive reference."""

import collections

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.agents.value_based.history import empty_history, extend_history
from rltk.envs import placeholders
from rltk.errors import UserError
from rltk.graph import TimeStep, make_key
from rltk.replay import FrameReplay, SumTree, importance_weights
from tests.replay.reference import FLAG, GAMMA, SPECS, TIMESTEP, Reference, feed, stack
from tests.support import initialise


@pytest.mark.parametrize(
    ("num_envs", "history", "n_step", "steps"),
    [(1, 1, 1, 1), (1, 4, 3, 1), (3, 1, 5, 1), (3, 5, 1, 3), (2, 2, 20, 1), (2, 17, 1, 17)],
)
def test_windows_match_a_naive_reference(session, num_envs, history, n_step, steps):
    per_env = 12
    replay = FrameReplay(SPECS, per_env * num_envs, num_envs, history=history)
    block, indices = placeholders(SPECS, None, num_envs), replay.sample(900, make_key(0))
    add, size = replay.add(block), replay.size()
    sample = replay.read(indices, GAMMA, n_step=n_step, steps=steps), replay.combined_state(indices)
    initialise(session)
    assert not tf.global_variables()
    reference = Reference(num_envs, seed=history)
    # Some blocks wrap around the ring several times.
    for length in [1, 1, 2, 5, 1, 3, 70, 1, 9, 14, 2, 1, 31, *[1, 4] * 10]:
        feed(session, add, block, reference.block(length))
        window, combined = session.run(sample)
        frames, rows = np.unique(window.observation[:, -1, 0], return_index=True)
        assert set(frames.tolist()) == reference.held(per_env)
        assert session.run(size) == len(frames)
        for frame, row in zip(frames, rows, strict=True):
            episode, time, *_ = reference.steps[frame]
            end = reference.outcome(frame, n_step)[2]
            assert window.observation[row, :, 0].tolist() == stack(episode, time, history)
            assert window.next_observation[row, :, 0].tolist() == stack(episode, end, history)
            assert combined[row, 0].tolist() == stack(episode, time + 1, history + 1)
            earlier = stack(episode, time, steps)
            assert window.real[row].tolist() == [number > 0 for number in earlier]
            for index in np.flatnonzero(earlier):
                number, at = earlier[index], (row, index)
                total, discount, end = reference.outcome(number, n_step)
                assert (window.reward[at], window.discount[at]) == pytest.approx((total, discount))
                assert (window.action[at], window.info["other"][at]) == (number, number + 1)
                assert window.next_action_mask[at] == -episode[end]


def test_the_actor_sees_what_replay_gives(session):
    timestep = placeholders(TIMESTEP, 2)
    start = empty_history(TIMESTEP.observation, 4, 2)
    earlier = tf.placeholder_with_default(start, start.shape)
    outputs, state = extend_history(earlier, timestep), session.run(start)
    reference = Reference(2, seed=0)
    for observation, first, _ in zip(*reference.block(60).timestep, strict=True):
        given = {timestep.observation: observation, timestep.first: first, earlier: state}
        frames, state = session.run(outputs, given)
        for seen in frames[..., 0].tolist():
            assert seen == stack(*reference.steps[seen[-1]][:2], 4)


def test_priorities_steer_sampling_and_new_steps_get_the_highest(session):
    replay, reference = FrameReplay(SPECS, 40, 2, history=2), Reference(2, seed=1)
    block, indices = placeholders(SPECS, None, 2), replay.sample(40_000, make_key(0))
    add, frames = replay.add(block), replay.read(indices, GAMMA).action[:, 0]
    reprioritise = replay.set_priorities(indices, tf.cast(1 + frames % 5, tf.float32))
    weights = importance_weights(replay.priorities(indices), 0.4)
    initialise(session)
    for length in (8, 30, 6):
        if reference.steps:
            session.run(reprioritise)
        priority = {frame: 1 + frame % 5 for frame in reference.held(20)}
        highest = max(priority.values(), default=1)
        feed(session, add, block, reference.block(length))
        priority = {frame: priority.get(frame, highest) for frame in reference.held(20)}
        drawn, found = session.run([frames, weights])
        counts = collections.Counter(drawn.tolist())
        assert counts.keys() == priority.keys()
        shares = np.array(list(priority.values())) / sum(priority.values())
        np.testing.assert_allclose([counts[x] / 40_000 for x in priority], shares, atol=0.005)
        naive = dict(zip(priority, (len(shares) * shares) ** -0.4, strict=True))
        expected = np.array([naive[frame] for frame in drawn])
        np.testing.assert_allclose(found, expected / expected.max(), rtol=1e-5)


@pytest.mark.parametrize(("size", "compiled"), [(1, False), (33, False), (40_000, True)])
def test_a_sum_tree_draws_in_proportion_and_never_a_zero(session, size, compiled):
    tree, random = SumTree(size), np.random.default_rng(size)
    indices, priorities = tf.placeholder(tf.int64, [None]), tf.placeholder(tf.float32, [None])
    write = tree.set(indices, priorities)
    draw = tf.function(lambda: tree.sample(20_000, make_key(1)), jit_compile=compiled)()
    initialise(session)
    naive, used = np.zeros(size), np.unique([0, size - 1, *random.integers(size, size=30)])
    # Huge priorities that come and go must leave no rounding error behind.
    for scale in (1e9, 1e-3, 1e-3):
        naive[used] = scale * random.random(len(used)) * (random.random(len(used)) < 0.6)
        naive[used[-1]] = scale
        session.run(write, {indices: used, priorities: naive[used]})
        shares = np.bincount(session.run(draw), minlength=size) / 20_000
        assert session.run(tree.total()) == pytest.approx(naive.sum(), rel=1e-5)
        assert not shares[naive == 0].any()
        np.testing.assert_allclose(shares, naive / naive.sum(), atol=0.012)


def test_sampling_cost_is_logarithmic(session):
    def gathers(size):
        with tf.Graph().as_default() as graph:
            SumTree(size).sample(8, make_key(0))
        found = [op for op in graph.get_operations() if op.type == "ResourceGather"]
        return sum(op.outputs[0].shape.num_elements() for op in found)

    assert gathers(2**20) == 2 * gathers(2**10) == 8 * 32 * 4


def test_bad_sizes_are_refused(session):
    frames = TimeStep(tf.TensorSpec([84, 84], tf.uint8), FLAG)
    with pytest.raises(UserError, match="GiB of memory"):
        FrameReplay(SPECS._replace(timestep=frames), 10**12)
    with pytest.raises(ValueError, match="history 0"):
        FrameReplay(SPECS, 10, history=0)
    with pytest.raises(ValueError, match="steps=2 with n_step=3"):
        FrameReplay(SPECS, 10, history=2).read([0], GAMMA, n_step=3, steps=2)
