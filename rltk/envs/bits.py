"""A goal that chance never reaches."""

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.base import EnvStep, GraphEnv
from rltk.graph.types import Nest


class BitFlip(GraphEnv):
    """Turn random `bits` into a random goal, in as many steps (Andrychowicz et al., 2017).

    Action `i` flips bit `i`. A step pays 0 and ends the episode if it reaches the goal, and
    otherwise pays -1. The observation has `achieved_goal` and `desired_goal`.
    """

    def __init__(self, bits: int = 20) -> None:
        if not 1 <= bits <= 1024:
            raise ValueError(f"BitFlip needs from 1 to 1,024 bits, got {bits}")
        self._bits = self.max_episode_steps = bits
        self.observation_space = spaces.Dict(
            achieved_goal=spaces.MultiBinary(bits), desired_goal=spaces.MultiBinary(bits)
        )
        self.action_space = spaces.Discrete(bits)

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[Nest, Nest]:
        draws = tf.random.stateless_uniform([2, batch_size, self._bits], key, 0, 2, tf.int32)
        state = draws[0], draws[1]
        return state, _observation(*state)

    def step(self, state: Nest, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        bits, goal = (state[0] + tf.one_hot(action, self._bits, dtype=tf.int32)) % 2, state[1]
        arrived, reward = self.compute_terminated(bits, goal), self.compute_reward(bits, goal)
        info = {"is_success": arrived}
        return EnvStep((bits, goal), _observation(bits, goal), reward, arrived, info=info)

    def compute_reward(
        self, achieved: tf.Tensor, desired: tf.Tensor, info: Nest = None
    ) -> tf.Tensor:
        """The `[N]` rewards for reaching `achieved` when `desired` is the goal."""
        return tf.cast(self.compute_terminated(achieved, desired), tf.float32) - 1

    def compute_terminated(
        self, achieved: tf.Tensor, desired: tf.Tensor, info: Nest = None
    ) -> tf.Tensor:
        """Bool `[N]`: whether `achieved` is the goal."""
        return tf.reduce_all(tf.equal(achieved, desired), 1)


def _observation(bits: tf.Tensor, goal: tf.Tensor) -> Nest:
    return {"achieved_goal": tf.cast(bits, tf.int8), "desired_goal": tf.cast(goal, tf.int8)}
