"""The in-graph twins against Gymnasium."""

import contextlib
import math

import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.envs.classic import Acrobot, CartPole, MountainCar, Pendulum

TWINS = {"CartPole-v1": CartPole, "Acrobot-v1": Acrobot, "MountainCar-v0": MountainCar}
# Balance the pole; pump energy into the swing; push the way the car moves.
EXPERTS = {
    "CartPole-v1": lambda state: int(state @ [0.1, 0.5, 10, 2] > 0),
    "Acrobot-v1": lambda state: 0 if state[2] > 0 else 2,
    "MountainCar-v0": lambda state: 2 if state[1] > 0 else 0,
}
# Wide enough to cross every wall, speed limit and goal.
STATE_RANGES = {
    "CartPole-v1": ([-2.6, -3, -0.25, -3], [2.6, 3, 0.25, 3]),
    "Acrobot-v1": ([-math.pi, -math.pi, -12.5, -28], [math.pi, math.pi, 12.5, 28]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
}

every_twin = pytest.mark.parametrize("env_id", TWINS)
plain_and_xla = pytest.mark.parametrize("xla", [False, True], ids=["plain", "xla"])


@contextlib.contextmanager
def stepper(env_id, xla):
    """A function from states and actions, of any batch size, to the twin's first four results."""
    twin = TWINS[env_id]()

    def step(state, action):
        return twin.step(state, action, tf.constant([0, 0]))[:4]

    with tf.Graph().as_default(), tf.Session() as session:
        state = tf.placeholder(tf.float64, [None, len(STATE_RANGES[env_id][0])])
        action = tf.placeholder(tf.int32, [None])
        results = (tf.function(step, jit_compile=True) if xla else step)(state, action)
        assert [x.dtype for x in results] == [tf.float64, tf.float32, tf.float32, tf.bool]
        yield session.make_callable(list(results), [state, action])


def gymnasium_step(env, state, action):
    env.reset(seed=0)
    env.unwrapped.state = np.array(state)
    observation, reward, terminated, _, _ = env.step(action)
    return np.array(env.unwrapped.state), observation, reward, terminated


@every_twin
def test_spaces_and_time_limit_equal_gymnasium(env_id):
    twin, env = TWINS[env_id](), gymnasium.make(env_id)
    assert twin.action_space == env.action_space
    assert twin.observation_space == env.observation_space
    np.testing.assert_array_equal(twin.observation_space.low, env.observation_space.low)
    np.testing.assert_array_equal(twin.observation_space.high, env.observation_space.high)
    assert twin.max_episode_steps == env.spec.max_episode_steps
    assert twin.action_mask(None) is None


@every_twin
@plain_and_xla
def test_episodes_follow_gymnasium(env_id, xla):
    env, random = gymnasium.make(env_id), np.random.default_rng(0)
    endings = set()
    with stepper(env_id, xla) as step:
        for seed, randomness in enumerate([0, 0, 0.2, 1]):
            env.reset(seed=seed)
            terminated = truncated = False
            count = 0
            while not (terminated or truncated):
                # The dynamics are chaotic, so rounding errors must not pile up for too long.
                if count % 100 == 0:
                    state = np.array([env.unwrapped.state], np.float64)
                action = EXPERTS[env_id](state[0])
                if random.random() < randomness:
                    action = int(random.integers(env.action_space.n))
                observation, reward, terminated, truncated, _ = env.step(action)
                state, *results = step(state, [action])
                np.testing.assert_allclose(state[0], env.unwrapped.state, rtol=0, atol=1e-9)
                np.testing.assert_allclose(results[0][0], observation, rtol=0, atol=1e-6)
                assert (results[1][0], results[2][0]) == (reward, terminated)
                count += 1
            endings.add("terminated" if terminated else "truncated")
    assert endings == {"terminated", "truncated"}


@every_twin
@plain_and_xla
def test_a_batch_of_extreme_states_follows_gymnasium(env_id, xla):
    env, random = gymnasium.make(env_id), np.random.default_rng(1)
    low, high = STATE_RANGES[env_id]
    states = random.uniform(low, high, (2000, len(low)))
    actions = random.integers(env.action_space.n, size=len(states))
    rows = [gymnasium_step(env, *pair) for pair in zip(states, actions, strict=True)]
    state, observation, reward, terminated = map(np.array, zip(*rows, strict=True))
    with stepper(env_id, xla) as step:
        results = step(states, actions)
    np.testing.assert_allclose(results[0], state, rtol=0, atol=1e-8)
    np.testing.assert_allclose(results[1], observation, rtol=0, atol=1e-5)
    np.testing.assert_array_equal(results[2], reward)
    np.testing.assert_array_equal(results[3], terminated)

    assert 0 < terminated.mean() < 1
    if env_id == "MountainCar-v0":
        assert {-1.2, 0.6} <= set(state[:, 0]) and {-0.07, 0, 0.07} <= set(state[:, 1])
    if env_id == "Acrobot-v1":
        assert {-4 * math.pi, 4 * math.pi} <= set(state[:, 2])
        assert {-9 * math.pi, 9 * math.pi} <= set(state[:, 3])


@plain_and_xla
@pytest.mark.parametrize(
    ("twin", "low", "high"),
    [
        (CartPole(), [-0.05] * 4, [0.05] * 4),
        (Acrobot(), [-0.1] * 4, [0.1] * 4),
        (MountainCar(), [-0.6, 0], [-0.4, 0]),
    ],
    ids=list(TWINS),
)
def test_reset_fills_its_range_and_follows_the_key(twin, low, high, xla):
    with tf.Graph().as_default(), tf.Session() as session:
        key = tf.placeholder(tf.int32, [2])
        reset = tf.function(twin.reset, jit_compile=True) if xla else twin.reset
        run = session.make_callable(list(reset(key, 2000)), [key])
        (state, observation), (again, _), (other, _) = run([1, 2]), run([1, 2]), run([1, 3])
    assert state.dtype == np.float64 and state.shape == (2000, len(low))
    assert (state >= low).all() and (state <= high).all()
    np.testing.assert_allclose([state.min(0), state.max(0)], [low, high], atol=1e-3)
    np.testing.assert_array_equal(state, again)
    assert (state[:, 0] != other[:, 0]).all()

    assert twin.observation_space.contains(observation[0])
    if isinstance(twin, Acrobot):
        shoulder, elbow, *spins = state.T
        state = np.stack([np.cos(shoulder), np.sin(shoulder), np.cos(elbow), np.sin(elbow), *spins])
        state = state.T
    np.testing.assert_allclose(observation, state, atol=1e-7)


@plain_and_xla
def test_pendulum_follows_gymnasium(xla):
    twin, env, random = Pendulum(), gymnasium.make("Pendulum-v1"), np.random.default_rng(0)
    assert (twin.observation_space, twin.action_space) == (env.observation_space, env.action_space)
    assert twin.max_episode_steps == env.spec.max_episode_steps
    starts = twin.reset(tf.constant([0, 1]), 1000)[0].numpy()
    np.testing.assert_allclose([starts.min(0), starts.max(0)], [[-3.14, -1], [3.14, 1]], atol=0.05)
    step = tf.function(lambda *x: twin.step(*x, None)[:4], jit_compile=xla, autograph=False)
    env.reset(seed=0)
    spins = []
    for _ in range(200):
        state = np.array(env.unwrapped.state)
        # Pushing with the motion, often too hard, reaches both limits and wraps the angle.
        action = np.float32([np.sign(state[1]) * random.uniform(0, 3)])
        expected = gymnasium_step(env, state, action)
        for ours, theirs in zip(step(state[None], action[None]), expected, strict=True):
            np.testing.assert_allclose(ours[0], theirs, rtol=1e-6, atol=1e-6)
        spins.append(abs(state[1]))
    assert max(spins) == 8
