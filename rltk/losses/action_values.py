"""One-step losses for action values."""

import math
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, checked_arguments
from rltk.graph.indexing import max_or_nan, pick, pick_where_used
from rltk.graph.types import TensorLike
from rltk.losses.temporal import continues, expected_value, one_step_loss, pick_best


class DoubleQExtra(NamedTuple):
    """As `TDExtra`, with the int32 `best_action` that the selector chose."""

    target: tf.Tensor
    td_error: tf.Tensor
    best_action: tf.Tensor


def q_learning(
    q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Q-learning (Watkins, 1989): the target is `reward + discount * max(next_q)`.

    Args:
        q: `[B, A]` values of the state acted in; the only argument that gets a gradient.
        action: Integer `[B]`.
        reward: `[B]`.
        discount: `[B]`; gamma times (1 - terminated).
        next_q: `[B, A]` values of the next state; -inf rules an action out.
        huber_delta: Where the loss turns linear; `None` gives half the squared error.
        name: Name scope.

    Returns:
        The `[B]` loss and a `TDExtra`.
    """
    with checked_arguments("q_learning", name) as check:
        taken = _taken_value(check, q, action)
        next_value = max_or_nan(check.floats("next_q", next_q, "B A"))
        return one_step_loss(check, taken, reward, discount, next_value, huber_delta)


def double_q_learning(
    q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    next_q_selector: TensorLike,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Double Q-learning (van Hasselt, 2010): one estimate picks the next action, another scores it.

    Takes the arguments of `q_learning`, and `next_q_selector`, `[B, A]`, whose largest entry
    chooses from `next_q`. Returns the `[B]` loss and a `DoubleQExtra`.
    """
    with checked_arguments("double_q_learning", name) as check:
        taken = _taken_value(check, q, action)
        next_q = check.floats("next_q", next_q, "B A")
        selector = check.floats("next_q_selector", next_q_selector, "B A")
        selector = tf.where_v2(tf.equal(next_q, -math.inf), next_q, selector)
        next_value, best_action = pick_best(check, next_q, selector)
        loss, extra = one_step_loss(check, taken, reward, discount, next_value, huber_delta)
        return LossOutput(loss, DoubleQExtra(extra.target, extra.td_error, best_action))


def persistent_q_learning(
    q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    action_gap_scale: TensorLike = 0.5,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Persistent Q-learning (Bellemare et al., 2016), which widens the gap between actions.

    Takes the arguments of `q_learning`. The next value mixes the best of `next_q` with that of
    repeating `action`, which has the share `action_gap_scale` unless `next_q` rules it out.
    Returns the `[B]` loss and a `TDExtra`.
    """
    with checked_arguments("persistent_q_learning", name) as check:
        taken = _taken_value(check, q, action)
        next_q = check.floats("next_q", next_q, "B A")
        share = check.floats("action_gap_scale", action_gap_scale, "", minimum=0, maximum=1)
        best, repeated = max_or_nan(next_q), _taken_value(check, next_q, action)
        repeated = tf.where_v2(tf.is_inf(repeated), best, repeated)
        next_value = (1 - share) * best + share * repeated
        return one_step_loss(check, taken, reward, discount, next_value, huber_delta)


def sarsa(
    q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    next_action: TensorLike,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """SARSA (Rummery and Niranjan, 1994): the next value is that of the action taken next.

    Takes the arguments of `q_learning`, and the integer `[B]` `next_action`. Returns the `[B]` loss
    and a `TDExtra`.
    """
    with checked_arguments("sarsa", name) as check:
        taken = _taken_value(check, q, action)
        next_q = check.floats("next_q", next_q, "B A")
        next_action = check.integers("next_action", next_action, "B")
        used = continues(check, discount)
        next_value = pick_where_used(check, "next_action", next_q, next_action, used)
        return one_step_loss(check, taken, reward, discount, next_value, huber_delta)


def expected_sarsa(
    q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    next_probs: TensorLike,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Expected SARSA (van Seijen et al., 2009): the next value is an average over the policy.

    Takes the arguments of `q_learning`, and the policy's `[B, A]` `next_probs`. A row that is not a
    distribution is an error, or NaN under XLA. Returns the `[B]` loss and a `TDExtra`.
    """
    with checked_arguments("expected_sarsa", name, widen=True) as check:
        taken = _taken_value(check, q, action)
        next_q = check.floats("next_q", next_q, "B A")
        next_probs = check.floats("next_probs", next_probs, "B A")
        used = continues(check, discount)
        next_value = expected_value(check, "next_probs", next_q, next_probs, used)
        return one_step_loss(check, taken, reward, discount, next_value, huber_delta)


def qv_learning(
    q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_value: TensorLike,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """QV-learning (Wiering, 2005): action values learn from a separate state value.

    Takes the arguments of `q_learning`, with the `[B]` `next_value` in place of `next_q`. Returns
    the `[B]` loss and a `TDExtra`.
    """
    with checked_arguments("qv_learning", name) as check:
        taken = _taken_value(check, q, action)
        next_value = check.floats("next_value", next_value, "B")
        return one_step_loss(check, taken, reward, discount, next_value, huber_delta)


def _taken_value(check: ArgumentChecker, q: TensorLike, action: TensorLike) -> tf.Tensor:
    return pick(check, "action", check.floats("q", q, "B A"), check.integers("action", action, "B"))
