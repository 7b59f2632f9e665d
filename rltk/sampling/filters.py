"""Filters that cut the unlikely tail off logits. Apply a temperature, then top-k, then top-p."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.types import TensorLike
from rltk.sampling.guards import cap_infinity, masked, nan_unless

# A mass this close to `p` has reached it, so that rounding does not decide whether 0.5 + 0.3 < 0.8.
_ROUNDING = 1e-6


def top_k_logits(logits: TensorLike, k: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """`logits` `[..., A]` with all but the `k` largest of each row set to -inf.

    Exactly `k` stay: the lowest indices win a tie. An integer `k` of 0, or above `A`, keeps all.
    """
    with checked_arguments("top_k_logits", name) as check:
        logits = masked(check, "logits", logits)
        k = check.integers("k", k, "", minimum=0)
        classes = tf.shape(logits)[-1]
        count = tf.cast(tf.minimum(tf.cast(k, tf.int64), tf.cast(classes, tf.int64)), tf.int32)
        count = tf.where_v2(count > 0, count, classes)
        # XLA needs the length of a partial sort when it compiles.
        length = classes if tf.get_static_value(k) is None else count
        descending = tf.math.top_k(logits, length).values
        return nan_unless(k >= 0, _keep_largest(logits, descending, count))


def top_p_logits(logits: TensorLike, p: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """`logits` `[..., A]` with -inf outside the fewest classes whose mass reaches `p`.

    This is nucleus sampling (Holtzman et al., 2020). `p` is a scalar in (0, 1], or one for each
    row, `[...]`; 1 keeps all. The likeliest class always stays, and the lowest indices win a tie.
    """
    with checked_arguments("top_p_logits", name, widen=True) as check:
        logits = masked(check, "logits", logits)
        p = tf.cast(check.scalar_or("p", p, "...", above=0, maximum=1), tf.float64)[..., None]
        descending = tf.math.top_k(logits, tf.shape(logits)[-1]).values
        probs = tf.nn.softmax(cap_infinity(tf.cast(descending, tf.float64)))
        stays = (tf.cumsum(probs, -1, exclusive=True) < p * (1 - _ROUNDING)) | (p >= 1)
        filtered = _keep_largest(logits, descending, _count(stays))
        return check.narrow(nan_unless((p > 0) & (p <= 1), filtered))


def _keep_largest(logits: tf.Tensor, descending: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Keeps the `count` largest `logits`, and any NaN, so that a later draw reports it."""
    infinity = tf.constant(np.inf, logits.dtype)
    stays = tf.range(tf.shape(descending)[-1]) < count
    cutoff = tf.reduce_min(tf.where_v2(stays, descending, infinity), -1, keepdims=True)
    ties = tf.equal(logits, cutoff)
    is_surplus = tf.cumsum(tf.cast(ties, tf.int32), -1) > count - _count(logits > cutoff)
    return tf.where_v2((logits < cutoff) | (ties & is_surplus), -infinity, logits)


def _count(flags: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32), -1, keepdims=True)
