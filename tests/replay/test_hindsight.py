"""Relabelling against a naive reference, which keeps every episode as a list."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs import EnvSpec, placeholders
from rltk.graph import TimeStep, Transition, state_variable
from rltk.graph.nests import leaves, map_leaves
from rltk.replay import HindsightSource
from rltk.runs.checkpoints import Checkpoints
from rltk.settings import DQNSettings
from tests.support import initialise

NUMBER = spaces.Box(0, 1e6, ())
SPEC = EnvSpec(spaces.Dict(achieved_goal=NUMBER, desired_goal=NUMBER), spaces.Discrete(2))
GAMMA, STREAMS = 0.5, 3


def reward_for(achieved, desired):
    return desired - 2 * achieved


class Player:
    """Every frame has a number of its own, which is its achieved goal."""

    def __init__(self, seed):
        self.random, self.count = np.random.default_rng(seed), 0
        self.open, self.steps = [None] * STREAMS, {}

    def block(self, length):
        rows = [[self.step(stream) for stream in range(STREAMS)] for _ in range(length)]
        stack = lambda parts: map_leaves(lambda *x: np.array(x), *parts)  # noqa: E731
        return stack([stack(row) for row in rows])

    def step(self, stream):
        if is_first := self.open[stream] is None:
            self.count += 1
            self.open[stream] = {"frames": [self.count], "fell": False, "goal": -1}
        episode, self.count = self.open[stream], self.count + 1
        frames, end = episode["frames"], self.random.choice(4, p=[0.76, 0.08, 0.08, 0.08])
        self.steps[frames[-1]] = episode, len(frames) - 1
        frames.append(self.count)
        # An episode ends at a time limit, by a fall, or at its own goal.
        episode["fell"], episode["goal"] = end == 2, self.count if end == 3 else -1
        self.open[stream] = None if end else episode
        now, then = ({"achieved_goal": x, "desired_goal": episode["goal"]} for x in frames[-2:])
        reward = reward_for(self.count, episode["goal"])
        return Transition(
            TimeStep(now, is_first), 0, reward, end > 1, end == 1, TimeStep(then, False), (), {}
        )

    def expected(self, frame, goal, n_step, knows_ends):
        """The return and discount of a step under a new `goal`."""
        (episode, index), total = self.steps[frame], 0
        following = episode["frames"][index + 1 : index + 1 + n_step]
        for count, reached in enumerate(following):
            total += GAMMA**count * reward_for(reached, goal)
            fell = episode["fell"] and reached == episode["frames"][-1]
            if fell or reached == (goal if knows_ends else episode["goal"]):
                return total, 0
        return total, GAMMA ** len(following)


@pytest.mark.parametrize(
    ("strategy", "n_step", "history", "knows_ends"),
    [
        ("future", 1, 1, True),
        ("final", 3, 1, True),
        ("episode", 2, 3, True),
        ("future", 2, 1, False),
    ],
)
def test_goals_rewards_and_ends_match_the_reference(
    strategy, n_step, history, knows_ends, tmp_path
):
    capacity, player = 10 * STREAMS, Player(n_step + history)
    settings = DQNSettings(
        hindsight=strategy,
        n_step=n_step,
        history=history,
        gamma=GAMMA,
        replay_size=10**4,
        batch_size=2000,
    )
    object.__setattr__(settings, "replay_size", capacity)
    # The second round resumes from a checkpoint, and cuts the open episodes as the host does.
    for resumes in (False, True):
        with tf.Graph().as_default(), tf.Session() as session:
            source = HindsightSource(
                settings,
                SPEC.transition(),
                STREAMS,
                state_variable("step"),
                reward=reward_for,
                terminated=tf.equal if knows_ends else None,
            )
            block, key = (
                placeholders(SPEC.transition(), None, STREAMS),
                tf.placeholder(tf.int32, [2]),
            )
            add, batch, checkpoints = source.add(block), source.sample(key), Checkpoints(tmp_path)
            initialise(session)
            if resumes:
                checkpoints.restore(session, lambda _: None)
                player.open = [None] * STREAMS
            # The longest block passes round the ring twice.
            for number, length in enumerate([1, 2, 5, 1, 27, 3, 7, 4]):
                session.run(
                    add, dict(zip(leaves(block), leaves(player.block(length)), strict=True))
                )
                fetches = batch.observation, batch.next_observation, batch.reward, batch.discount
                check(player, settings, knows_ends, *session.run(fetches, {key: [number, 0]}))
            checkpoints.save(session, 0, {})


def check(player, settings, knows_ends, now, then, rewards, discounts):
    now, then = map_leaves(lambda x: x.reshape(len(x), -1).astype(int), (now, then))
    frames, goals, count = now["achieved_goal"][:, -1], now["desired_goal"], 1600
    # Frames are numbered from 1, so those of 0 are padding. After an end, nothing is read.
    for seen, used in ((now, np.s_[:]), (then, discounts[:count] > 0)):
        expected = np.where(seen["achieved_goal"] > 0, goals[:, -1:], 0)
        assert (seen["desired_goal"] == expected)[:count][used].all()
    drawn, kept = {}, set(frames)
    for row, (frame, goal) in enumerate(zip(frames, goals[:, -1], strict=True)):
        episode, _ = player.steps[frame]
        if row >= count:
            assert goal in (-1, episode["goal"])
            continue
        drawn.setdefault(frame, set()).add(goal)
        expected = player.expected(frame, goal, settings.n_step, knows_ends)
        assert (rewards[row], discounts[row]) == expected
    for frame, found in drawn.items():
        episode, index = player.steps[frame]
        every = episode["frames"]
        allowed = {
            "future": every[index + 1 :],
            "final": every[-1:],
            "episode": [after for before, after in itertools.pairwise(every) if before in kept],
        }[settings.hindsight]
        assert found <= set(allowed) and len(found) >= len(allowed) - 1
        assert len(allowed) > 4 or found == set(allowed)
