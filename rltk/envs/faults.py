"""The one list of what can be wrong with an environment's values, for arrays and for tensors.

A `Check` marks the bad entries of one value. The host raises for the earliest in a block of steps.
XLA drops assertions, so a compiled loop carries the number of its first failed check out instead.
"""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.spaces import EnvSpec, map_space
from rltk.errors import NotFiniteError, UserError
from rltk.graph import TimeStep, Transition
from rltk.graph.types import Nest, TensorLike


class Fault(enum.Enum):
    """Each kind of bad value, with its message."""

    WRONG_DTYPE = "{value} does not fit the dtype of its space, {space}"
    TOO_LARGE = "{value} is too large for float32, in which agents learn"
    NOT_FINITE = "{any} was NaN or infinite"
    OUTSIDE_SPACE = "{value} lies outside its space, {space}"
    NOT_A_FLAG = "{value} is neither true nor false"
    EMPTY_MASK = "the episode goes on, but its action mask allows no action"
    NO_ACTION = "the policy had no action to take in {space}; the network may have given NaN"


class Check(NamedTuple):
    """A `fault` that the `values` of something `named` have wherever `bad` is set."""

    fault: Fault
    named: str
    space: spaces.Space | None
    values: TensorLike
    bad: TensorLike

    def error(self, when: str = "") -> UserError:
        """What to raise. It quotes the first bad value, if the values are arrays."""
        unquoted = value = f"{'an' if self.named[0] in 'aeiou' else 'a'} {self.named}"
        if isinstance(self.values, np.ndarray):
            value = f"the {self.named} {self.values[self.bad].flat[0]!s}"
        message = self.fault.value.format(value=value, any=unquoted, space=self.space)
        kind = NotFiniteError if self.fault in (Fault.NOT_FINITE, Fault.TOO_LARGE) else UserError
        return kind(f"{message} {when}".strip())


def convert(
    named: str, values: TensorLike, dtype: Any, space: spaces.Space | None = None
) -> tuple[TensorLike, Check]:
    """`values` in the NumPy `dtype`, and a check that no more than precision was lost."""
    is_float = np.dtype(dtype).kind == "f"
    if isinstance(values, np.ndarray):
        with np.errstate(over="ignore", invalid="ignore"):
            converted = values.astype(dtype)
        bad = np.isinf(converted) & np.isfinite(values) if is_float else converted != values
    else:
        converted, exact = tf.cast(values, dtype), tf.cast(values, tf.float64)
        if is_float:
            bad = tf.is_inf(converted) & tf.is_finite(exact)
        else:
            bad = tf.not_equal(tf.cast(converted, tf.float64), exact)
    fault = Fault.TOO_LARGE if is_float else Fault.WRONG_DTYPE if space else Fault.NOT_A_FLAG
    return converted, Check(fault, named, space, values, bad)


def wrong_shape(named: str, expected: Sequence[int], got: Any) -> UserError:
    """The error for one environment's value of another shape than its space's."""
    return UserError(
        f"the {named} does not fit the environment's spaces: "
        f"expected shape {tuple(expected)}, got {tuple(got)}"
    )


def observation_checks(space: spaces.Space, observation: Nest) -> list[Check]:
    """The bounds of a Box are not checked, because many environments stray outside theirs."""
    checks: list[Check] = []

    def add(part: Any, values: TensorLike) -> None:
        if isinstance(part, spaces.Box):
            if part.dtype.kind == "f":
                checks.append(_finite("observation", values))
            return
        low, high = integer_bounds(part)
        bad = (values < low) | (values > high)
        checks.append(Check(Fault.OUTSIDE_SPACE, "observation", part, values, bad))

    map_space(add, space, observation)
    return checks


def timestep_checks(spec: EnvSpec, timestep: TimeStep) -> list[Check]:
    """For a timestep that is to be acted on."""
    checks = observation_checks(spec.observation_space, timestep.observation)
    if (mask := timestep.action_mask) is not None:
        allowed = mask.any(-1) if isinstance(mask, np.ndarray) else tf.reduce_any(mask, -1)
        checks.append(Check(Fault.EMPTY_MASK, "action mask", None, None, ~allowed))
    return checks


def action_checks(space: spaces.Space, action: Nest) -> list[Check]:
    """The bounds of a Box are not checked, because an environment may clip for the policy."""
    checks = observation_checks(space, action)
    return [check._replace(fault=Fault.NO_ACTION, space=space) for check in checks]


def transition_checks(
    spec: EnvSpec, transition: Transition, conversions: Sequence[Check] = ()
) -> list[Check]:
    """In order of time, so that a cause comes first. `conversions` are those of the step."""
    return [
        *timestep_checks(spec, transition.timestep),
        *action_checks(spec.action_space, transition.action),
        *conversions,
        *observation_checks(spec.observation_space, transition.next_timestep.observation),
        _finite("reward", transition.reward),
    ]


def earliest_failure(checks: Sequence[Check]) -> tuple[int, Check] | None:
    """Of checks on arrays, the first that fails in the earliest row, and that row."""
    failures = [(int(check.bad.nonzero()[0][0]), check) for check in checks if check.bad.any()]
    return min(failures, key=lambda failure: failure[0], default=None)


def first_failure(checks: Sequence[Check]) -> tf.Tensor:
    """Of checks on tensors, the int64 index of the first that fails, or `len(checks)`."""
    found = tf.constant(len(checks), tf.int64)
    for index, check in reversed(list(enumerate(checks))):
        found = tf.where_v2(tf.reduce_any(check.bad), np.int64(index), found)
    return found


def integer_bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest values of a Discrete, MultiDiscrete or MultiBinary space."""
    if isinstance(space, spaces.MultiBinary):
        return np.array(0, space.dtype), np.array(1, space.dtype)
    start = np.asarray(space.start, np.int32)
    count = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return start, np.asarray(start + (count - 1), np.int32)


def _finite(named: str, values: TensorLike) -> Check:
    is_finite = np.isfinite if isinstance(values, np.ndarray) else tf.is_finite
    return Check(Fault.NOT_FINITE, named, None, values, ~is_finite(values))
