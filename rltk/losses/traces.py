"""Multi-step losses for action values."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.indexing import max_or_nan, pick
from rltk.graph.types import TensorLike
from rltk.losses.regression import huber
from rltk.losses.temporal import expected_value, td_loss
from rltk.returns.rollout import Rollout, checked_lambda, checked_rollout


class RetraceExtra(NamedTuple):
    """As `TDExtra`, with the `traces`: lambda times the clipped weight of each next action."""

    target: tf.Tensor
    td_error: tf.Tensor
    traces: tf.Tensor


def q_lambda(
    q: TensorLike,
    actions: TensorLike,
    rewards: TensorLike,
    discounts: TensorLike,
    next_q: TensorLike,
    lambda_: TensorLike,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Q(lambda): the targets are lambda-returns of the best next values.

    Args:
        q: `[T, B, A]` values of the states acted in; the only argument that gets a gradient.
        actions: Integer `[T, B]`.
        rewards: `[T, B]`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        next_q: `[T, B, A]` values of the state after each step; -inf rules an action out.
        lambda_: In [0, 1]. A scalar gives the method of Peng and Williams (1996). For that of
            Watkins (1989), give `[T, B]`, with 0 wherever the next action is not greedy.
        truncated: As in `rltk.returns.discounted_returns`.
        final_values: As in `rltk.returns.discounted_returns`.
        huber_delta: Where the loss turns linear; `None` gives half the squared error.
        name: Name scope.

    Returns:
        The `[T, B]` loss and a `TDExtra`.
    """
    with checked_arguments("q_lambda", name) as check:
        taken = _picked(check, "q", q, "actions", actions)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        next_values = max_or_nan(check.floats("next_q", next_q, "T B A"))
        returns = rollout.lambda_returns(next_values, checked_lambda(check, lambda_, "T B"))
        return td_loss(taken, returns, huber_delta)


def sarsa_lambda(
    q: TensorLike,
    actions: TensorLike,
    rewards: TensorLike,
    discounts: TensorLike,
    next_q: TensorLike,
    next_actions: TensorLike,
    lambda_: TensorLike,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """SARSA(lambda): the targets are lambda-returns of the values of the actions taken next.

    Takes the arguments of `q_lambda`, and the integer `[T, B]` `next_actions`. Returns the `[T, B]`
    loss and a `TDExtra`.
    """
    with checked_arguments("sarsa_lambda", name) as check:
        taken = _picked(check, "q", q, "actions", actions)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        next_values = _picked(check, "next_q", next_q, "next_actions", next_actions)
        returns = rollout.lambda_returns(next_values, checked_lambda(check, lambda_, "T B"))
        return td_loss(taken, returns, huber_delta)


def retrace_core(
    lambda_: TensorLike,
    q: TensorLike,
    actions: TensorLike,
    rewards: TensorLike,
    discounts: TensorLike,
    next_probs: TensorLike,
    next_behaviour_probs: TensorLike,
    next_q: TensorLike,
    next_actions: TensorLike,
    *,
    back_prop: bool = False,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Retrace (Munos et al., 2016): learns one policy's action values from the steps of another.

    Args:
        lambda_: A scalar in [0, 1].
        q: `[T, B, A]` values of the states acted in.
        actions: Integer `[T, B]`.
        rewards: `[T, B]`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        next_probs: `[T, B, A]`; the learning policy in the state after each step.
        next_behaviour_probs: `[T, B]` chance, above 0, that the acting policy gave `next_actions`.
        next_q: `[T, B, A]` values of the state after each step, usually from a target network.
        next_actions: Integer `[T, B]`.
        back_prop: Whether the target carries gradient. If not, only `q` gets one.
        truncated: As in `rltk.returns.discounted_returns`.
        final_values: As in `rltk.returns.discounted_returns`.
        huber_delta: Where the loss turns linear; `None` gives half the squared error.
        name: Name scope.

    Returns:
        The `[T, B]` loss and a `RetraceExtra`.
    """
    with checked_arguments("retrace_core", name) as check:
        taken = _picked(check, "q", q, "actions", actions)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        following = _estimates(
            check, "next_", lambda_, next_probs, next_behaviour_probs, next_q, next_actions
        )
        return _retrace_loss(taken, rollout, following, back_prop, huber_delta)


def retrace(
    lambda_: TensorLike,
    q: TensorLike,
    target_q: TensorLike,
    actions: TensorLike,
    rewards: TensorLike,
    discounts: TensorLike,
    probs: TensorLike,
    behaviour_probs: TensorLike,
    *,
    back_prop: bool = False,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """`retrace_core` on one sequence of `T` states, of which the last only gives a bootstrap.

    `q`, the target network's `target_q` and the learning policy's `probs` are `[T, B, A]`. The
    other tensors are `[T, B]`. Returns the `[T - 1, B]` loss and a `RetraceExtra`.
    """
    with checked_arguments("retrace", name) as check:
        taken = _picked(check, "q", q, "actions", actions)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        target_q = check.floats("target_q", target_q, "T B A")
        estimates = _estimates(check, "", lambda_, probs, behaviour_probs, target_q, actions)
        rollout = Rollout(*(steps[:-1] for steps in rollout))
        following = _Estimates(*(steps[1:] for steps in estimates))
        return _retrace_loss(taken[:-1], rollout, following, back_prop, huber_delta)


class _Estimates(NamedTuple):
    """For each state: its expected value, and the value and trace of the action taken there."""

    expected: tf.Tensor
    taken: tf.Tensor
    traces: tf.Tensor


def _estimates(
    check: ArgumentChecker,
    prefix: str,
    lambda_: TensorLike,
    probs: TensorLike,
    behaviour_probs: TensorLike,
    q: TensorLike,
    actions: TensorLike,
) -> _Estimates:
    """`prefix` starts the names under which the builder takes these tensors."""
    lambda_ = check.floats("lambda_", lambda_, "", minimum=0, maximum=1)
    probs = check.floats(f"{prefix}probs", probs, "T B A")
    behaviour_probs = check.floats(f"{prefix}behaviour_probs", behaviour_probs, "T B", above=0)
    q = check.floats(f"{prefix}q", q, "T B A")
    actions = check.integers(f"{prefix}actions", actions, "T B")
    taken, chance = (pick(check, f"{prefix}actions", values, actions) for values in (q, probs))
    traces = lambda_ * clip_or_nan(chance / behaviour_probs, 0, 1)
    return _Estimates(expected_value(check, f"{prefix}probs", q, probs), taken, traces)


def _retrace_loss(
    taken: tf.Tensor,
    rollout: Rollout,
    following: _Estimates,
    back_prop: bool,
    huber_delta: TensorLike,
) -> LossOutput:
    target = rollout.traced_returns(following.expected, following.taken, following.traces)
    target = target if back_prop else tf.stop_gradient(target)
    extra = RetraceExtra(target, target - taken, following.traces)
    return LossOutput(huber(extra.td_error, huber_delta), extra)


def _picked(
    check: ArgumentChecker, q_name: str, q: TensorLike, actions_name: str, actions: TensorLike
) -> tf.Tensor:
    q = check.floats(q_name, q, "T B A")
    return pick(check, actions_name, q, check.integers(actions_name, actions, "T B"))
