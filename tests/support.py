"""Helpers, and the small environments and networks that flags can name as `tests.support:name`."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import MappingProxyType

import gymnasium
import numpy as np
import sonnet as snt
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs import EnvStep, GraphEnv
from rltk.networks import add_metric

ROOT = Path(__file__).parent.parent


def initialise(session):
    session.run(tf.global_variables_initializer())
    session.run(tf.local_variables_initializer())


def start_python(*words, cwd=ROOT):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return subprocess.Popen(
        [sys.executable, *map(str, words)],
        cwd=cwd,
        env=environment | {"PYTHONPATH": str(ROOT)},
        text=True,
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def run_python(*words, cwd=ROOT, status=0):
    process = start_python(*words, cwd=cwd)
    out, err = process.communicate(timeout=300)
    assert process.returncode == status, err
    return out, err


def wait_for(condition, is_running):
    """Whether `condition` came true while a process was running."""
    while is_running() and not condition():
        time.sleep(0.01)
    return bool(condition())


def saved_state(folder):
    """Every variable in a run's newest checkpoint."""
    with np.load(max(Path(folder, "checkpoints").glob("*.npz"))) as archive:
        return {name: archive[name] for name in archive.files if name != "manifest.json"}


def assert_same_state(first, second):
    np.testing.assert_equal(saved_state(first), saved_state(second))


def result_of(folder):
    return json.loads(Path(folder, "result.json").read_text())


def metrics_of(folder):
    with Path(folder, "metrics.csv").open() as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def exported_policy(folder):
    """A run's policy, as a function from named tensors to named arrays."""
    policy = tf.compat.v2.saved_model.load(str(Path(folder, "policy")))

    def call(**inputs):
        outputs = policy.signatures["serving_default"](**inputs)
        return {name: value.numpy() for name, value in outputs.items()}

    return call


def call_policy(folder, **inputs):
    return exported_policy(folder)(**inputs)


class Counter(gymnasium.Env):
    """Counts from 0 with reward 1, and is truncated at `limit`. It reuses its observation array."""

    observation_space = spaces.Box(0, 100, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, limit=2, nan="", nan_from=0):
        self.limit, self.nan, self.nan_from, self.steps = limit, nan, nan_from, 0
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[0] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        self.steps += 1
        broken = self.nan if self.steps > self.nan_from else ""
        observation = self.count * np.nan if broken == "observation" else self.count
        reward = np.nan if broken == "reward" else 1.0
        return observation, reward, False, self.count[0] >= self.limit, {}


class Loop(GraphEnv):
    """One state that pays 1 forever, under a time limit."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)
    max_episode_steps = 3

    def __init__(self, reward=1.0, observation=1.0):
        self.reward, self.observation = float(reward), float(observation)

    def reset(self, key, batch_size=1):
        return tf.ones([batch_size]), tf.ones([batch_size, 1])

    def step(self, state, action, key):
        return EnvStep(state, state[:, None] * self.observation, state * self.reward, state < 0)


class Chain(GraphEnv):
    """Cells 0 to 3. Right from the last pays 1 and ends. Action 2 pays 5, but is never allowed."""

    observation_space = spaces.Discrete(4)
    action_space = spaces.Discrete(3)
    max_episode_steps = 10

    def reset(self, key, batch_size=1):
        cell = tf.random.stateless_uniform([batch_size], key, 0, 4, tf.int32)
        return cell, cell

    def step(self, state, action, key):
        moved = state + 2 * action - 1
        reward = tf.where_v2(action > 1, 5.0, tf.cast(moved > 3, tf.float32))
        cell = tf.clip_by_value(moved, 0, 3)
        return EnvStep(cell, cell, reward, moved > 3)

    def action_mask(self, state):
        return tf.tile([[True, True, False]], [tf.shape(state)[0], 1])


class Nested(gymnasium.Env):
    """A bandit whose best action, from 10 to 12, is `cue` + 5. It refuses masked actions."""

    observation_space = spaces.Dict(
        {
            "cue": spaces.Discrete(3, start=5),
            "a b": spaces.Tuple((spaces.Box(-1, 1, (2, 2), np.float64), spaces.MultiBinary(2))),
            "dial": spaces.MultiDiscrete([2, 3], start=[1, -1]),
        },
        seed=0,
    )
    action_space = spaces.Discrete(4, start=10)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed) if seed is not None else None
        self.observation = self.observation_space.sample()
        return self.observation, {"action_mask": np.array([1, 1, 1, 0], np.int8)}

    def step(self, action):
        assert action in (10, 11, 12)
        reward = action == self.observation["cue"] + 5
        return self.observation, reward, True, False, {"action_mask": np.zeros(4, np.int8)}


class Texts(Counter):
    observation_space = spaces.Dict({"name": spaces.Text(5)})


class Misshapen(Counter):
    observation_space = spaces.Box(0, 100, (3,))


def double_reward(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: 2 * reward)


def plain_network(observation, num_outputs):
    """`tf.get_variable` layers that count their own updates, with no `is_training` guard."""
    calls = tf.get_variable("calls", [], initializer=tf.zeros_initializer(), trainable=False)
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.assign_add(calls, 1))
    add_metric("input_size", tf.abs(observation))
    hidden = tf.nn.relu(observation @ tf.get_variable("hidden", [observation.shape[1], 16]))
    return hidden @ tf.get_variable("output", [16, num_outputs])


def sonnet_function(observation, num_outputs):
    return snt.nets.MLP([16, num_outputs])(observation)


class SonnetNetwork(snt.Module):
    def __init__(self, num_outputs):
        super().__init__()
        self.layers = snt.Sequential([snt.Linear(16), tf.nn.relu, snt.Linear(num_outputs)])

    def __call__(self, observation):
        return self.layers(observation)


def too_narrow(observation, num_outputs):
    return observation @ tf.get_variable("w", [observation.shape[1], 1])


def batch_norm(observation, num_outputs, is_training):
    return snt.Linear(num_outputs)(snt.BatchNorm(True, True)(observation, is_training))


def scattering(observation, num_outputs):
    tf.scatter_add(tf.get_variable("counts", [3], trainable=False), [0], [1.0])
    return sonnet_function(observation, num_outputs)


def forgot_scopes(observation, num_outputs):
    return observation @ tf.get_variable("w", [4, 4]) @ tf.get_variable("w", [4, 4])


def weightless(observation, num_outputs):
    return observation[:, :num_outputs]


def limited():
    return gymnasium.wrappers.TimeLimit(Counter(99), 5)


def in_processes():
    return gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="async")


class Crashing(Counter):
    def step(self, action):
        if self.steps > 50:
            raise RuntimeError("worn out")
        return super().step(action)


class OneBased(Counter):
    observation_space = spaces.Discrete(2)

    def reset(self, **options):
        return 1, super().reset(**options)[1]

    def step(self, action):
        return 2, *super().step(action)[1:]


ACTION_SPACES = {
    "discrete": spaces.Discrete(3, start=5),
    "multi": spaces.MultiDiscrete([2, 3], start=[1, -1]),
    "box": spaces.Box(np.float32([-1, 0]), np.float32([1, 4])),
    "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
    "integers": spaces.Box(0, 3, (1,), np.int32),
    "binary": spaces.MultiBinary(2),
}
ACTION_SPACES["mixed"] = spaces.Dict(
    tool=ACTION_SPACES["discrete"],
    use=spaces.Tuple([ACTION_SPACES["box"], ACTION_SPACES["binary"]]),
)


class Noise(GraphEnv):
    """Observations of pure noise, far from 0, and a reward of 1 until a time limit."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    max_episode_steps = 3

    def __init__(self, actions="discrete"):
        self.action_space = ACTION_SPACES[actions]

    def reset(self, key, batch_size=1):
        observation = 100 + 10 * tf.random.stateless_normal([batch_size, 2], key)
        return observation, observation

    def step(self, state, action, key):
        ones = tf.ones_like(state[:, 0])
        return EnvStep(*self.reset(key, tf.shape(state)[0]), ones, ones < 0)


class Bandit(gymnasium.Env):
    """Pays for closeness to the `BEST` allowed action, and refuses any other kind."""

    observation_space = spaces.Box(0, 1, (1,))
    BEST = MappingProxyType({"discrete": 6, "multi": (2, 0), "box": (-0.5, 3)})
    MASKS = MappingProxyType({"discrete": [0, 1, 1], "multi": ([1, 1], [0, 1, 1])})

    def __init__(self, actions="discrete"):
        self.action_space, self.best = ACTION_SPACES[actions], self.BEST.get(actions, 0)
        self.info = {"action_mask": self.MASKS.get(actions)}

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), self.info

    def step(self, action):
        assert self.action_space.contains(action)
        assert not self.info["action_mask"] or np.ravel(action)[-1] not in (5, -1)
        return self.reset()[0], -np.abs(action - np.array(self.best)).sum(), True, False, self.info


class Pictures(gymnasium.Env):
    """A bright row in a picture, and a flag. Action 1 is right for a high row with the flag."""

    observation_space = spaces.Dict(
        {"view": spaces.Box(0, 255, (6, 6, 1), np.uint8), "flag": spaces.Discrete(2)}
    )
    action_space = spaces.Discrete(2)
    info_specs = MappingProxyType({"row": tf.TensorSpec([], tf.int32)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.flag = self.np_random.integers([4, 2])
        view = np.zeros((6, 6, 1), np.uint8)
        view[self.row] = 255
        self.observation = {"view": view, "flag": self.flag}
        return self.observation, {}

    def step(self, action):
        return (
            self.observation,
            action == (self.row < 2 and self.flag),
            True,
            False,
            {"row": self.row},
        )


class Unlabelled(Counter):
    info_specs = Pictures.info_specs
