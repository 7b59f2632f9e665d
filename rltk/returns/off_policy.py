"""Targets for one policy from the steps of another."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import TensorLike
from rltk.returns.rollout import ONE_STEP, STEPS, Rollout, advance, checked_lambda, checked_rollout


class VTraceReturns(NamedTuple):
    """The value targets `vs`, and the `pg_advantages` that weight the policy gradient."""

    vs: tf.Tensor
    pg_advantages: tf.Tensor


def vtrace(
    log_rhos: TensorLike,
    discounts: TensorLike,
    rewards: TensorLike,
    values: TensorLike,
    bootstrap_value: TensorLike,
    clip_rho_threshold: TensorLike = 1.0,
    clip_pg_rho_threshold: TensorLike = 1.0,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> VTraceReturns:
    """V-trace (Espeholt et al., 2018): state-value targets with clipped importance weights.

    Args:
        log_rhos: `[T, B]` log-probability of each action under the learning policy, less that
            under the policy that acted.
        discounts: `[T, B]`; gamma times (1 - terminated).
        rewards: `[T, B]`.
        values: `[T, B]` values of the states acted in.
        bootstrap_value: `[B]` value of the state after the last step.
        clip_rho_threshold: The largest weight on an error in `vs`; `None` sets no limit.
        clip_pg_rho_threshold: The largest weight in `pg_advantages`; `None` sets no limit.
        truncated: As in `discounted_returns`.
        final_values: As in `discounted_returns`.
        name: Name scope.

    Returns:
        `VTraceReturns` of `[T, B]`, with no gradient.
    """
    with checked_arguments("vtrace", name, widen=True) as check:
        returns = vtrace_returns(
            check,
            check.floats("log_rhos", log_rhos, STEPS),
            checked_rollout(check, rewards, discounts, truncated, final_values),
            check.floats("values", values, STEPS),
            check.floats("bootstrap_value", bootstrap_value, ONE_STEP),
            clip_rho_threshold,
            clip_pg_rho_threshold,
        )
        return check.narrow(returns)


def vtrace_returns(
    check: ArgumentChecker,
    log_rhos: tf.Tensor,
    rollout: Rollout,
    values: tf.Tensor,
    bootstrap_value: tf.Tensor,
    clip_rho_threshold: TensorLike,
    clip_pg_rho_threshold: TensorLike,
) -> VTraceReturns:
    """`vtrace` for builders, whose errors carry their own name."""
    rhos = tf.exp(log_rhos)

    def weighted_errors(estimates: tf.Tensor, argument: str, threshold: TensorLike) -> tf.Tensor:
        errors = rollout.backup(advance(estimates, bootstrap_value)) - values
        if threshold is None:
            return rhos * errors
        return clip_or_nan(rhos, 0, check.floats(argument, threshold, "", above=0)) * errors

    errors = weighted_errors(values, "clip_rho_threshold", clip_rho_threshold)
    vs = values + rollout.accumulate(errors, clip_or_nan(rhos, 0, 1))
    advantages = weighted_errors(vs, "clip_pg_rho_threshold", clip_pg_rho_threshold)
    return VTraceReturns(tf.stop_gradient(vs), tf.stop_gradient(advantages))


def retrace(
    log_rhos: TensorLike,
    discounts: TensorLike,
    rewards: TensorLike,
    q_values: TensorLike,
    values: TensorLike,
    bootstrap_value: TensorLike,
    lambda_: TensorLike = 1.0,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """Retrace (Munos et al., 2016): action-value targets, for discrete or continuous actions.

    Args:
        log_rhos: `[T, B]`, as in `vtrace`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        rewards: `[T, B]`.
        q_values: `[T, B]` values of the actions taken.
        values: `[T, B]` expected action values of the states acted in, under the learning policy.
        bootstrap_value: `[B]`; the same for the state after the last step.
        lambda_: In [0, 1]; a scalar or `[T, B]`.
        truncated: As in `discounted_returns`.
        final_values: As in `discounted_returns`.
        name: Name scope.

    Returns:
        `[T, B]` targets for `q_values`, with no gradient.
    """
    with checked_arguments("retrace", name, widen=True) as check:
        weights = clip_or_nan(tf.exp(check.floats("log_rhos", log_rhos, STEPS)), 0, 1)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values)
        q_values = check.floats("q_values", q_values, STEPS)
        values = check.floats("values", values, STEPS)
        bootstrap_value = check.floats("bootstrap_value", bootstrap_value, ONE_STEP)
        unused = tf.zeros_like(bootstrap_value)
        traces = checked_lambda(check, lambda_) * advance(weights, unused)
        next_values, next_q = advance(values, bootstrap_value), advance(q_values, unused)
        return check.narrow(tf.stop_gradient(rollout.traced_returns(next_values, next_q, traces)))
