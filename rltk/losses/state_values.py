"""Losses for state values."""

from rltk.graph import LossOutput, checked_arguments
from rltk.graph.indexing import max_or_nan
from rltk.graph.types import TensorLike
from rltk.losses.temporal import one_step_loss, td_loss
from rltk.returns.rollout import advance, checked_lambda, checked_rollout


def td_learning(
    value: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_value: TensorLike,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """TD(0) (Sutton, 1988): the target is `reward + discount * next_value`.

    For a one-step actor-critic, give the `td_error` to `reinforce` as the advantage.

    Args:
        value: `[B]` value of the state acted in; the only argument that gets a gradient.
        reward: `[B]`.
        discount: `[B]`; gamma times (1 - terminated).
        next_value: `[B]` value of the next state, before any reset.
        huber_delta: Where the loss turns linear; `None` gives half the squared error.
        name: Name scope.

    Returns:
        The `[B]` loss and a `TDExtra`.
    """
    with checked_arguments("td_learning", name) as check:
        value = check.floats("value", value, "B")
        next_value = check.floats("next_value", next_value, "B")
        return one_step_loss(check, value, reward, discount, next_value, huber_delta)


def qv_max(
    value: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    *,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """QV-max (Wiering and van Hasselt, 2009): a state value learns from the best next action value.

    Takes the arguments of `td_learning`, with the `[B, A]` `next_q` in place of `next_value`.
    Returns the `[B]` loss and a `TDExtra`.
    """
    with checked_arguments("qv_max", name) as check:
        value = check.floats("value", value, "B")
        next_value = max_or_nan(check.floats("next_q", next_q, "B A"))
        return one_step_loss(check, value, reward, discount, next_value, huber_delta)


def td_lambda(
    values: TensorLike,
    rewards: TensorLike,
    discounts: TensorLike,
    bootstrap_value: TensorLike,
    lambda_: TensorLike = 1.0,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """TD(lambda) (Sutton, 1988): the targets are lambda-returns.

    Args:
        values: `[T, B]` values of the states acted in; the only argument that gets a gradient.
        rewards: `[T, B]`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        bootstrap_value: `[B]` value of the state after the last step.
        lambda_: In [0, 1]; a scalar or `[T, B]`.
        truncated: As in `rltk.returns.discounted_returns`.
        final_values: As in `rltk.returns.discounted_returns`.
        huber_delta: Where the loss turns linear; `None` gives half the squared error.
        name: Name scope.

    Returns:
        The `[T, B]` loss and a `TDExtra`.
    """
    with checked_arguments("td_lambda", name, widen=True) as check:
        values = check.floats("values", values, "T B")
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        next_values = advance(values, check.floats("bootstrap_value", bootstrap_value, "B"))
        returns = rollout.lambda_returns(next_values, checked_lambda(check, lambda_, "T B"))
        return check.narrow(td_loss(values, returns, huber_delta))
