"""One-step losses for action values."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, checked_arguments
from rltk.graph.indexing import max_or_nan, pick
from rltk.graph.types import TensorLike
from rltk.losses.regression import huber


class TDExtra(NamedTuple):
    """The `target`, which carries no gradient, and `td_error = target - prediction`."""

    target: tf.Tensor
    td_error: tf.Tensor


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
        return _one_step_loss(check, taken, reward, discount, next_value, huber_delta)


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
        best_action = tf.argmax(selector, -1, output_type=tf.int32)
        next_value = pick(check, "next_q_selector", next_q, best_action)
        # An argmax passes over NaN.
        best = max_or_nan(selector)
        next_value = tf.where_v2(tf.is_nan(best), best, next_value)
        loss, extra = _one_step_loss(check, taken, reward, discount, next_value, huber_delta)
        return LossOutput(loss, DoubleQExtra(extra.target, extra.td_error, best_action))


def _taken_value(check: ArgumentChecker, q: TensorLike, action: TensorLike) -> tf.Tensor:
    return pick(check, "action", check.floats("q", q, "B A"), check.integers("action", action, "B"))


def _one_step_loss(
    check: ArgumentChecker,
    prediction: tf.Tensor,
    reward: TensorLike,
    discount: TensorLike,
    next_value: tf.Tensor,
    huber_delta: TensorLike,
) -> LossOutput:
    reward = check.floats("reward", reward, "B")
    discount = check.floats("discount", discount, "B")
    # A terminal state may allow no action, and 0 * -inf is NaN.
    future = tf.where_v2(tf.equal(discount, 0), tf.zeros([], discount.dtype), discount * next_value)
    target = tf.stop_gradient(reward + future)
    td_error = target - prediction
    return LossOutput(huber(td_error, huber_delta), TDExtra(target, td_error))
