"""Worlds small enough to be written as tables, so that their exact Q-values are known."""

import abc
from collections.abc import Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.envs.base import EnvStep, GraphEnv
from rltk.graph import split_key
from rltk.graph.types import Nest


class FiniteWorld(GraphEnv):
    """S states and deterministic moves. A subclass sets the tables and defines `observe`.

    A state is the int32 `[B]` index of a row in the tables, and any details that only affect how
    it looks. Each step's `info` has `label`, `next_label` and a `reward_<goal>` for each goal.

    Attributes:
        successors: Integer `[S, A]`: where each action leads.
        rewards: `[S, A]`.
        endings: Bool `[S, A]`: whether the step is terminal.
        labels: Integer `[S]`: the true block of each state.
        starts: The states from which an episode may start.
        goals: Bool `[S]` by name: the states that would complete other tasks.
    """

    successors: np.ndarray
    rewards: np.ndarray
    endings: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    goals: Mapping[str, np.ndarray] = {}

    @property
    def info_specs(self) -> dict[str, tf.TensorSpec]:  # type: ignore[override]
        """The labels, and each goal's reward."""
        labels = dict.fromkeys(("label", "next_label"), tf.TensorSpec([], tf.int32))
        return labels | {f"reward_{goal}": tf.TensorSpec([], tf.float32) for goal in self.goals}

    @abc.abstractmethod
    def observe(self, state: tuple[tf.Tensor, Nest], key: tf.Tensor) -> Nest:
        """The observation of a batch of states."""

    def draw_details(self, key: tf.Tensor, batch_size: int) -> Nest:
        """The details of `batch_size` new episodes."""
        return ()

    def move_details(self, details: Nest, move: tf.Tensor) -> Nest:
        """The details after a step, where `move` is `index * A + action`."""
        return details

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[Nest, Nest]:
        start_key, details_key, view_key = split_key(key, 3)
        drawn = tf.random.stateless_uniform([batch_size], start_key, 0, len(self.starts), tf.int32)
        state = look_up(self.starts, drawn, tf.int32), self.draw_details(details_key, batch_size)
        return state, self.observe(state, view_key)

    def step(self, state: Nest, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        index, details = state
        move = index * self.successors.shape[1] + action
        reached = look_up(self.successors.ravel(), move, tf.int32)
        state = reached, self.move_details(details, move)
        info = {f"reward_{name}": look_up(goal, reached) for name, goal in self.goals.items()}
        info["label"] = look_up(self.labels, index, tf.int32)
        info["next_label"] = look_up(self.labels, reached, tf.int32)
        reward = look_up(self.rewards.ravel(), move)
        terminated = look_up(self.endings.ravel(), move, tf.bool)
        return EnvStep(state, self.observe(state, key), reward, terminated, info=info)

    def is_success(self, step: EnvStep) -> tf.Tensor:
        return step.reward > 0


def look_up(table: np.ndarray, index: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """The rows of a NumPy `table` at `index`."""
    return tf.gather(table.astype(dtype.as_numpy_dtype), index)
