"""Between a network's outputs and an environment's actions.

Agents learn on *raw* actions: indices from 0, or flat vectors scaled so that the bounds are ±1.
"""

import abc
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import sampling
from rltk.envs.spaces import bounded_entries
from rltk.errors import UserError
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Seed, TensorLike


class ActionHead(abc.ABC):
    """Reads `num_outputs` network outputs as a distribution over raw actions of `raw_spec`."""

    num_outputs: int
    raw_spec: tf.TensorSpec
    variables: tuple[tf.Variable, ...] = ()

    @abc.abstractmethod
    def distribution(self, outputs: tf.Tensor, mask: TensorLike = None) -> Any:
        """One of `rltk.sampling`'s distributions, from `[B, num_outputs]`."""

    @abc.abstractmethod
    def to_env(self, raw: tf.Tensor) -> tf.Tensor:
        """A batch of raw actions as the environment's own."""


def action_head(space: spaces.Space, initial_log_std: float = -0.5) -> ActionHead:
    """The head for Discrete, MultiDiscrete or float Box actions; others are refused by name."""
    if isinstance(space, spaces.Discrete):
        return _DiscreteHead(space)
    if isinstance(space, spaces.MultiDiscrete):
        return _MultiDiscreteHead(space)
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return _GaussianHead(space, initial_log_std)
    raise UserError(f"this agent needs Discrete, MultiDiscrete or float Box actions, not {space}")


class BoxActions:
    """A float Box's actions as raw vectors `[B, size]`. Unbounded entries are not scaled."""

    def __init__(self, space: spaces.Box) -> None:
        self._space, self.size = space, int(np.prod(space.shape))
        self._centre, self._radius = (part.ravel() for part in bounded_entries(space)[1:])
        # A float64 bound may round outwards in float32.
        low, high = np.array([space.low, space.high], np.float32)
        self._bounds = (
            np.where(low < space.low, np.nextafter(low, high), low),
            np.where(high > space.high, np.nextafter(high, low), high),
        )

    def to_env(self, raw: tf.Tensor) -> tf.Tensor:
        """The environment's actions, within its bounds."""
        action = tf.reshape(self._centre + self._radius * raw, [-1, *self._space.shape])
        return clip_or_nan(action, *self._bounds)

    def to_raw(self, action: tf.Tensor) -> tf.Tensor:
        """The inverse of `to_env`."""
        return (tf.reshape(action, [-1, self.size]) - self._centre) / self._radius


class _DiscreteHead(ActionHead):
    def __init__(self, space: spaces.Discrete) -> None:
        self.num_outputs, self.raw_spec = int(space.n), tf.TensorSpec([], tf.int32)
        self._start = int(space.start)

    def distribution(self, outputs: tf.Tensor, mask: TensorLike = None) -> sampling.Categorical:
        return sampling.Categorical(outputs, mask=mask)

    def to_env(self, raw: tf.Tensor) -> tf.Tensor:
        return raw + self._start


class _MultiDiscreteHead(ActionHead):
    def __init__(self, space: spaces.MultiDiscrete) -> None:
        self._space, self._sizes = space, space.nvec.ravel().tolist()
        self.num_outputs = sum(self._sizes)
        self.raw_spec = tf.TensorSpec([len(self._sizes)], tf.int32)

    def distribution(self, outputs: tf.Tensor, mask: TensorLike = None) -> "_Factored":
        parts = tf.split(sampling.mask_values(outputs, mask), self._sizes, axis=1)
        padded = [
            tf.pad(part, [[0, 0], [0, max(self._sizes) - size]], constant_values=-np.inf)
            for part, size in zip(parts, self._sizes, strict=True)
        ]
        return _Factored(sampling.Categorical(tf.stack(padded, axis=1)))

    def to_env(self, raw: tf.Tensor) -> tf.Tensor:
        return tf.reshape(raw, [-1, *self._space.nvec.shape]) + self._space.start.astype(np.int32)


class _Factored:
    """Independent choices, `[B, K]`, as one distribution."""

    def __init__(self, parts: sampling.Categorical) -> None:
        self.parts = parts

    def sample(self, seed: Seed = None) -> tf.Tensor:
        return self.parts.sample(seed)

    def mode(self) -> tf.Tensor:
        return self.parts.mode()

    def log_prob(self, action: TensorLike) -> tf.Tensor:
        return tf.reduce_sum(self.parts.log_prob(action), -1)

    def entropy(self) -> tf.Tensor:
        return tf.reduce_sum(self.parts.entropy(), -1)

    def kl(self, other: "_Factored") -> tf.Tensor:
        return tf.reduce_sum(self.parts.kl(other.parts), -1)


class _GaussianHead(ActionHead):
    def __init__(self, space: spaces.Box, initial_log_std: float) -> None:
        self._actions = BoxActions(space)
        self.num_outputs = self._actions.size
        self.raw_spec = tf.TensorSpec([self.num_outputs], tf.float32)
        start = np.full(self.num_outputs, initial_log_std, np.float32)
        self.variables = (tf.Variable(start, name="log_std", use_resource=True),)

    def distribution(self, outputs: tf.Tensor, mask: TensorLike = None) -> Any:
        return sampling.DiagonalGaussian(outputs, self.variables[0])

    def to_env(self, raw: tf.Tensor) -> tf.Tensor:
        return self._actions.to_env(raw)
