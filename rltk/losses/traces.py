"""Multi-step losses for action values."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.indexing import max_or_nan, pick, pick_where_used
from rltk.graph.shapes import require_rows
from rltk.graph.types import TensorLike
from rltk.losses.regression import huber
from rltk.losses.temporal import expected_value, td_loss
from rltk.returns.rollout import Rollout, advance, checked_lambda, checked_rollout
from rltk.sampling.guards import nan_unless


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
    with checked_arguments("q_lambda", name, widen=True) as check:
        taken = _taken_values(check, q, actions)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        next_values = max_or_nan(check.floats("next_q", next_q, "T B A"))
        returns = rollout.lambda_returns(next_values, checked_lambda(check, lambda_, "T B"))
        return check.narrow(td_loss(taken, returns, huber_delta))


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
    with checked_arguments("sarsa_lambda", name, widen=True) as check:
        taken = _taken_values(check, q, actions)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        next_q = check.floats("next_q", next_q, "T B A")
        next_actions = check.integers("next_actions", next_actions, "T B")
        used = rollout.continues()
        next_values = pick_where_used(check, "next_actions", next_q, next_actions, used)
        returns = rollout.lambda_returns(next_values, checked_lambda(check, lambda_, "T B"))
        return check.narrow(td_loss(taken, returns, huber_delta))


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
        next_behaviour_probs: `[T, B]` probability, above 0, that the acting policy gave
            `next_actions`. Neither is used at the last step, or where an episode ends.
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
    with checked_arguments("retrace_core", name, widen=True) as check:
        taken = _taken_values(check, q, actions)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        following = _States(
            probs=check.floats("next_probs", next_probs, "T B A"),
            behaviour_probs=check.floats("next_behaviour_probs", next_behaviour_probs, "T B"),
            q=check.floats("next_q", next_q, "T B A"),
            actions=check.integers("next_actions", next_actions, "T B"),
        )
        target, traces = _retrace_targets(check, "next_", lambda_, rollout, following)
        return check.narrow(_retrace_loss(taken, target, traces, back_prop, huber_delta))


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
    other tensors are `[T, B]`. The probabilities of the first step and the action of the last are
    not used, and may be padding. Returns the `[T - 1, B]` loss and a `RetraceExtra`.
    """
    with checked_arguments("retrace", name, widen=True) as check:
        q, actions = check.floats("q", q, "T B A"), check.integers("actions", actions, "T B")
        rewards = require_rows(check, "rewards", check.floats("rewards", rewards, "T B"), least=2)
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        rollout = Rollout(*(steps[:-1] for steps in rollout))
        following = _States(
            q=check.floats("target_q", target_q, "T B A")[1:],
            probs=check.floats("probs", probs, "T B A")[1:],
            behaviour_probs=check.floats("behaviour_probs", behaviour_probs, "T B")[1:],
            actions=actions[1:],
        )
        taken = pick(check, "actions", q[:-1], actions[:-1])
        target, traces = _retrace_targets(check, "", lambda_, rollout, following)
        return check.narrow(_retrace_loss(taken, target, traces, back_prop, huber_delta))


class _States(NamedTuple):
    """For the state after each step: both policies, the action values and the action taken."""

    probs: tf.Tensor
    behaviour_probs: tf.Tensor
    q: tf.Tensor
    actions: tf.Tensor


def _retrace_targets(
    check: ArgumentChecker, prefix: str, lambda_: TensorLike, rollout: Rollout, following: _States
) -> tuple[tf.Tensor, tf.Tensor]:
    """The targets and traces. `prefix` starts the builder's names for `following`'s tensors."""
    lambda_ = check.floats("lambda_", lambda_, "", minimum=0, maximum=1)
    continues = rollout.continues()
    expected = expected_value(check, f"{prefix}probs", following.q, following.probs, continues)
    # The next action matters only where the episode has a later step in this sequence.
    is_traced = continues & advance(tf.ones_like(continues), tf.zeros_like(continues[0]))
    next_q, probability = (
        pick_where_used(check, f"{prefix}actions", values, following.actions, is_traced)
        for values in (following.q, following.probs)
    )
    is_positive = following.behaviour_probs > 0
    usable = is_positive | ~is_traced
    divisor = nan_unless(usable, tf.where_v2(is_positive, following.behaviour_probs, 1))
    divisor = check.require(f"{prefix}behaviour_probs", divisor, usable, "above 0")
    probability = tf.where_v2(is_traced | (is_positive & (probability >= 0)), probability, 0)
    traces = lambda_ * clip_or_nan(probability / divisor, 0, 1)
    return rollout.traced_returns(expected, next_q, traces), traces


def _retrace_loss(
    taken: tf.Tensor, target: tf.Tensor, traces: tf.Tensor, back_prop: bool, huber_delta: TensorLike
) -> LossOutput:
    target = target if back_prop else tf.stop_gradient(target)
    extra = RetraceExtra(target, target - taken, traces)
    return LossOutput(huber(extra.td_error, huber_delta), extra)


def _taken_values(check: ArgumentChecker, q: TensorLike, actions: TensorLike) -> tf.Tensor:
    q = check.floats("q", q, "T B A")
    return pick(check, "actions", q, check.integers("actions", actions, "T B"))
