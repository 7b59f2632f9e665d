"""The rewards of Munchausen reinforcement learning."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.gradients import clip_or_nan
from rltk.graph.indexing import pick
from rltk.graph.types import TensorLike


class MunchausenRewards(NamedTuple):
    """The `[B]` changed `rewards`, and the policy's `[B, A]` `next_probs` to bootstrap under."""

    rewards: tf.Tensor
    next_probs: tf.Tensor


def munchausen_rewards(
    target_q: TensorLike,
    action: TensorLike,
    reward: TensorLike,
    discount: TensorLike,
    next_q: TensorLike,
    *,
    temperature: TensorLike = 0.03,
    scale: TensorLike = 0.9,
    clip: TensorLike = 1.0,
    name: str | None = None,
) -> MunchausenRewards:
    """Rewards that turn expected SARSA into Munchausen DQN (Vieillard, Pietquin and Geist, 2020).

    With the policy `softmax(q / temperature)`, a reward gains
    `scale * max(temperature * log_prob(action), -clip)`, even on a terminal step, and the next
    state's entropy times `discount * temperature`.

    Args:
        target_q: `[B, A]`, the target network's values of the state acted in; -inf rules an action
            out.
        action: Integer `[B]`.
        reward: `[B]`.
        discount: `[B]`; gamma times (1 - terminated).
        next_q: `[B, A]`, the target network's values of the next state; -inf rules an action out.
        temperature: Above 0.
        scale: 0 leaves soft Q-learning.
        clip: The limit on the size of the log-policy term, before `scale`.
        name: Name scope.

    Returns:
        `MunchausenRewards`, with no gradient.
    """
    with checked_arguments("munchausen_rewards", name, widen=True) as check:
        target_q = check.floats("target_q", target_q, "B A")
        action = check.integers("action", action, "B")
        reward = check.floats("reward", reward, "B")
        discount = check.floats("discount", discount, "B")
        next_q = check.floats("next_q", next_q, "B A")
        # A terminal state may allow no action, and its values are not used.
        next_q = tf.where_v2(tf.not_equal(discount, 0)[:, None], next_q, 0)
        temperature = check.floats("temperature", temperature, "", above=0)
        scale = check.floats("scale", scale, "", minimum=0)
        clip = check.floats("clip", clip, "", minimum=0)

        log_prob = pick(check, "action", tf.nn.log_softmax(target_q / temperature), action)
        bonus = scale * clip_or_nan(temperature * log_prob, -clip, 0)
        next_probs = tf.nn.softmax(next_q / temperature)
        entropy = -tf.reduce_sum(tf.math.xlogy(next_probs, next_probs), 1)
        rewards = reward + bonus + discount * temperature * entropy
        return check.narrow(
            MunchausenRewards(tf.stop_gradient(rewards), tf.stop_gradient(next_probs))
        )
