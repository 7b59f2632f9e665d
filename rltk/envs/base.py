"""The interface of an environment that lives in the graph."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf


class EnvStep(NamedTuple):
    """What one step of `B` environments gives.

    Attributes:
        state: The next state, before any reset.
        observation: What the agent sees of `state`, `[B, ...]`.
        reward: float32 `[B]`.
        terminated: bool `[B]`.
        truncated: bool `[B]`, if the environment itself cuts episodes short.
        info: Further named tensors, each `[B, ...]`.
    """

    state: Any
    observation: Any
    reward: tf.Tensor
    terminated: tf.Tensor
    truncated: tf.Tensor | None = None
    info: dict[str, tf.Tensor] | None = None


class GraphEnv(abc.ABC):
    """A batch of environments as pure functions of tensors, with no variables.

    A state is a tensor or a nest of tensors, each `[B, ...]`. A key is an int32 `[2]` stateless
    seed. Drivers reset finished episodes; `step` does not.

    Attributes:
        observation_space: The Gymnasium space of one environment's observation.
        action_space: The Gymnasium space of one environment's action.
        max_episode_steps: The time limit, if any. Drivers count steps and truncate.
        info_specs: `tf.TensorSpec`s, by name, of the `info` entries that learners receive.
        frames_per_second: The speed at which the pictures of `render` should be shown.
    """

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    max_episode_steps: int | None = None
    info_specs: Mapping[str, tf.TensorSpec] = {}
    frames_per_second: float = 30

    @abc.abstractmethod
    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[Any, Any]:
        """The state and observation of `batch_size` new episodes."""

    @abc.abstractmethod
    def step(self, state: Any, action: Any, key: tf.Tensor) -> EnvStep:
        """Applies `action`, `[B, ...]`, to `state`."""

    def action_mask(self, state: Any) -> tf.Tensor | None:
        """The legal actions in `state`, bool `[B, A]`; `None` if all are always legal."""
        return None

    def is_success(self, step: EnvStep) -> tf.Tensor:
        """Bool `[B]`: if `step` terminated, whether at a goal. Planners shun other endings."""
        return tf.cast((step.info or {}).get("is_success", False), tf.bool)

    def render(self, state: Any) -> np.ndarray | None:
        """A uint8 `[H, W, 3]` picture, from one environment's state as NumPy arrays. Optional."""
        return None
