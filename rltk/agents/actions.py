"""Between a network's outputs and an environment's actions.

Agents learn on *raw* actions: indices from 0, or flat vectors scaled so that the bounds are ±1.
"""

import abc
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import sampling
from rltk.envs.spaces import bounded_entries, space_parts, tensor_specs
from rltk.errors import UserError
from rltk.graph import as_key, split_key
from rltk.graph.gradients import clip_or_nan
from rltk.graph.nests import name_leaves, pack_leaves
from rltk.graph.types import Nest, Seed, TensorLike


class ActionHead(abc.ABC):
    """Reads `num_outputs` network outputs as a distribution over raw actions of `raw_spec`."""

    num_outputs: int
    raw_spec: Nest
    variables: tuple[tf.Variable, ...] = ()

    @abc.abstractmethod
    def distribution(self, outputs: tf.Tensor, mask: TensorLike = None) -> Any:
        """One of `rltk.sampling`'s distributions, from `[B, num_outputs]`."""

    @abc.abstractmethod
    def to_env(self, raw: Nest) -> Nest:
        """A batch of raw actions as the environment's own."""

    @abc.abstractmethod
    def parameters(self, distribution: Any) -> dict[str, tf.Tensor]:
        """The `logits`, or the `mean` and `log_std`, of its `distribution`, each `[B, ...]`."""


def action_head(space: spaces.Space, initial_log_std: float = -0.5) -> ActionHead:
    """The head for any space of actions but an integer Box, which is refused by name."""
    if isinstance(space, spaces.Discrete):
        return _DiscreteHead(space)
    if isinstance(space, spaces.MultiDiscrete):
        return _MultiDiscreteHead(space)
    if isinstance(space, spaces.MultiBinary):
        return _BinaryHead(space)
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return _GaussianHead(space, initial_log_std)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _JointHead(space, initial_log_std)
    raise UserError(
        "this agent needs Discrete, MultiDiscrete, MultiBinary or float Box actions, alone or in a "
        f"Dict or Tuple, not {space}"
    )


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

    def parameters(self, distribution: Any) -> dict[str, tf.Tensor]:
        return {"logits": distribution.logits}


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

    def parameters(self, distribution: Any) -> dict[str, tf.Tensor]:
        padded = distribution.parts.logits
        parts = [padded[:, index, :size] for index, size in enumerate(self._sizes)]
        return {"logits": tf.concat(parts, axis=1)}


class _BinaryHead(ActionHead):
    """Each output is the logit that its bit is 1."""

    def __init__(self, space: spaces.MultiBinary) -> None:
        self._space, self.num_outputs = space, int(np.prod(space.shape))
        self.raw_spec = tf.TensorSpec([self.num_outputs], tf.int32)

    def distribution(self, outputs: tf.Tensor, mask: TensorLike = None) -> "_Factored":
        return _Factored(sampling.Categorical(tf.stack([tf.zeros_like(outputs), outputs], axis=2)))

    def to_env(self, raw: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.reshape(raw, [-1, *self._space.shape]), self._space.dtype)

    def parameters(self, distribution: Any) -> dict[str, tf.Tensor]:
        return {"logits": distribution.parts.logits[..., 1]}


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

    def parameters(self, distribution: Any) -> dict[str, tf.Tensor]:
        mean = distribution.mean
        return {"mean": mean, "log_std": tf.zeros_like(mean) + distribution.log_std}


class _JointHead(ActionHead):
    """A head for each part of a Dict or Tuple. A raw action is the tuple of theirs."""

    def __init__(self, space: spaces.Space, initial_log_std: float) -> None:
        self._specs = tensor_specs(space)
        self._heads = [action_head(part, initial_log_std) for part in space_parts(space)]
        self.num_outputs = sum(head.num_outputs for head in self._heads)
        self.raw_spec = tuple(head.raw_spec for head in self._heads)
        self.variables = tuple(variable for head in self._heads for variable in head.variables)

    def distribution(self, outputs: tf.Tensor, mask: TensorLike = None) -> "_Joint":
        parts = tf.split(outputs, [head.num_outputs for head in self._heads], axis=1)
        return _Joint([head.distribution(x) for head, x in zip(self._heads, parts, strict=True)])

    def to_env(self, raw: Nest) -> Nest:
        parts = [head.to_env(part) for head, part in zip(self._heads, raw, strict=True)]
        return pack_leaves(self._specs, parts)

    def parameters(self, distribution: Any) -> dict[str, tf.Tensor]:
        paths = [name.removeprefix("action") for name in name_leaves("action", self._specs)]
        return {
            name + path: value
            for path, head, part in zip(paths, self._heads, distribution.parts, strict=True)
            for name, value in head.parameters(part).items()
        }


class _Joint:
    """Independent distributions of any kinds, as one over tuples."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts

    def sample(self, seed: Seed = None) -> Nest:
        keys = split_key(as_key(seed), len(self.parts))
        return tuple(part.sample(keys[index]) for index, part in enumerate(self.parts))

    def mode(self) -> Nest:
        return tuple(part.mode() for part in self.parts)

    def log_prob(self, action: Nest) -> tf.Tensor:
        return tf.add_n([part.log_prob(x) for part, x in zip(self.parts, action, strict=True)])

    def entropy(self) -> tf.Tensor:
        return tf.add_n([part.entropy() for part in self.parts])

    def kl(self, other: "_Joint") -> tf.Tensor:
        return tf.add_n([part.kl(x) for part, x in zip(self.parts, other.parts, strict=True)])
