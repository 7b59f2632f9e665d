"""What the temporal-difference losses share."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput
from rltk.graph.indexing import pick
from rltk.graph.precision import machine_epsilon
from rltk.graph.types import TensorLike
from rltk.losses.regression import huber
from rltk.sampling.guards import nan_unless

_TOTAL_PROBABILITY_TOLERANCE = 1e-3


class TDExtra(NamedTuple):
    """The `target`, which carries no gradient, and `td_error = target - prediction`."""

    target: tf.Tensor
    td_error: tf.Tensor


def td_loss(prediction: tf.Tensor, target: tf.Tensor, huber_delta: TensorLike) -> LossOutput:
    """The loss that moves `prediction` towards `target`, which stays where it is."""
    target = tf.stop_gradient(target)
    td_error = target - prediction
    return LossOutput(huber(td_error, huber_delta), TDExtra(target, td_error))


def one_step_target(
    check: ArgumentChecker, reward: TensorLike, discount: TensorLike, next_value: tf.Tensor
) -> tf.Tensor:
    """`reward + discount * next_value`, for a `next_value` of `[B]`, or `[B, N]` samples."""
    reward, discount = check.floats("reward", reward, "B"), check.floats("discount", discount, "B")
    if next_value.shape.rank == 2:
        reward, discount = reward[:, None], discount[:, None]
    # A terminal state may allow no action, and 0 * -inf is NaN.
    return reward + tf.math.multiply_no_nan(next_value, discount)


def continues(check: ArgumentChecker, discount: TensorLike) -> tf.Tensor:
    """Bool `[B]`; false for a terminal step, whose next state is not used and may be padding."""
    return tf.not_equal(check.floats("discount", discount, "B"), 0)


def one_step_loss(
    check: ArgumentChecker,
    prediction: tf.Tensor,
    reward: TensorLike,
    discount: TensorLike,
    next_value: tf.Tensor,
    huber_delta: TensorLike,
) -> LossOutput:
    """The `td_loss` of a `[B]` `prediction` for the `one_step_target`."""
    target = one_step_target(check, reward, discount, next_value)
    return check.narrow(td_loss(prediction, target, huber_delta))


def pick_best(
    check: ArgumentChecker, values: tf.Tensor, selector: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`values` `[..., A]` at the largest entry of `selector`, and that entry's int32 index."""
    index = tf.argmax(selector, -1, output_type=tf.int32)
    picked = pick(check, "next_q_selector", values, index)
    # An argmax passes over NaN.
    return nan_unless(~tf.reduce_any(tf.is_nan(selector), -1), picked), index


def expected_value(
    check: ArgumentChecker, argument: str, values: tf.Tensor, probs: tf.Tensor, used: tf.Tensor
) -> tf.Tensor:
    """The mean of `values` `[..., A]` under `probs`. Impossible actions may be worth -inf.

    A row that is not `used` need not be a distribution, and then gives 0.
    """
    tolerance = max(
        _TOTAL_PROBABILITY_TOLERANCE, 4 * machine_epsilon(check.half_dtype or tf.float32)
    )
    valid = (tf.abs(tf.reduce_sum(probs, -1) - 1) < tolerance) & tf.reduce_all(probs >= 0, -1)
    probs, usable = tf.where_v2(valid[..., None], probs, 0), valid | ~used
    mean = nan_unless(usable, tf.reduce_sum(tf.math.multiply_no_nan(values, probs), -1))
    return check.require(argument, mean, usable, "probabilities that sum to 1 in each row")
