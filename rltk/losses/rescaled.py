"""Q-learning on sequences, with values on a compressed scale."""

from rltk import returns
from rltk.graph import LossOutput, checked_arguments
from rltk.graph.indexing import pick
from rltk.graph.types import TensorLike
from rltk.losses.temporal import pick_best, td_loss


def rescaled_n_step_q_learning(
    q: TensorLike,
    actions: TensorLike,
    rewards: TensorLike,
    discounts: TensorLike,
    next_q: TensorLike,
    next_q_selector: TensorLike,
    n: TensorLike,
    *,
    truncated: TensorLike = None,
    epsilon: TensorLike = 1e-3,
    name: str | None = None,
) -> LossOutput:
    """The loss of R2D2 (Kapturowski et al., 2019): n-step double Q-learning on rescaled values.

    The target is `rescale_values` of the n-step return, which bootstraps from `unscale_values` of
    `next_q`. Fewer than `n` rewards are used near the end of an episode or of the sequence.

    Args:
        q: `[T, B, A]` rescaled values of the states acted in; the only argument with a gradient.
        actions: Integer `[T, B]`.
        rewards: `[T, B]`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        next_q: `[T, B, A]` rescaled values of the state that each step reached, before any reset.
        next_q_selector: `[T, B, A]`, whose largest entry chooses from `next_q`.
        n: At least 1.
        truncated: Bool `[T, B]`; whether a time limit ended the episode with this step.
        epsilon: As in `rltk.returns.rescale_values`.
        name: Name scope.

    Returns:
        The `[T, B]` half squared error, and a `TDExtra` on the rescaled scale.
    """
    with checked_arguments("rescaled_n_step_q_learning", name, widen=True) as check:
        q = check.floats("q", q, "T B A")
        taken = pick(check, "actions", q, check.integers("actions", actions, "T B"))
        rewards = check.floats("rewards", rewards, "T B")
        discounts = check.floats("discounts", discounts, "T B")
        next_q = check.floats("next_q", next_q, "T B A")
        selector = check.floats("next_q_selector", next_q_selector, "T B A")
        next_values = returns.unscale_values(pick_best(check, next_q, selector)[0], epsilon)
        ends = {}
        if truncated is not None:
            truncated = check.bools("truncated", truncated, "T B")
            ends = {"truncated": truncated, "final_values": next_values}
        target = returns.n_step_returns(rewards, discounts, next_values, n, **ends)
        return check.narrow(td_loss(taken, returns.rescale_values(target, epsilon), None))
