"""Random spaces, layouts, wrappers and vector modes, against the transitions that really happened.

An environment's whole life follows from its seed and its actions, so a second one, stepped naively
with the recorded actions, gives the truth.
"""

import contextlib
import copy
import functools

import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces, wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

from rltk.envs import EnvSource
from rltk.envs.monitor import Monitor
from rltk.envs.recording import Recorder, play
from rltk.envs.spaces import map_space
from rltk.graph.nests import leaves, map_leaves
from rltk.settings import EnvSettings

DTYPES = [np.float16, np.float32, np.float64, np.uint8, np.int8, np.int16, np.int64, np.bool_]
LAYOUTS = [
    lambda x: x,
    lambda x: x.tolist(),
    lambda x: x.astype(np.float64),
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: np.array(x, order="F"),
    lambda x: np.stack([x, x], -1)[..., 0],
]
FLAGS = [bool, np.bool_, int, float, lambda x: np.array([x]), lambda x: x or None]
REWARDS = [float, int, np.float32, np.array, lambda x: np.array([x])]
WRAPPERS = [
    lambda env: env,
    lambda env: wrappers.TimeLimit(env, 3),
    lambda env: wrappers.TransformReward(env, lambda reward: 2 * reward),
    wrappers.OrderEnforcing,
]


def pick(random, options):
    return options[random.integers(len(options))]


def random_space(random, depth=0):
    shape = tuple(random.integers(1, 4, random.integers(1, 4)).tolist())
    kind = random.integers(6 if depth < 2 else 4)
    if kind == 0:
        dtype = pick(random, DTYPES)
        return spaces.Box(0, 1 if dtype is np.bool_ else 100, shape, dtype)
    if kind == 1:
        return spaces.Discrete(random.integers(1, 6), start=random.integers(-3, 4))
    if kind == 2:
        return spaces.MultiDiscrete(
            random.integers(1, 5, shape), start=random.integers(-3, 4, shape)
        )
    if kind == 3:
        return spaces.MultiBinary(shape)
    parts = [random_space(random, depth + 1) for _ in range(random.integers(1, 4))]
    # The keys are out of order on purpose.
    return spaces.Tuple(parts) if kind == 4 else spaces.Dict(list(zip("zam", parts, strict=False)))


class Unruly(gymnasium.Env):
    """Changes its action in place, and may reuse its arrays and give its values in odd forms."""

    info_specs = {"count": tf.TensorSpec([1], tf.int32)}  # noqa: RUF012

    def __init__(self, design, forms=True, reuses=True):
        random = np.random.default_rng(design)
        self.observation_space, self.action_space = random_space(random), random_space(random, 1)
        if masked := random.random() < 0.3:
            self.action_space = spaces.Discrete(3, start=2)
        self.layout, self.flag, self.reward = (pick(random, x) for x in (LAYOUTS, FLAGS, REWARDS))
        self.masked, self.reuses, self.ending = masked, reuses, random.uniform(0.1, 0.6)
        if not forms:
            self.layout, self.flag, self.reward = LAYOUTS[0], bool, float
        self.buffers = map_space(lambda x: np.zeros(x.shape, x.dtype), self.observation_space)
        self.mask, self.count = np.ones(3, np.int8), np.zeros(1, np.int32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[0] = 0
        return self.observe()

    def step(self, action):
        parts = leaves(map_space(lambda _, x: np.array(x, float), self.action_space, action))
        reward = round(sum(part.sum() for part in parts)) + self.count[0]
        for part in leaves(action):
            if isinstance(part, np.ndarray):
                part[...] = 0
        self.count += 1
        terminated, truncated = (self.np_random.random(2) < self.ending / 2).tolist()
        observation, info = self.observe()
        return observation, self.reward(reward), self.flag(terminated), self.flag(truncated), info

    def observe(self):
        def fill(part, buffer):
            buffer[...] = draw(part, self.np_random)
            return self.layout(buffer if self.reuses else buffer.copy())

        self.mask[:2] = self.np_random.integers(2, size=2)
        info = {"count": self.count} | ({"action_mask": self.mask} if self.masked else {})
        observation = map_space(fill, self.observation_space, self.buffers)
        return observation, info if self.reuses else copy.deepcopy(info)


def draw(part, random, rows=()):
    size = (*rows, *part.shape)
    if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
        return part.start + random.integers(
            getattr(part, "nvec", None) if part.shape else part.n, size=size
        )
    return random.integers(int(np.max(getattr(part, "high", 1))) + 1, size=size)


def true_transitions(env, seed, actions):
    """Plain Python, with a deep copy of everything."""

    def seen(observation, info, first):
        parts = map_space(lambda _, x: np.array(x, float), env.observation_space, observation)
        return [parts, first, copy.deepcopy(info.get("action_mask"))]

    now = seen(*env.reset(seed=seed), True)
    for action in actions:
        observation, reward, terminated, truncated, info = env.step(copy.deepcopy(action))
        reached, flags = seen(observation, info, False), [bool(terminated), bool(truncated)]
        yield [now, action, np.sum(reward), *flags, reached, info["count"].copy()]
        now = seen(*env.reset(), True) if any(flags) else reached


def check_against_the_truth(make_member, make, num_envs, steps=12):
    def declaring():
        env = make()
        env.unwrapped.info_specs = Unruly.info_specs
        return env

    source, random, chosen = EnvSource(EnvSettings(), declaring), np.random.default_rng(0), []
    spec = source.spec

    def act(timestep):
        drawn = map_space(lambda part: draw(part, random, [num_envs]), spec.action_space)
        action = map_leaves(lambda x, y: y.astype(x.dtype.as_numpy_dtype), spec.action(), drawn)
        chosen.append((leaves(action), copy.deepcopy(leaves(action))))
        return leaves(action), []

    recorder, monitor = Recorder(spec.transition(), num_envs), Monitor(spec, num_envs)
    with contextlib.closing(source.host_envs(num_envs)) as envs:
        played, ends = play(envs, envs.reset(7), act, monitor), 0
        while len(recorder.rows) < steps:
            row, filler = next(played)
            recorder.add(row, filler)
            ends += np.logical_or(row.terminated, row.truncated).sum()
    block = recorder.take()
    assert monitor.take_episodes()[0] == ends
    for given, kept in chosen:
        np.testing.assert_equal(given, kept)
    for values, item in zip(leaves(block), leaves(spec.transition()), strict=True):
        assert (values.dtype, values.shape) == (item.dtype.name, (steps, num_envs, *item.shape))
    for index in range(num_envs):
        own = [map_leaves(lambda x, at=(t, index): x[at], block) for t in range(steps)]
        truth = true_transitions(make_member(), 7 + index, [step.action for step in own])
        for step, true_step in zip(own, truth, strict=True):
            for found, expected in zip(leaves(step), leaves(true_step), strict=True):
                np.testing.assert_array_equal(found, expected)


def member_maker(design, **options):
    return lambda: WRAPPERS[design % len(WRAPPERS)](Unruly(design, **options))


def test_separate_environments_are_recorded_as_they_were():
    for design in range(60):
        make = member_maker(design)
        check_against_the_truth(make, make, 1 + design % 3)


@pytest.mark.parametrize("wrap", [lambda env: env, VectorWrapper], ids=["bare", "wrapped"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_sync_vector_environment_is_recorded_as_it_was(mode, wrap):
    for design in range(100, 116):
        member, count = member_maker(design), 1 + design % 3
        # Gymnasium itself refuses to batch floats into a space of integers.
        if member().unwrapped.layout in LAYOUTS[1:3]:
            member = member_maker(design, forms=False)
        options = {"autoreset_mode": mode, "copy": design % 2 == 0}
        make = functools.partial(SyncVectorEnv, [member] * count, **options)
        check_against_the_truth(member, lambda make=make: wrap(make()), count)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("shared_memory", [True, False])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_an_async_vector_environment_is_recorded_as_it_was(mode, shared_memory):
    member = member_maker(201, forms=False, reuses=mode != AutoresetMode.SAME_STEP)
    options = {"autoreset_mode": mode, "shared_memory": shared_memory}
    check_against_the_truth(member, lambda: AsyncVectorEnv([member] * 2, **options), 2, steps=30)
