"""Losses that improve a policy."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Nest, TensorLike
from rltk.losses.policies import CheckedPolicy, PolicyLike


class PolicyGradientExtra(NamedTuple):
    """The `log_prob` of each action, and the `advantage` that weights it, with no gradient."""

    log_prob: tf.Tensor
    advantage: tf.Tensor


class EntropyExtra(NamedTuple):
    """The `entropy` in nats."""

    entropy: tf.Tensor


class PPOExtra(NamedTuple):
    """Diagnostics for each example, with no gradient.

    Attributes:
        ratio: The action's probability now, over that when it was taken.
        approx_kl: `old_log_prob - log_prob`, whose mean estimates KL(old || new).
        clipped: 1.0 where the ratio is outside the clip range, and 0.0 elsewhere.
    """

    ratio: tf.Tensor
    approx_kl: tf.Tensor
    clipped: tf.Tensor


class DPGExtra(NamedTuple):
    """The critic's value `q`, and its gradient `dqda` for the action, after any clipping."""

    q: tf.Tensor
    dqda: tf.Tensor


def reinforce(
    log_prob: TensorLike, advantage: TensorLike, *, name: str | None = None
) -> LossOutput:
    """REINFORCE (Williams, 1992): `-advantage * log_prob`, with a gradient for `log_prob` only.

    The arguments have one shape, of any rank. Returns a loss of that shape and a
    `PolicyGradientExtra`.
    """
    with checked_arguments("reinforce", name) as check:
        log_prob = check.floats("log_prob", log_prob, "...")
        advantage = tf.stop_gradient(check.floats("advantage", advantage, "..."))
        return LossOutput(-advantage * log_prob, PolicyGradientExtra(log_prob, advantage))


def policy_gradient(
    policy: PolicyLike, actions: Nest, advantages: TensorLike, *, name: str | None = None
) -> LossOutput:
    """`reinforce` on the log-probability that `policy` gives to `actions`.

    Args:
        policy: Logits `[..., A]`, a distribution of `rltk.sampling` or TFP with batch shape
            `[...]`, or a nest of these for an action with independent parts.
        actions: A nest like `policy`. They are held constant, even if drawn from it.
        advantages: `[...]`; held constant.
        name: Name scope.

    Returns:
        The `[...]` loss and a `PolicyGradientExtra`.
    """
    with checked_arguments("policy_gradient", name) as check:
        log_prob = CheckedPolicy(check, "policy", policy, "...").log_prob(actions)
        return reinforce(log_prob, check.floats("advantages", advantages, "..."))


def policy_entropy(
    policy: PolicyLike, normalize: bool = False, *, name: str | None = None
) -> LossOutput:
    """Minus the entropy of `policy`, which is as in `policy_gradient`.

    `normalize` divides a categorical policy's loss by the log of its number of actions. Returns the
    `[...]` loss and an `EntropyExtra`.
    """
    with checked_arguments("policy_entropy", name) as check:
        bonus, entropy = CheckedPolicy(check, "policy", policy, "...").entropy_bonus(normalize)
        return LossOutput(-bonus, EntropyExtra(entropy))


def ppo(
    log_prob: TensorLike,
    old_log_prob: TensorLike,
    advantage: TensorLike,
    *,
    clip: TensorLike = 0.2,
    name: str | None = None,
) -> LossOutput:
    """PPO's clipped surrogate (Schulman et al., 2017).

    The loss is `-min(ratio * advantage, clip(ratio, 1 - clip, 1 + clip) * advantage)`.

    Args:
        log_prob: `[...]` of the actions taken, now; the only argument that gets a gradient.
        old_log_prob: `[...]` of the same actions when they were taken.
        advantage: `[...]`.
        clip: A scalar, at least 0. `None` gives `-ratio * advantage`, the surrogate of TRPO.
        name: Name scope.

    Returns:
        The `[...]` loss and a `PPOExtra`.
    """
    with checked_arguments("ppo", name) as check:
        log_ratio = check.floats("log_prob", log_prob, "...")
        log_ratio -= tf.stop_gradient(check.floats("old_log_prob", old_log_prob, "..."))
        advantage = tf.stop_gradient(check.floats("advantage", advantage, "..."))
        ratio = bounded = tf.stop_gradient(tf.exp(log_ratio))
        if clip is not None:
            clip = tf.stop_gradient(check.floats("clip", clip, "", minimum=0))
            bounded = clip_or_nan(ratio, 1 - clip, 1 + clip)
        held = bounded * advantage < ratio * advantage
        # A held ratio is kept out of the exponential, where it could overflow into a NaN gradient.
        free = tf.exp(tf.where_v2(held, tf.zeros_like(log_ratio), log_ratio))
        clipped = tf.cast(tf.not_equal(bounded, ratio), ratio.dtype)
        extra = PPOExtra(ratio, tf.stop_gradient(-log_ratio), clipped)
        return LossOutput(-advantage * tf.where_v2(held, bounded, free), extra)


def dpg(
    q: tf.Tensor | Callable[[tf.Tensor], tf.Tensor],
    action: TensorLike,
    dqda_clipping: TensorLike = None,
    clip_norm: bool = False,
    *,
    name: str | None = None,
) -> LossOutput:
    """The deterministic policy gradient (Silver et al., 2014), which leaves the critic alone.

    Args:
        q: The critic's `[...]` value, built from `action`; or a function that builds it from an
            action, which also works in eager mode.
        action: `[..., A]`; the actor's output.
        dqda_clipping: A limit on each element of the critic's gradient; `None` sets none.
        clip_norm: Whether the limit is on each example's norm instead.
        name: Name scope.

    Returns:
        The `[...]` loss and a `DPGExtra`. The loss's gradient for `action` is `-dqda`; its value,
        half the squared norm of `dqda`, says nothing of how good the policy is.
    """
    with checked_arguments("dpg", name) as check:
        source, action = action, check.floats("action", action, "... A")
        q, dqda = _value_and_slope(check, q, action if callable(q) else source)
        if dqda_clipping is not None:
            limit = check.floats("dqda_clipping", dqda_clipping, "", above=0)
            if clip_norm:
                dqda = tf.clip_by_norm(dqda, limit, axes=[-1])
            else:
                dqda = clip_or_nan(dqda, -limit, limit)
        dqda = tf.stop_gradient(dqda)
        # The bracket is exactly 0, so a small `dqda` is not rounded off by a large action.
        error = dqda - (action - tf.stop_gradient(action))
        return LossOutput(0.5 * tf.reduce_sum(tf.square(error), -1), DPGExtra(q, dqda))


def _value_and_slope(
    check: ArgumentChecker, q: tf.Tensor | Callable[[tf.Tensor], tf.Tensor], action: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    if callable(q):
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(action)
            value = check.floats("q", q(action), "...")
        slope = tape.gradient(value, action)
    elif tf.executing_eagerly():
        raise check.error("q", "a function of the action in eager mode", type(q).__name__)
    else:
        value = check.floats("q", q, "...")
        [slope] = tf.gradients(value, action)
    if slope is None:
        raise check.error("q", "built from `action`", "no gradient")
    return value, tf.convert_to_tensor(slope)
