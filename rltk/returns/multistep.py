"""Discounted, lambda and n-step returns, and advantages."""

import numbers
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, checked_arguments
from rltk.graph.shapes import require_rows
from rltk.graph.types import TensorLike
from rltk.returns.rollout import (
    ONE_STEP,
    STEPS,
    Rollout,
    advance,
    checked_lambda,
    checked_rollout,
    checked_truncation,
    flip,
)


class Advantages(NamedTuple):
    """The `advantages`, and the lambda-returns `returns = advantages + values`."""

    advantages: tf.Tensor
    returns: tf.Tensor


def discounted_returns(
    rewards: TensorLike,
    discounts: TensorLike,
    bootstrap_value: TensorLike,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """`G[t] = rewards[t] + discounts[t] * G[t + 1]`, where `G[T]` is `bootstrap_value`.

    Args:
        rewards: `[T, B]`; `rewards[t]` follows the action of step `t`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        bootstrap_value: `[B]` value of the state after the last step.
        truncated: Bool `[T, B]`; whether a time limit ended the episode with this step.
        final_values: `[T, B]` value of the episode's final observation, read only where
            `truncated`. Give both or neither.
        name: Name scope.

    Returns:
        `[T, B]`, with no gradient.
    """
    with checked_arguments("discounted_returns", name, widen=True) as check:
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values)
        bootstrap_value = check.floats("bootstrap_value", bootstrap_value, ONE_STEP)
        return check.narrow(tf.stop_gradient(rollout.discounted_sums(bootstrap_value)))


def generalized_advantages(
    rewards: TensorLike,
    discounts: TensorLike,
    values: TensorLike,
    bootstrap_value: TensorLike,
    lambda_: TensorLike = 1.0,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> Advantages:
    """Generalised advantage estimation (Schulman et al., 2016).

    Takes the arguments of `discounted_returns`, the `[T, B]` `values` of the states acted in, and
    `lambda_` in [0, 1], a scalar or `[T, B]`: 0 gives one-step errors, and 1 gives the discounted
    returns less the values. Returns `Advantages` of `[T, B]`, with no gradient.
    """
    with checked_arguments("generalized_advantages", name, widen=True) as check:
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values)
        values = check.floats("values", values, STEPS)
        next_values = advance(values, check.floats("bootstrap_value", bootstrap_value, ONE_STEP))
        returns = rollout.lambda_returns(next_values, checked_lambda(check, lambda_))
        return check.narrow(
            Advantages(tf.stop_gradient(returns - values), tf.stop_gradient(returns))
        )


def lambda_returns(
    rewards: TensorLike,
    discounts: TensorLike,
    next_values: TensorLike,
    lambda_: TensorLike,
    back_prop: bool = False,
    sequence_lengths: TensorLike = None,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """Lambda-returns (Sutton, 1988), which mix the n-step returns for every n.

    `G[t] = rewards[t] + discounts[t] * ((1 - lambda_) * next_values[t] + lambda_ * G[t + 1])`, and
    the last step relies on its next value alone.

    Args:
        rewards: `[T, B]`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        next_values: `[T, B]` values of the state after each step.
        lambda_: In [0, 1]; a scalar or `[T, B]`.
        back_prop: Whether the result carries gradient, as meta-gradient methods need.
        sequence_lengths: Integer `[B]`. Later steps are padding: they are ignored, and give 0.
        truncated: As in `discounted_returns`.
        final_values: As in `discounted_returns`.
        name: Name scope.

    Returns:
        `[T, B]`.
    """
    with checked_arguments("lambda_returns", name, widen=True) as check:
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values)
        next_values = check.floats("next_values", next_values, STEPS)
        valid = _valid_mask(check, sequence_lengths, rollout.rewards)
        continues = advance(valid, tf.zeros_like(valid[0]))
        if sequence_lengths is not None and not isinstance(lambda_, numbers.Real):
            lambda_ = tf.where_v2(valid, check.scalar_or("lambda_", lambda_, STEPS), 0)
        traces = tf.cast(continues, next_values.dtype) * checked_lambda(check, lambda_)
        returns = rollout.lambda_returns(next_values, traces)
        returns = tf.where_v2(valid, returns, 0)
        return check.narrow(returns if back_prop else tf.stop_gradient(returns))


def n_step_returns(
    rewards: TensorLike,
    discounts: TensorLike,
    next_values: TensorLike,
    n: TensorLike,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """The next `n` discounted rewards, plus the discounted value of the state they lead to.

    Takes the `[T, B]` arguments of `lambda_returns` and an integer `n` of at least 1. Near the end
    of an episode or of the sequence, fewer rewards are used. Returns `[T, B]`, with no gradient.
    """
    with checked_arguments("n_step_returns", name, widen=True) as check:
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values)
        next_values = check.floats("next_values", next_values, STEPS)
        n = tf.cast(check.integers("n", n, "", minimum=1), tf.int64)
        n = tf.minimum(n, tf.shape(next_values, out_type=tf.int64)[0])

        def lengthen(steps: tf.Tensor, returns: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            longer = rollout.backup(advance(returns, next_values[-1]))
            return steps + 1, tf.ensure_shape(longer, returns.shape)

        first = (tf.ones_like(n), rollout.backup(next_values))
        _, returns = tf.while_loop(lambda steps, _: steps < n, lengthen, first)
        return check.narrow(tf.stop_gradient(returns))


def discounted_sum(
    sequence: TensorLike,
    decay: TensorLike,
    initial_value: TensorLike,
    reverse: bool = False,
    sequence_lengths: TensorLike = None,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """The differentiable running sum `sums[t] = sequence[t] + decay[t] * sums[t - 1]`.

    Args:
        sequence: `[T, B]`.
        decay: `[T, B]`.
        initial_value: `[B]`; the sum before the first step taken.
        reverse: Whether to run from the last step to the first, on `sums[t + 1]`.
        sequence_lengths: Integer `[B]`. Later steps are padding: they are skipped, and give 0.
        truncated: Bool `[T, B]`; the steps that discard the sum so far.
        final_values: `[T, B]`; what those steps use in its place. Give both or neither.
        name: Name scope.

    Returns:
        `[T, B]`, with gradients for every float argument.
    """
    with checked_arguments("discounted_sum", name, widen=True) as check:
        sequence = require_rows(check, "sequence", check.floats("sequence", sequence, STEPS))
        decay = check.floats("decay", decay, STEPS)
        initial_value = check.floats("initial_value", initial_value, ONE_STEP)
        truncated, final_values = checked_truncation(check, truncated, final_values, sequence)
        valid = _valid_mask(check, sequence_lengths, sequence)
        # Padding adds 0 and decays by 1, so the initial value passes through it.
        sequence, decay = tf.where_v2(valid, sequence, 0), tf.where_v2(valid, decay, 1)

        def in_order(steps: tf.Tensor) -> tf.Tensor:
            return steps if reverse else flip(steps)

        rollout = Rollout(*map(in_order, (sequence, decay, truncated & valid, final_values)))
        return check.narrow(tf.where_v2(valid, in_order(rollout.discounted_sums(initial_value)), 0))


def _valid_mask(check: ArgumentChecker, lengths: TensorLike, steps: tf.Tensor) -> tf.Tensor:
    """Bools like `steps`, `[T, B, ...]`, that are false on the padding beyond `lengths`."""
    if lengths is None:
        return tf.ones_like(steps, tf.bool)
    shape = tf.shape(steps, out_type=tf.int64)
    lengths = tf.cast(check.integers("sequence_lengths", lengths, "B", minimum=0), tf.int64)
    lengths = check.require("sequence_lengths", lengths, lengths <= shape[0], "at most T")
    # Broadcasting adds leading axes, so it is done with the axes reversed.
    valid = tf.broadcast_to(tf.range(shape[0]) < lengths[:, None], flip(shape))
    return tf.ensure_shape(tf.transpose(valid), steps.shape)
