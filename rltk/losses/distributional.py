"""Losses for distributions of returns: on fixed atoms, and as quantiles."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, best_effort_shape, checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.indexing import pick
from rltk.graph.types import TensorLike
from rltk.losses.regression import huber
from rltk.losses.temporal import continues, one_step_target, pick_best
from rltk.sampling import Categorical
from rltk.sampling.guards import nan_unless


class DistributionExtra(NamedTuple):
    """The `target`, with no gradient: a probability for each atom, or samples for quantiles."""

    target: tf.Tensor


def categorical_td_learning(
    atoms: TensorLike,
    logits: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_atoms: TensorLike,
    next_logits: TensorLike,
    *,
    name: str | None = None,
) -> LossOutput:
    """Distributional TD(0) (Bellemare, Dabney and Munos, 2017).

    The next distribution is moved to `reward + discount * next_atoms`, and each part of it is
    shared between the two nearest `atoms`. The loss is the cross-entropy from that target.

    Args:
        atoms: `[N]` increasing returns, which need not be evenly spaced.
        logits: `[B, N]` for the state acted in; the only argument that gets a gradient.
        reward: `[B]`.
        discount: `[B]`; gamma times (1 - terminated).
        next_atoms: `[M]`.
        next_logits: `[B, M]` for the next state.
        name: Name scope.

    Returns:
        The `[B]` loss, and a `DistributionExtra` with the `[B, N]` target.
    """
    with checked_arguments("categorical_td_learning", name, widen=True) as check:
        logits = check.floats("logits", logits, "B N")
        next_probs = tf.nn.softmax(check.floats("next_logits", next_logits, "B M"))
        next_atoms = check.floats("next_atoms", next_atoms, "M")
        return _categorical_loss(check, atoms, logits, reward, discount, next_atoms, next_probs)


def categorical_q_learning(
    atoms: TensorLike,
    logits: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_atoms: TensorLike,
    next_logits: TensorLike,
    *,
    name: str | None = None,
) -> LossOutput:
    """C51: `categorical_td_learning` from the action taken to the next one with the best mean.

    `logits` is `[B, A, N]`, `action` an integer `[B]`, and `next_logits` `[B, A, M]`. Returns the
    `[B]` loss, and a `DistributionExtra` with the `[B, N]` target.
    """
    with checked_arguments("categorical_q_learning", name, widen=True) as check:
        taken = _taken_distribution(check, "logits", logits, action)
        next_probs = tf.nn.softmax(check.floats("next_logits", next_logits, "B A M"))
        next_atoms = check.floats("next_atoms", next_atoms, "M")
        best = _best_distribution(check, next_probs, tf.reduce_sum(next_probs * next_atoms, -1))
        return _categorical_loss(check, atoms, taken, reward, discount, next_atoms, best)


def categorical_double_q_learning(
    atoms: TensorLike,
    logits: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_atoms: TensorLike,
    next_logits: TensorLike,
    next_q_selector: TensorLike,
    *,
    name: str | None = None,
) -> LossOutput:
    """`categorical_q_learning` in which `next_q_selector`, `[B, A]`, picks the next action.

    A selector of -inf rules an action out.
    """
    with checked_arguments("categorical_double_q_learning", name, widen=True) as check:
        taken = _taken_distribution(check, "logits", logits, action)
        next_probs = tf.nn.softmax(check.floats("next_logits", next_logits, "B A M"))
        next_atoms = check.floats("next_atoms", next_atoms, "M")
        best = _best_distribution(check, next_probs, next_q_selector)
        return _categorical_loss(check, atoms, taken, reward, discount, next_atoms, best)


def quantile_regression(
    quantiles: TensorLike,
    samples: TensorLike,
    *,
    levels: TensorLike = None,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Quantile regression (Koenker and Bassett, 1978): summed over levels, averaged over samples.

    Args:
        quantiles: `[B, N]` estimates; the only argument that gets a gradient.
        samples: `[B, M]` draws from the distribution to match.
        levels: `[B, N]` in [0, 1]; by default the midpoints `(i + 0.5) / N`.
        huber_delta: Smooths the absolute error into `huber(error, huber_delta) / huber_delta`.
            `None` does not, and so is least at the exact quantiles.
        name: Name scope.

    Returns:
        The `[B]` loss, and a `DistributionExtra` with the `samples`.
    """
    with checked_arguments("quantile_regression", name, widen=True) as check:
        quantiles = check.floats("quantiles", quantiles, "B N")
        samples = check.floats("samples", samples, "B M")
        return _quantile_loss(check, quantiles, samples, levels, huber_delta)


def quantile_q_learning(
    quantiles: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_quantiles: TensorLike,
    *,
    next_q_selector: TensorLike = None,
    levels: TensorLike = None,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Q-learning by `quantile_regression` (Dabney et al., 2018), whose QR-DQN has `huber_delta=1`.

    Args:
        quantiles: `[B, A, N]` for the state acted in; the only argument that gets a gradient.
        action: Integer `[B]`.
        reward: `[B]`.
        discount: `[B]`; gamma times (1 - terminated).
        next_quantiles: `[B, A, M]` for the next state.
        next_q_selector: `[B, A]` whose largest entry picks the next action; by default the means
            of `next_quantiles`.
        levels: As in `quantile_regression`.
        huber_delta: As in `quantile_regression`.
        name: Name scope.

    Returns:
        The `[B]` loss, and a `DistributionExtra` with the `[B, M]` target samples.
    """
    with checked_arguments("quantile_q_learning", name, widen=True) as check:
        taken = _taken_distribution(check, "quantiles", quantiles, action)
        next_quantiles = check.floats("next_quantiles", next_quantiles, "B A M")
        if next_q_selector is None:
            next_q_selector = tf.reduce_mean(next_quantiles, -1)
        best = _best_distribution(check, next_quantiles, next_q_selector)
        samples = one_step_target(check, reward, discount, best)
        return _quantile_loss(check, taken, samples, levels, huber_delta)


def truncated_quantile_td_learning(
    quantiles: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_quantiles: TensorLike,
    dropped: TensorLike = 2,
    *,
    huber_delta: TensorLike = 1.0,
    name: str | None = None,
) -> LossOutput:
    """The critics' loss in TQC (Kuznetsov et al., 2020), which curbs overestimation.

    All the critics' next quantiles are pooled, and the highest are dropped. Every critic then
    learns the rest by `quantile_regression`, averaged over the critics and their quantiles.

    Args:
        quantiles: `[B, C, N]` from `C` critics; the only argument that gets a gradient.
        reward: `[B]`.
        discount: `[B]`; gamma times (1 - terminated).
        next_quantiles: `[B, C, N]` from the target critics, with any entropy bonus added.
        dropped: How many to drop for each critic; less than `N`.
        huber_delta: As in `quantile_regression`.
        name: Name scope.

    Returns:
        The `[B]` loss, and a `DistributionExtra` with the `[B, C * (N - dropped)]` target samples.
    """
    with checked_arguments("truncated_quantile_td_learning", name, widen=True) as check:
        quantiles = check.floats("quantiles", quantiles, "B C N")
        next_quantiles = check.floats("next_quantiles", next_quantiles, "B C N")
        rows, critics, count = best_effort_shape(quantiles, 3)
        most = {"maximum": count - 1} if isinstance(count, int) else {}
        dropped = tf.cast(check.integers("dropped", dropped, "", minimum=0, **most), tf.int32)
        pooled = tf.reshape(next_quantiles, [rows, critics * count])
        lowest = -tf.nn.top_k(-pooled, critics * (count - dropped)).values
        # A NaN could otherwise be among those dropped.
        lowest = nan_unless(~tf.reduce_any(tf.is_nan(pooled), 1, keepdims=True), lowest)
        samples = tf.stop_gradient(one_step_target(check, reward, discount, lowest))
        levels = tf.tile(_midpoints(check, count), [critics])
        terms = _quantile_terms(
            check, tf.reshape(quantiles, tf.shape(pooled)), samples, levels, huber_delta
        )
        return check.narrow(LossOutput(tf.reduce_mean(terms, 1), DistributionExtra(samples)))


def _taken_distribution(
    check: ArgumentChecker, argument: str, distributions: TensorLike, action: TensorLike
) -> tf.Tensor:
    actions_last = tf.matrix_transpose(check.floats(argument, distributions, "B A N"))
    return pick(check, "action", actions_last, check.integers("action", action, "B")[:, None])


def _best_distribution(
    check: ArgumentChecker, distributions: tf.Tensor, selector: TensorLike
) -> tf.Tensor:
    selector = check.floats("next_q_selector", selector, "B A")
    return pick_best(check, tf.matrix_transpose(distributions), selector[:, None])[0]


def _categorical_loss(
    check: ArgumentChecker,
    atoms: TensorLike,
    logits: tf.Tensor,
    reward: TensorLike,
    discount: TensorLike,
    next_atoms: tf.Tensor,
    next_probs: tf.Tensor,
) -> LossOutput:
    returns = one_step_target(check, reward, discount, next_atoms[None])
    shares = _shares(check, returns, check.floats("atoms", atoms, "N"))
    # After a terminal step every atom moves to the reward, so any distribution serves for padding.
    is_padding = tf.is_nan(next_probs) & ~continues(check, discount)[:, None]
    next_probs = tf.where_v2(is_padding, 1 / tf.cast(tf.size(next_atoms), check.dtype), next_probs)
    target = tf.stop_gradient(tf.reduce_sum(next_probs[..., None] * shares, 1))
    loss = -tf.reduce_sum(tf.math.multiply_no_nan(Categorical(logits).log_probs, target), -1)
    return check.narrow(LossOutput(loss, DistributionExtra(target)))


def _shares(check: ArgumentChecker, returns: tf.Tensor, atoms: tf.Tensor) -> tf.Tensor:
    """How each of the `[B, M]` `returns` is shared among the `[N]` `atoms`: `[B, M, N]`."""
    gaps = atoms[1:] - atoms[:-1]
    gaps = check.require("atoms", nan_unless(gaps > 0, gaps), gaps > 0, "increasing")
    returns = returns[..., None]
    # An atom's share is what lies beyond the atom before it, less what lies beyond itself.
    beyond = clip_or_nan((returns - atoms[:-1]) / gaps, 0, 1)
    everything, nothing = tf.ones_like(returns), tf.zeros_like(returns)
    return tf.concat([everything, beyond], -1) - tf.concat([beyond, nothing], -1)


def _quantile_loss(
    check: ArgumentChecker,
    quantiles: tf.Tensor,
    samples: tf.Tensor,
    levels: TensorLike,
    huber_delta: TensorLike,
) -> LossOutput:
    if levels is None:
        levels = _midpoints(check, tf.shape(quantiles)[1])
    else:
        levels = tf.stop_gradient(check.floats("levels", levels, "B N", minimum=0, maximum=1))
    samples = tf.stop_gradient(samples)
    loss = tf.reduce_sum(_quantile_terms(check, quantiles, samples, levels, huber_delta), 1)
    return check.narrow(LossOutput(loss, DistributionExtra(samples)))


def _midpoints(check: ArgumentChecker, count: TensorLike) -> tf.Tensor:
    return tf.cast(2 * tf.range(count) + 1, check.dtype) / tf.cast(2 * count, check.dtype)


def _quantile_terms(
    check: ArgumentChecker,
    quantiles: tf.Tensor,
    samples: tf.Tensor,
    levels: tf.Tensor,
    huber_delta: TensorLike,
) -> tf.Tensor:
    """Each of the `[B, N]` `quantiles`' mean loss over the `[B, M]` `samples`."""
    errors = samples[:, None, :] - quantiles[:, :, None]
    if huber_delta is None:
        sizes = tf.abs(errors)
    else:
        huber_delta = check.floats("huber_delta", huber_delta, "", above=0)
        sizes = huber(errors, huber_delta) / huber_delta
    weights = tf.where_v2(errors < 0, 1 - levels[..., None], levels[..., None])
    return tf.reduce_mean(weights * sizes, 2)
