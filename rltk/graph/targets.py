"""Moving online weights into target networks."""

import numbers
from collections.abc import Iterable

import tensorflow.compat.v1 as tf

from rltk.graph.checks import checked_arguments
from rltk.graph.types import TensorLike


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
        name: Name of the op.
    """
    targets, onlines = list(target_variables), list(online_variables)
    _check_pairs(targets, onlines)
    hard = isinstance(tau, numbers.Real) and tau == 1
    with checked_arguments("update_target", name) as check:
        rate = check.floats("tau", tau, "", minimum=0, maximum=1, like=targets[0])
        updates = []
        for target, online in zip(targets, onlines, strict=True):
            value = tf.convert_to_tensor(online)
            if not hard and value.dtype.is_floating:
                share = tf.cast(rate, value.dtype.base_dtype)
                value = (1 - share) * target + share * value
            updates.append(tf.assign(target, value))
        return tf.group(updates)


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
