"""Moving online weights into target networks, at once or periodically."""

import numbers
from collections.abc import Callable, Iterable

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.checks import ArgumentChecker, checked_arguments
from rltk.graph.nests import leaves
from rltk.graph.precision import is_half, machine_epsilon, widened, working_dtype
from rltk.graph.types import Nest, TensorLike
from rltk.graph.variables import state_variable

# A target stops moving once a step is lost in rounding. With a tau of this many machine epsilons,
# that happens within 3% of the online value.
_LEAST_TAU_IN_EPSILONS = 16


def update_target(
    target_variables: Iterable[tf.Variable],
    online_variables: Iterable[tf.Variable],
    tau: TensorLike = 1.0,
    *,
    name: str | None = None,
) -> tf.Operation:
    """One op that sets each `target = (1 - tau) * target + tau * online`.

    Args:
        target_variables: Variables to change.
        online_variables: Their counterparts, in the same order.
        tau: A scalar in [0, 1]; 1 is an exact copy. Integer variables are always copied.
            Rounding would swallow small steps, so bfloat16 variables need a `tau` of at least 1/8,
            and float16 ones 1/64.
        name: Name of the op.
    """
    targets, onlines = list(target_variables), list(online_variables)
    _check_pairs(targets, onlines)
    hard = isinstance(tau, numbers.Real) and tau == 1
    with checked_arguments("update_target", name, widen=True) as check:
        rate = check.floats("tau", tau, "", minimum=0, maximum=1, like=targets[0])
        updates = []
        for target, online in zip(targets, onlines, strict=True):
            value = tf.convert_to_tensor(online)
            if not hard and value.dtype.is_floating:
                share = _share_for(check, rate, target)
                value = tf.cast((1 - share) * widened(target) + share * widened(value), value.dtype)
            updates.append(tf.assign(target, value))
        return tf.group(updates)


def periodically(
    body: Callable[[], Nest],
    period: TensorLike,
    counter: tf.Variable | None = None,
    *,
    name: str | None = None,
) -> tf.Tensor:
    """A bool that runs `body` on its first evaluation and every `period` after, and says if it did.

    Args:
        body: Builds the ops to run, and returns them.
        period: An integer scalar; 0 or `None` never runs `body`.
        counter: An integer scalar variable, at first 0, that counts the evaluations since the last
            run. By default one is made, which is not possible eagerly or in a `tf.function`.
        name: Name scope.
    """
    with checked_arguments("periodically", name) as check:
        return _periodically(check, body, period, counter)


def periodic_target_update(
    target_variables: Iterable[tf.Variable],
    online_variables: Iterable[tf.Variable],
    period: TensorLike,
    tau: TensorLike = 1.0,
    *,
    counter: tf.Variable | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """`update_target`, run `periodically`. The bool result says whether the targets moved."""
    targets, onlines = list(target_variables), list(online_variables)
    with checked_arguments("periodic_target_update", name) as check:
        return _periodically(check, lambda: update_target(targets, onlines, tau), period, counter)


def _periodically(
    check: ArgumentChecker,
    body: Callable[[], Nest],
    period: TensorLike,
    counter: tf.Variable | None,
) -> tf.Tensor:
    if not callable(body):
        raise check.error("body", "a function that builds the ops", type(body).__name__)
    if counter is None:
        if tf.executing_eagerly() or tf.compat.v2.inside_function():
            raise check.error("counter", "a variable in eager mode or a tf.function", None)
        counter = state_variable("counter")
    count = check.integers("counter", counter, "")
    period = check.integers("period", 0 if period is None else period, "", minimum=0)
    period = tf.cast(period, count.dtype.base_dtype)
    due = (period > 0) & (tf.equal(count, 0) | (count >= period))

    def run() -> tf.Tensor:
        with tf.control_dependencies(leaves(body())):
            return tf.ones_like(count)

    with tf.control_dependencies([tf.assign(counter, tf.cond(due, run, lambda: count + 1))]):
        return tf.identity(due)


def _share_for(check: ArgumentChecker, tau: tf.Tensor, target: tf.Variable) -> tf.Tensor:
    """`tau` in the dtype of the update. One too small for `target` is an error, or NaN in XLA."""
    share = tf.cast(tau, working_dtype(target.dtype))
    if not is_half(target.dtype):
        return share
    least = _LEAST_TAU_IN_EPSILONS * machine_epsilon(target.dtype)
    expected = f"at least {least} to move {target.name}, which is {target.dtype.base_dtype.name}"
    constant = tf.get_static_value(tau)
    if constant is not None and 0 < constant < least:
        raise check.error("tau", expected, f"{constant:g}. Keep the variables in float32")
    usable = tf.equal(share, 0) | (share >= least)
    return check.require("tau", tf.where_v2(usable, share, np.nan), usable, expected)


def _check_pairs(targets: list[tf.Variable], onlines: list[tf.Variable]) -> None:
    if not targets or len(targets) != len(onlines):
        raise ValueError(
            "update_target: expected as many target_variables as online_variables, and at least "
            f"one; got {len(targets)} and {len(onlines)}"
        )
    for target, online in zip(targets, onlines, strict=True):
        if target is online:
            raise ValueError(f"update_target: {target.name} is both target and online")
        if target.shape != online.shape or target.dtype.base_dtype != online.dtype.base_dtype:
            raise ValueError(
                f"update_target: {target.name} is {target.dtype.base_dtype.name} {target.shape}, "
                f"but {online.name} is {online.dtype.base_dtype.name} {online.shape}"
            )
