"""Losses for learning from logged data, where no action can be tried out."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import LossOutput, checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.indexing import pick
from rltk.graph.types import Nest, TensorLike
from rltk.losses.policies import CheckedPolicy, PolicyLike
from rltk.losses.temporal import TDExtra

_LEAST_VALUE = 1e-8


class CloningExtra(NamedTuple):
    """The `[B]` `log_prob` of the logged actions, and each row's `weight`, with no gradient."""

    log_prob: tf.Tensor
    weight: tf.Tensor


class TD3BCExtra(NamedTuple):
    """The `[B]` `action_error`, and the scalar `q_weight`, with no gradient."""

    action_error: tf.Tensor
    q_weight: tf.Tensor


class ConservativeExtra(NamedTuple):
    """Each `[B]`: the `soft_maximum` over the actions, and the `taken` action's value."""

    soft_maximum: tf.Tensor
    taken: tf.Tensor


def behavior_cloning(policy: PolicyLike, actions: Nest, *, name: str | None = None) -> LossOutput:
    """The negative log-likelihood of logged actions (Pomerleau, 1988).

    Args:
        policy: A distribution over `B` actions, logits `[B, A]`, or a nest of these.
        actions: `[B, ...]`, nested as `policy` is.
        name: Name scope.

    Returns:
        The `[B]` loss and a `CloningExtra`.
    """
    with checked_arguments("behavior_cloning", name, widen=True) as check:
        log_prob = CheckedPolicy(check, "policy", policy, "B").log_prob(actions)
        return check.narrow(LossOutput(-log_prob, CloningExtra(log_prob, tf.ones_like(log_prob))))


def action_regression(
    predicted: TensorLike, action: TensorLike, *, name: str | None = None
) -> LossOutput:
    """Behaviour cloning for a deterministic policy: the mean squared error over the dimensions.

    Both arguments are `[B, A]`, and only `predicted` gets a gradient. Returns the `[B]` loss, and a
    `TDExtra` with the `[B, A]` target and error.
    """
    with checked_arguments("action_regression", name, widen=True) as check:
        predicted = check.floats("predicted", predicted, "B A")
        target = tf.stop_gradient(check.floats("action", action, "B A"))
        error = target - predicted
        return check.narrow(LossOutput(tf.reduce_mean(tf.square(error), 1), TDExtra(target, error)))


def td3_bc(
    q: TensorLike,
    predicted: TensorLike,
    action: TensorLike,
    alpha: TensorLike = 2.5,
    *,
    name: str | None = None,
) -> LossOutput:
    """The actor's loss in TD3+BC (Fujimoto and Gu, 2021): `action_regression - q_weight * q`.

    `q_weight` is `alpha` over the batch's mean of `abs(q)`, which cancels the rewards' scale.

    Args:
        q: `[B]`, the critic's values of `predicted`. The gradient passes through it, so train only
            the actor's variables on this loss.
        predicted: `[B, A]`, the actor's actions.
        action: `[B, A]`, the logged ones.
        alpha: 0 leaves behaviour cloning.
        name: Name scope.

    Returns:
        The `[B]` loss and a `TD3BCExtra`.
    """
    with checked_arguments("td3_bc", name, widen=True) as check:
        q, alpha = check.floats("q", q, "B"), check.floats("alpha", alpha, "", minimum=0)
        predicted = check.floats("predicted", predicted, "B A")
        error = action_regression(predicted, check.floats("action", action, "B A")).loss
        mean_size = tf.reduce_sum(tf.abs(q)) / tf.cast(tf.maximum(tf.size(q), 1), q.dtype)
        weight = tf.stop_gradient(alpha / (mean_size + _LEAST_VALUE))
        return check.narrow(LossOutput(error - weight * q, TD3BCExtra(error, weight)))


def expectile_regression(
    value: TensorLike, target: TensorLike, expectile: TensorLike = 0.7, *, name: str | None = None
) -> LossOutput:
    """The value loss of IQL (Kostrikov, Nair and Levine, 2022), which leans to high targets.

    The squared error is weighted by `expectile` where `target` is above `value`, and otherwise by
    `1 - expectile`. Both are `[B]`, and only `value` gets a gradient. Returns the `[B]` loss and a
    `TDExtra`.
    """
    with checked_arguments("expectile_regression", name, widen=True) as check:
        value = check.floats("value", value, "B")
        target = tf.stop_gradient(check.floats("target", target, "B"))
        expectile = check.floats("expectile", expectile, "", minimum=0, maximum=1)
        error = target - value
        loss = tf.where_v2(error < 0, 1 - expectile, expectile) * tf.square(error)
        return check.narrow(LossOutput(loss, TDExtra(target, error)))


def advantage_weighted_regression(
    log_prob: TensorLike,
    advantage: TensorLike,
    inverse_temperature: TensorLike = 3.0,
    max_weight: TensorLike = 100.0,
    *,
    name: str | None = None,
) -> LossOutput:
    """Behaviour cloning that favours good actions (Peng et al., 2019), as IQL's actor uses it.

    Each row's weight is `exp(inverse_temperature * advantage)`, and at most `max_weight`.
    `log_prob` and `advantage` are `[B]`, and only `log_prob` gets a gradient. Returns the `[B]`
    loss and a `CloningExtra`.
    """
    with checked_arguments("advantage_weighted_regression", name, widen=True) as check:
        log_prob = check.floats("log_prob", log_prob, "B")
        advantage = check.floats("advantage", advantage, "B")
        scale = check.floats("inverse_temperature", inverse_temperature, "", minimum=0)
        limit = check.floats("max_weight", max_weight, "", above=0)
        weight = tf.stop_gradient(clip_or_nan(tf.exp(scale * advantage), 0, limit))
        return check.narrow(LossOutput(-weight * log_prob, CloningExtra(log_prob, weight)))


def conservative_penalty(
    q: TensorLike, action: TensorLike, *, name: str | None = None
) -> LossOutput:
    """What CQL (Kumar et al., 2020) adds to a TD loss: `logsumexp(q)` less the action's value.

    It lowers the values of actions that the data lack. `q` is `[B, A]`, where -inf rules an action
    out, and `action` an integer `[B]`. Returns the `[B]` loss and a `ConservativeExtra`.
    """
    with checked_arguments("conservative_penalty", name, widen=True) as check:
        q = check.floats("q", q, "B A")
        taken = pick(check, "action", q, check.integers("action", action, "B"))
        soft_maximum = tf.reduce_logsumexp(q, 1)
        return check.narrow(
            LossOutput(soft_maximum - taken, ConservativeExtra(soft_maximum, taken))
        )
