"""One counter that can be spoilt in many ways, on the host and in the graph."""

import dataclasses
from typing import Any

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import agents
from rltk.envs import EnvStep, GraphEnv

LENGTH, SPOILT = 6, 3


@dataclasses.dataclass
class Case:
    """Each value is a pair: what the usual steps give, and what step `SPOILT` gives."""

    message: str
    space: spaces.Space = dataclasses.field(default_factory=lambda: spaces.Box(0, 1, (1,)))
    observation: Any = (np.float32([0]),) * 2
    reward: Any = (1.0, 1.0)
    terminated: Any = (False, False)
    mask: Any = None


class OnHost(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, case):
        self.case, self.observation_space = case, case.space

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.now(self.case.observation), self.info()

    def step(self, action):
        self.count += 1
        values = map(self.now, (self.case.observation, self.case.reward, self.case.terminated))
        return *values, self.count >= LENGTH, self.info()

    def now(self, pair):
        return pair[int(self.count == SPOILT)]

    def info(self):
        return {"action_mask": self.now(self.case.mask)} if self.case.mask else {}

    def save_state(self):
        return self.count

    def restore_state(self, state):
        self.count = state


class InGraph(GraphEnv):
    action_space = OnHost.action_space
    max_episode_steps = LENGTH

    def __init__(self, case):
        self.case, self.observation_space = case, case.space

    def reset(self, key, batch_size=1):
        count = tf.zeros([batch_size], tf.int32)
        return count, self.now(self.case.observation, count)

    def step(self, state, action, key):
        pairs = self.case.observation, self.case.reward, self.case.terminated
        return EnvStep(state + 1, *(self.now(pair, state + 1) for pair in pairs))

    def action_mask(self, state):
        return self.case.mask and self.now(self.case.mask, state)

    def now(self, pair, count):
        if pair[0] is None:
            return None
        if isinstance(pair[0], dict):
            return {key: self.now([x[key] for x in pair], count) for key in pair[0]}
        return tf.gather(np.array(pair), tf.cast(tf.equal(count, SPOILT), tf.int32))


class Steady(agents.Agent, agents.Policy, agents.Learner):
    """Always takes `action`, and learns nothing."""

    cadence = agents.Cadence(4)

    def __init__(self, action=0):
        self.action = action

    def make_policy(self, spec, step):
        return self

    def make_learner(self, policy, spec, step, num_envs):
        return self

    def act(self, timestep, state, key, greedy=False):
        rows = tf.shape(tf.nest.flatten(timestep.observation)[0])[:1]
        action = tf.broadcast_to(self.action, tf.concat([rows, tf.shape(self.action)], 0))
        return agents.PolicyStep(action, {}, state)

    def observe(self, transitions):
        return tf.no_op()

    def update(self, key):
        return {"loss": tf.zeros([])}
