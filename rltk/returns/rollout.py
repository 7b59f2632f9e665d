"""The recursion behind every multi-step target, and the one place that handles episode ends."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker
from rltk.graph.shapes import require_rows
from rltk.graph.types import TensorLike

STEPS = "T B ..."
ONE_STEP = "B ..."


class Rollout(NamedTuple):
    """Checked tensors of one shape, `[T, B, ...]`, and the sums over time that targets are made of.

    Nothing crosses an episode's end, not even an infinite or NaN value.
    """

    rewards: tf.Tensor
    discounts: tf.Tensor
    truncated: tf.Tensor
    final_values: tf.Tensor

    def continues(self) -> tf.Tensor:
        """Bools that are false where an episode ends, so that what follows the step is not used."""
        return tf.not_equal(self.discounts, 0) & ~self.truncated

    def backup(self, next_values: tf.Tensor) -> tf.Tensor:
        """`rewards + discounts * next_values`, with the final value at a truncated step."""
        next_values = tf.where_v2(self.truncated, self.final_values, next_values)
        return self.rewards + tf.math.multiply_no_nan(next_values, self.discounts)

    def accumulate(self, terms: tf.Tensor, traces: TensorLike = 1.0) -> tf.Tensor:
        """`sums[t] = terms[t] + discounts[t] * traces[t] * sums[t + 1]`, within each episode."""
        decays = tf.math.multiply_no_nan(traces * tf.ones_like(terms), self.discounts)
        return _reverse_scan(terms, tf.where_v2(self.truncated, tf.zeros_like(decays), decays))

    def discounted_sums(self, bootstrap_value: tf.Tensor) -> tf.Tensor:
        """The discounted rewards from each step on, with `bootstrap_value` after the last."""
        return self.accumulate(self.backup(advance(tf.zeros_like(self.rewards), bootstrap_value)))

    def traced_returns(
        self, next_values: tf.Tensor, next_estimates: tf.Tensor, traces: tf.Tensor
    ) -> tf.Tensor:
        """`G[t] = backup(next_values[t] + traces[t] * (G[t + 1] - next_estimates[t]))`.

        This is the general return of Munos et al. (2016). `next_estimates` are what `G[t + 1]`
        corrects: the next values again for a lambda-return, the next action values for Retrace.
        """
        traces = traces * advance(tf.ones_like(self.rewards), tf.zeros_like(self.rewards[0]))
        remainders = next_values - tf.math.multiply_no_nan(next_estimates, traces)
        return self.accumulate(self.backup(remainders), traces)

    def lambda_returns(self, next_values: tf.Tensor, lambda_: tf.Tensor) -> tf.Tensor:
        """`G[t] = backup((1 - lambda_) * next_values[t] + lambda_ * G[t + 1])`."""
        return self.traced_returns(next_values, next_values, lambda_)


def checked_rollout(
    check: ArgumentChecker,
    rewards: TensorLike,
    discounts: TensorLike,
    truncated: TensorLike,
    final_values: TensorLike,
    shape: str = STEPS,
) -> Rollout:
    """The `Rollout` for a builder's arguments of these names."""
    rewards = require_rows(check, "rewards", check.floats("rewards", rewards, shape))
    discounts = check.floats("discounts", discounts, shape)
    truncation = checked_truncation(check, truncated, final_values, rewards, shape)
    return Rollout(rewards, discounts, *truncation)


def checked_truncation(
    check: ArgumentChecker,
    truncated: TensorLike,
    final_values: TensorLike,
    rewards: tf.Tensor,
    shape: str = STEPS,
) -> tuple[tf.Tensor, tf.Tensor]:
    """`truncated` and `final_values` as tensors like `rewards`; both `None` truncates nothing."""
    if truncated is None and final_values is None:
        return tf.zeros_like(rewards, tf.bool), tf.zeros_like(rewards)
    if truncated is None:
        raise check.error("truncated", "given with `final_values`", None)
    if final_values is None:
        raise check.error("final_values", "given with `truncated`", None)
    truncated = check.bools("truncated", truncated, shape)
    return truncated, check.floats("final_values", final_values, shape)


def checked_lambda(check: ArgumentChecker, lambda_: TensorLike, shape: str = STEPS) -> tf.Tensor:
    """A trace decay in [0, 1]: a scalar, or one for each step."""
    return check.scalar_or("lambda_", lambda_, shape, minimum=0, maximum=1)


def advance(sequence: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
    """`sequence` one step later: its first step is dropped, and `last` is appended."""
    return tf.concat([sequence[1:], tf.expand_dims(last, 0)], 0)


def flip(sequence: tf.Tensor) -> tf.Tensor:
    """`sequence` from its last step to its first."""
    return tf.reverse(sequence, [0])


@tf.custom_gradient
def _reverse_scan(terms: tf.Tensor, decays: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """`sums[t] = terms[t] + decays[t] * sums[t + 1]`, with nothing after the last step.

    Its gradient is the same scan run the other way. The one that TensorFlow would derive fails
    under a tape in v1 control flow.
    """

    def add(later: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        term, decay = step
        return tf.ensure_shape(term + tf.math.multiply_no_nan(later, decay), later.shape)

    nothing = tf.zeros_like(terms[0])
    sums = tf.scan(add, (terms, decays), nothing, reverse=True)

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        totals = flip(_reverse_scan(flip(upstream), advance(flip(decays), nothing)))
        return totals, tf.math.multiply_no_nan(advance(sums, nothing), totals)

    return sums, gradient
