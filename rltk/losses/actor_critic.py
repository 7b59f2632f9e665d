"""Whole actor-critic losses on sequences: policy gradient, value error and entropy."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, checked_arguments
from rltk.graph.types import Nest, TensorLike
from rltk.losses.policies import CheckedPolicy, PolicyLike
from rltk.losses.policy_gradients import reinforce
from rltk.losses.temporal import td_loss
from rltk.returns.off_policy import vtrace_returns
from rltk.returns.rollout import advance, checked_lambda, checked_rollout


class ActorCriticExtra(NamedTuple):
    """The parts of an actor-critic loss, each `[T, B]`. The first three add up to it.

    Attributes:
        policy_loss: `-advantages * log_prob`.
        value_loss: `value_cost` times half the squared error of the values.
        entropy_loss: `entropy_cost` times minus the entropy.
        entropy: In nats; `None` if `entropy_cost` is.
        advantages: The weights of the policy gradient, with no gradient.
        returns: The targets of the values, with no gradient.
    """

    policy_loss: tf.Tensor
    value_loss: tf.Tensor
    entropy_loss: tf.Tensor
    entropy: tf.Tensor | None
    advantages: tf.Tensor
    returns: tf.Tensor


def a2c(
    policy: PolicyLike,
    values: TensorLike,
    actions: Nest,
    rewards: TensorLike,
    discounts: TensorLike,
    bootstrap_value: TensorLike,
    lambda_: TensorLike = 1.0,
    entropy_cost: TensorLike = 0.0,
    value_cost: TensorLike = 1.0,
    normalize_entropy: bool = False,
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Advantage actor-critic (Mnih et al., 2016), with generalised advantages.

    Args:
        policy: As in `policy_gradient`, with batch shape `[T, B]`.
        values: `[T, B]` values of the states acted in. Only the value loss gives them a gradient.
        actions: A nest like `policy`.
        rewards: `[T, B]`.
        discounts: `[T, B]`; gamma times (1 - terminated).
        bootstrap_value: `[B]` value of the state after the last step.
        lambda_: In [0, 1]; a scalar or `[T, B]`.
        entropy_cost: The weight of the entropy. `None` suits a policy that cannot give one.
        value_cost: The weight of half the squared error of the values.
        normalize_entropy: As `normalize` in `policy_entropy`.
        truncated: As in `rltk.returns.discounted_returns`.
        final_values: As in `rltk.returns.discounted_returns`.
        name: Name scope.

    Returns:
        The `[T, B]` loss and an `ActorCriticExtra`.
    """
    with checked_arguments("a2c", name, widen=True) as check:
        policy = CheckedPolicy(check, "policy", policy, "T B")
        log_probs = policy.log_prob(actions)
        values = check.floats("values", values, "T B")
        rollout = checked_rollout(check, rewards, discounts, truncated, final_values, "T B")
        next_values = advance(values, check.floats("bootstrap_value", bootstrap_value, "B"))
        returns = rollout.lambda_returns(next_values, checked_lambda(check, lambda_, "T B"))
        actor, critic = reinforce(log_probs, returns - values), td_loss(values, returns, None)
        return _combine(check, policy, actor, critic, entropy_cost, value_cost, normalize_entropy)


def impala(
    behaviour_policy: PolicyLike,
    policy: PolicyLike,
    actions: Nest,
    discounts: TensorLike,
    rewards: TensorLike,
    values: TensorLike,
    bootstrap_value: TensorLike,
    clip_rho_threshold: TensorLike = 1.0,
    clip_pg_rho_threshold: TensorLike = 1.0,
    *,
    entropy_cost: TensorLike = 0.00025,
    value_cost: TensorLike = 0.5,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """IMPALA (Espeholt et al., 2018): `a2c` with V-trace, for steps that another policy took.

    `behaviour_policy` is the one that acted, and gets no gradient. The thresholds are those of
    `rltk.returns.vtrace`, and the other arguments those of `a2c`. The paper sums this loss over
    time and batch, after `rltk.returns.clip_rewards` or `squash_rewards`.

    Returns:
        The `[T, B]` loss, and an `ActorCriticExtra` whose `returns` and `advantages` are V-trace's.
    """
    with checked_arguments("impala", name, widen=True) as check:
        policy = CheckedPolicy(check, "policy", policy, "T B")
        behaviour_policy = CheckedPolicy(check, "behaviour_policy", behaviour_policy, "T B")
        log_probs = policy.log_prob(actions)
        values = check.floats("values", values, "T B")
        returns, advantages = vtrace_returns(
            check,
            log_probs - behaviour_policy.log_prob(actions),
            checked_rollout(check, rewards, discounts, truncated, final_values, "T B"),
            values,
            check.floats("bootstrap_value", bootstrap_value, "B"),
            clip_rho_threshold,
            clip_pg_rho_threshold,
        )
        actor, critic = reinforce(log_probs, advantages), td_loss(values, returns, None)
        return _combine(check, policy, actor, critic, entropy_cost, value_cost)


def _combine(
    check: ArgumentChecker,
    policy: CheckedPolicy,
    actor: LossOutput,
    critic: LossOutput,
    entropy_cost: TensorLike,
    value_cost: TensorLike,
    normalize_entropy: bool = False,
) -> LossOutput:
    value_loss = check.floats("value_cost", value_cost, "") * critic.loss
    entropy_loss, entropy = tf.zeros_like(value_loss), None
    if entropy_cost is not None:
        bonus, entropy = policy.entropy_bonus(normalize_entropy)
        entropy_loss = -check.floats("entropy_cost", entropy_cost, "") * bonus
    extra = ActorCriticExtra(
        actor.loss, value_loss, entropy_loss, entropy, actor.extra.advantage, critic.extra.target
    )
    return check.narrow(LossOutput(actor.loss + value_loss + entropy_loss, extra))
