"""One maze, in the graph and on the host."""

import collections

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs import EnvStep, GraphEnv

# Walls are masked, the pit at x ends the game, and every step costs 1 until G.
MAP = np.array([list(row) for row in ("######", "#x...#", "#S##.#", "#.#G.#", "#...##", "######")])
CELLS = MAP.ravel()
START = int(np.flatnonzero(CELLS == "S")[0])
DOWN = 2
MOVES = np.array([-6, 6, -1, 1], np.int32)
MASKS = CELLS[(np.arange(36)[:, None] + MOVES) % 36] != "#"


def shortest_path():
    """Breadth-first search."""
    queue, seen = collections.deque([(START, 0)]), {START}
    while CELLS[queue[0][0]] != "G":
        cell, steps = queue.popleft()
        for neighbour in cell + MOVES:
            if CELLS[neighbour] not in "#x" and neighbour not in seen:
                seen.add(neighbour)
                queue.append((neighbour, steps + 1))
    return queue[0][1]


class GraphMaze(GraphEnv):
    observation_space = spaces.Discrete(36)
    action_space = spaces.Discrete(4, start=1)
    max_episode_steps = 20

    def reset(self, key, batch_size=1):
        return tf.fill([batch_size], START), tf.fill([batch_size], START)

    def step(self, state, action, key):
        cell = (state + tf.gather(MOVES, action - 1)) % 36
        won, lost = tf.gather(CELLS == "G", cell), tf.gather(CELLS == "x", cell)
        reward = -tf.ones_like(cell, tf.float32)
        return EnvStep(cell, cell, reward, won | lost, info={"is_success": won})

    def action_mask(self, state):
        return tf.gather(MASKS, state)


class Maze(gymnasium.Env):
    """Its state is a list that `step` changes in place, and that it never copies."""

    observation_space = GraphMaze.observation_space
    action_space = GraphMaze.action_space
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = [START]
        return START, {"action_mask": MASKS[START]}

    def step(self, action):
        assert MASKS[self.state[0], action - 1], "walked into a wall"
        assert CELLS[self.state[0]] not in "Gx", "stepped after the end"
        self.steps += 1
        self.state[0] = cell = self.state[0] + MOVES[action - 1]
        info = {"action_mask": MASKS[cell], "is_success": CELLS[cell] == "G"}
        return cell, -1.0, CELLS[cell] in "Gx", False, info

    def save_state(self):
        return self.state

    def restore_state(self, state):
        self.state = state


class Scripted(gymnasium.Env):
    """Gives `outcome(actions so far, generator)`: a reward, whether it ends, and an `info`."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, outcome=lambda history, rng: (0, False, {}), action_space=None):
        self.outcome, self.action_space = outcome, action_space or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.history = ()
        return np.zeros(1), {"lives": 3}

    def step(self, action):
        self.history += (action,)
        reward, ends, info = self.outcome(self.history, self.np_random)
        return np.array([np.sum(self.history)]), reward, ends, False, {"lives": 3} | info

    def save_state(self):
        return self.history

    def restore_state(self, state):
        self.history = state
