"""How promising each walker is: well rewarded, and far from the others."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, best_effort_shape, checked_arguments
from rltk.graph.shapes import require_rows
from rltk.graph.types import Seed, TensorLike
from rltk.sampling.guards import nan_unless
from rltk.swarm.draws import draw_companions

Distance: TypeAlias = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Scores(NamedTuple):
    """A positive `value` `[N]`, and the int32 `companions` `[N]` that distances were taken to."""

    value: tf.Tensor
    companions: tf.Tensor


def relativize(x: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """Maps `x` `[N]` to positive floats in the same order, whatever its offset and scale.

    With z the standard score, the result is exp(z) up to 0 and 1 + ln(1 + z) above. A constant
    gives ones. NaN or infinity is an error, or all NaN under XLA.
    """
    with checked_arguments("relativize", name) as check:
        return relativized(check, "x", walker_values(check, "x", x, "N"))


def euclidean_distance(a: TensorLike, b: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """The distance `[N]` between the rows of two `[N, D]` batches. Integers are cast first."""
    with checked_arguments("euclidean_distance", name) as check:
        gaps = real_numbers(check, "a", a, "N D") - real_numbers(check, "b", b, "N D")
        squares = tf.reduce_sum(tf.square(gaps), axis=1)
        # The root has no gradient at 0.
        same, one = tf.equal(squares, 0), tf.ones_like(squares)
        return tf.where_v2(same, squares, tf.sqrt(tf.where_v2(same, one, squares)))


def distance_score(
    observations: TensorLike,
    *,
    companions: TensorLike = None,
    dead: TensorLike = None,
    distance: Distance = euclidean_distance,
    seed: Seed = None,
    name: str | None = None,
) -> Scores:
    """The relativized distance from each walker to a companion.

    Args:
        observations: `[N, ...]`, of any real dtype.
        companions: Integer `[N]`; by default they are drawn. One outside the swarm is an error,
            or NaN under XLA.
        dead: Bool `[N]` of the walkers that must not be drawn.
        distance: Maps two float `[N, D]` batches to `[N]`. It need not be a metric.
        seed: `None`, an int or a stateless key.
        name: Name scope.
    """
    with checked_arguments("distance_score", name) as check:
        return _distance_score(check, observations, companions, dead, distance, seed)


def virtual_reward(
    observations: TensorLike,
    rewards: TensorLike,
    *,
    companions: TensorLike = None,
    dead: TensorLike = None,
    dist_coef: TensorLike = 1.0,
    reward_coef: TensorLike = 1.0,
    other_reward: TensorLike = 1.0,
    distance: Distance = euclidean_distance,
    seed: Seed = None,
    name: str | None = None,
) -> Scores:
    """`distance_score ** dist_coef * relativize(rewards) ** reward_coef * other_reward`.

    `rewards` is `[N]`, and `other_reward` a scalar, `[N]` or `[N, 1]`. The other arguments are
    those of `distance_score`. Dead walkers count in the means and deviations.
    """
    with checked_arguments("virtual_reward", name) as check:
        return checked_virtual_reward(
            check,
            observations,
            rewards,
            companions,
            dead,
            (dist_coef, reward_coef),
            other_reward,
            distance,
            seed,
        )


def checked_virtual_reward(
    check: ArgumentChecker,
    observations: TensorLike,
    rewards: TensorLike,
    companions: TensorLike,
    dead: TensorLike,
    exponents: tuple[TensorLike, TensorLike],
    other_reward: TensorLike,
    distance: Distance,
    seed: Seed,
) -> Scores:
    """`virtual_reward` for builders, whose errors carry their own name."""
    rewards = relativized(check, "rewards", walker_values(check, "rewards", rewards, "N"))
    spread, companions = _distance_score(check, observations, companions, dead, distance, seed)
    other = real_numbers(check, "other_reward", other_reward, None)
    if other.shape.rank is not None and other.shape.as_list()[1:] == [1]:
        other = other[:, 0]
    other = check.scalar_or("other_reward", other, "N")
    return Scores(combined(check, spread, rewards, exponents) * other, companions)


def real_numbers(
    check: ArgumentChecker, argument: str, value: TensorLike, shape: str | None
) -> tf.Tensor:
    """`value` in the builder's float type, which its first argument sets."""
    if not (tf.is_tensor(value) or isinstance(value, np.ndarray)):
        value = tf.convert_to_tensor(value, dtype_hint=check.dtype or tf.float32)
    tensor = tf.convert_to_tensor(value) if shape is None else check.tensor(argument, value, shape)
    dtype = tensor.dtype.base_dtype
    if not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
        raise check.error(argument, "real numbers", dtype.name)
    check.dtype = check.dtype or (tf.float64 if dtype == tf.float64 else tf.float32)
    return tf.cast(tensor, check.dtype)


def walker_values(
    check: ArgumentChecker, argument: str, value: TensorLike, shape: str
) -> tf.Tensor:
    """`real_numbers` with a row for each walker of a swarm, which must not be empty."""
    return require_rows(check, argument, real_numbers(check, argument, value, shape))


def relativized(check: ArgumentChecker, argument: str, x: tf.Tensor) -> tf.Tensor:
    """`relativize` for builders, whose errors name their own `argument`."""
    low, high, one = tf.reduce_min(x), tf.reduce_max(x), tf.ones([], x.dtype)
    # In [0, 1] a constant is exactly 0, and no square overflows or vanishes.
    unit = (x - low) / tf.where_v2(high > low, high - low, one)
    centred = unit - tf.reduce_mean(unit)
    variance = tf.reduce_mean(tf.square(centred))
    is_finite = tf.is_finite(variance)
    variance = check.require(argument, variance, is_finite, "finite")
    z = centred * tf.rsqrt(tf.where_v2(high > low, variance, one))
    # In a large swarm, exp(z) of one outlier would round to 0.
    below = tf.exp(tf.clip_by_value(z, math.log(np.finfo(np.float32).tiny) + 1, 0))
    return nan_unless(is_finite, tf.where_v2(z > 0, 1 + tf.log(1 + tf.nn.relu(z)), below))


def size_of(rows: tf.Tensor) -> TensorLike:
    """The number of walkers: an int if it is known now."""
    return tf.shape(rows)[0] if rows.shape.rank is None else best_effort_shape(rows)[0]


def flat_rows(observations: tf.Tensor) -> tf.Tensor:
    """`[N, ...]` as `[N, D]`."""
    if observations.shape.rank is None:
        return tf.reshape(observations, [tf.shape(observations)[0], -1])
    count, *sizes = best_effort_shape(observations)
    return tf.reshape(observations, [count, math.prod(sizes)])


def measured(
    check: ArgumentChecker, distance: Distance, rows: tf.Tensor, others: tf.Tensor, axis: str
) -> tf.Tensor:
    """The checked result of a user's `distance`, one for each entry of `axis`."""
    return real_numbers(check, "distance", distance(flat_rows(rows), flat_rows(others)), axis)


def combined(
    check: ArgumentChecker,
    spread: tf.Tensor,
    rewards: tf.Tensor,
    exponents: tuple[TensorLike, TensorLike],
) -> tf.Tensor:
    """The product of relativized distances and rewards, each to its power."""
    dist_coef = real_numbers(check, "dist_coef", exponents[0], "")
    reward_coef = real_numbers(check, "reward_coef", exponents[1], "")
    return spread**dist_coef * rewards**reward_coef


def inside(check: ArgumentChecker, indices: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """int32 `indices`, which must lie within `rows`, and where they do: XLA drops the check."""
    indices = tf.cast(indices, tf.int32)
    within = (indices >= 0) & (indices < tf.shape(rows)[0])
    return check.require("companions", indices, within, "indices of walkers"), within


def _distance_score(
    check: ArgumentChecker,
    observations: TensorLike,
    companions: TensorLike,
    dead: TensorLike,
    distance: Distance,
    seed: Seed,
) -> Scores:
    rows = walker_values(check, "observations", observations, "N ...")
    dead = None if dead is None else check.bools("dead", dead, "N")
    within = tf.constant(True)
    if companions is None:
        companions = draw_companions(size_of(rows), dead=dead, seed=seed)
    else:
        companions, within = inside(check, check.integers("companions", companions, "N"), rows)
    distances = measured(check, distance, rows, tf.gather(rows, companions), "N")
    return Scores(relativized(check, "observations", nan_unless(within, distances)), companions)
