"""Losses that add a policy's entropy to the values of Discrete actions."""

import tensorflow.compat.v1 as tf

from rltk import returns
from rltk.graph import LossOutput, checked_arguments
from rltk.graph.types import TensorLike
from rltk.losses.action_values import expected_sarsa
from rltk.losses.policy_gradients import EntropyExtra
from rltk.sampling import Categorical


def munchausen_q_learning(
    q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    target_q: TensorLike,
    *,
    temperature: TensorLike = 0.03,
    scale: TensorLike = 0.9,
    clip: TensorLike = 1.0,
    huber_delta: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Munchausen DQN (Vieillard, Pietquin and Geist, 2020).

    With the soft value `V(q) = temperature * logsumexp(q / temperature)`, the target is
    `reward + scale * max(target_q[action] - V(target_q), -clip) + discount * V(next_q)`.

    Takes the arguments of `q_learning`, and those of `rltk.returns.munchausen_rewards`. Only `q`
    gets a gradient. Returns the `[B]` loss and a `TDExtra`.
    """
    with checked_arguments("munchausen_q_learning", name, widen=True) as check:
        q, next_q = check.floats("q", q, "B A"), check.floats("next_q", next_q, "B A")
        target_q = check.floats("target_q", target_q, "B A")
        action = check.integers("action", action, "B")
        reward = check.floats("reward", reward, "B")
        discount = check.floats("discount", discount, "B")
        reward, next_probs = returns.munchausen_rewards(
            target_q,
            action,
            reward,
            discount,
            next_q,
            temperature=temperature,
            scale=scale,
            clip=clip,
        )
        return check.narrow(
            expected_sarsa(q, action, reward, discount, next_q, next_probs, huber_delta=huber_delta)
        )


def discrete_sac_actor(
    logits: TensorLike, q: TensorLike, temperature: TensorLike, *, name: str | None = None
) -> LossOutput:
    """The actor's loss in SAC for Discrete actions (Christodoulou, 2019).

    It is the policy's exact mean of `temperature * log_prob - q`, so its negative is the state's
    soft value.

    Args:
        logits: `[B, A]`, where -inf rules an action out; the only argument that gets a gradient.
        q: `[B, A]` action values.
        temperature: The weight of the entropy.
        name: Name scope.

    Returns:
        The `[B]` loss and an `EntropyExtra`.
    """
    with checked_arguments("discrete_sac_actor", name, widen=True) as check:
        policy = Categorical(check.floats("logits", logits, "B A"))
        probs, entropy = tf.exp(policy.log_probs), policy.entropy()
        q = tf.where_v2(tf.not_equal(probs, 0), tf.stop_gradient(check.floats("q", q, "B A")), 0)
        temperature = tf.stop_gradient(check.floats("temperature", temperature, "", minimum=0))
        loss = -tf.reduce_sum(probs * q, 1) - temperature * entropy
        return check.narrow(LossOutput(loss, EntropyExtra(entropy)))
