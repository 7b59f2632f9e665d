"""Frame replay against a naive reference, in which every frame holds its own number."""

import collections
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.agents.value_based.history import empty_history, extend_history
from rltk.envs import placeholders
from rltk.errors import UserError
from rltk.graph import TimeStep, Transition, make_key
from rltk.replay import FrameReplay, SumTree, importance_weights
from tests.support import initialise

GAMMA = 0.5
FLAG, NUMBER = tf.TensorSpec([], tf.bool), tf.TensorSpec([], tf.int32)
TIMESTEP = TimeStep(tf.TensorSpec([1], tf.int32), FLAG, tf.TensorSpec([1], tf.int32))
SPECS = Transition(
    TIMESTEP, NUMBER, tf.TensorSpec([], tf.float32), FLAG, FLAG, TIMESTEP, (), {"other": NUMBER}
)


class Step(NamedTuple):
    episode: list  # Its frames so far, shared by its steps.
    time: int
    slot: int
    terminated: bool


class Reference:
    """Streams of episodes that end, are cut by a limit, or are dropped as on resuming."""

    def __init__(self, num_envs, seed):
        self.random, self.numbers = np.random.default_rng(seed), iter(range(1, 10**6))
        self.episodes, self.newest, self.steps = [None] * num_envs, [0] * num_envs, {}
        self.streams = {}

    def block(self, length):
        rows = [[self._step(env) for env in range(len(self.newest))] for _ in range(length)]
        now, then, first, terminated, truncated = np.moveaxis(np.array(rows), 2, 0)
        before, after = now[..., None], then[..., None]
        steps = TimeStep(before, first, -before), TimeStep(after, 0 * first, -after)
        return Transition(
            steps[0], now, now % 7, terminated, truncated, steps[1], (), {"other": now + 1}
        )

    def _step(self, env):
        first = self.episodes[env] is None
        episode = [next(self.numbers)] if first else self.episodes[env]
        episode.append(next(self.numbers))
        terminated, truncated, dropped = self.random.random(3) < 0.08
        self.newest[env] += 1 + first
        self.steps[episode[-2]] = Step(episode, len(episode) - 2, self.newest[env] - 1, terminated)
        self.streams[episode[-2]] = env
        self.episodes[env] = None if terminated or truncated or dropped else episode
        return episode[-2], episode[-1], first, terminated, truncated

    def held(self, frames_per_env):
        return {
            frame
            for frame, step in self.steps.items()
            if step.slot >= self.newest[self.streams[frame]] - frames_per_env
        }

    def outcome(self, frame, n_step):
        """The return, discount and time reached, from the step taken at `frame`."""
        episode, time, *_ = self.steps[frame]
        taken = episode[time:-1][:n_step]
        total = sum(GAMMA**k * (number % 7) for k, number in enumerate(taken))
        discount = 0 if self.steps[taken[-1]].terminated else GAMMA ** len(taken)
        return total, discount, time + len(taken)


def stack(episode, time, length):
    return ([0] * length + episode[: time + 1])[-length:]


def feed(session, op, block, values):
    pairs = zip(tf.nest.flatten(block), tf.nest.flatten(values), strict=True)
    session.run(op, dict(pairs))


@pytest.mark.parametrize(
    ("num_envs", "history", "n_step", "steps"),
    [(1, 1, 1, 1), (1, 4, 3, 1), (3, 1, 5, 1), (3, 5, 1, 3), (2, 2, 20, 1), (2, 17, 1, 17)],
)
def test_windows_match_a_naive_reference(session, num_envs, history, n_step, steps):
    per_env = 12
    replay = FrameReplay(SPECS, per_env * num_envs, num_envs, history=history)
    block, places = placeholders(SPECS, None, num_envs), replay.sample(900, make_key(0))
    add, size = replay.add(block), replay.size()
    sample = replay.read(places, GAMMA, n_step=n_step, steps=steps), replay.combined_state(places)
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
    block, places = placeholders(SPECS, None, 2), replay.sample(40_000, make_key(0))
    add, frames = replay.add(block), replay.read(places, GAMMA).action[:, 0]
    reprioritise = replay.set_priorities(places, tf.cast(1 + frames % 5, tf.float32))
    weights = importance_weights(replay.priorities(places), 0.4)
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
        chances = np.array(list(priority.values())) / sum(priority.values())
        np.testing.assert_allclose([counts[x] / 40_000 for x in priority], chances, atol=0.005)
        naive = dict(zip(priority, (len(chances) * chances) ** -0.4, strict=True))
        expected = np.array([naive[frame] for frame in drawn])
        np.testing.assert_allclose(found, expected / expected.max(), rtol=1e-5)


@pytest.mark.parametrize(("size", "compiled"), [(1, False), (33, False), (40_000, True)])
def test_a_sum_tree_draws_in_proportion_and_never_a_zero(session, size, compiled):
    tree, random = SumTree(size), np.random.default_rng(size)
    places, priorities = tf.placeholder(tf.int64, [None]), tf.placeholder(tf.float32, [None])
    write = tree.set(places, priorities)
    draw = tf.function(lambda: tree.sample(20_000, make_key(1)), jit_compile=compiled)()
    initialise(session)
    naive, used = np.zeros(size), np.unique([0, size - 1, *random.integers(size, size=30)])
    # Huge priorities that come and go must leave no rounding error behind.
    for scale in (1e9, 1e-3, 1e-3):
        naive[used] = scale * random.random(len(used)) * (random.random(len(used)) < 0.6)
        naive[used[-1]] = scale
        session.run(write, {places: used, priorities: naive[used]})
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
