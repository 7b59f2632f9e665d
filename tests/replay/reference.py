"""A naive record of episodes, in which every frame holds its own number."""

from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import TimeStep, Transition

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

    def block(self, length, envs=None):
        rows = [[self._step(env) for env in envs or range(len(self.newest))] for _ in range(length)]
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
