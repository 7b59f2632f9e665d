"""Types that every layer shares."""

from typing import Any, NamedTuple, TypeAlias

import tensorflow.compat.v1 as tf

TensorLike: TypeAlias = Any
"""A tensor, a variable, an array or a Python value."""

Nest: TypeAlias = Any
"""A tensor, or dicts and tuples of them."""

Seed: TypeAlias = Any
"""`None` or an int for a TF1 random op; an int32 `[2]` tensor for a stateless key."""


class TimeStep(NamedTuple):
    """What a policy sees.

    Attributes:
        observation: A nest of `[B, ...]`.
        first: Bool `[B]`; whether this observation opens an episode.
        action_mask: Bool `[B, A]` of the allowed actions, or `None` if all are.
    """

    observation: Nest
    first: TensorLike = None
    action_mask: TensorLike = None


class Transition(NamedTuple):
    """One step of experience. `next_timestep` is what the action led to, before any reset.

    `extras` comes from the policy and `info` from the environment.
    """

    timestep: TimeStep
    action: Nest
    reward: TensorLike
    terminated: TensorLike
    truncated: TensorLike
    next_timestep: TimeStep
    extras: Nest = ()
    info: Nest = ()


class LossOutput(NamedTuple):
    """What every loss returns: the per-example `loss`, and a named tuple of what led to it."""

    loss: tf.Tensor
    extra: Any
