"""Draws from categorical distributions."""

import numbers

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments
from rltk.graph.types import Seed, TensorLike
from rltk.sampling.guards import HAS_A_CHOICE, cap_infinity, guarded_index, masked, nan_unless

# A running sum over a whole vocabulary would take most of the time of decoding.
_MANY_CLASSES, _BLOCK = 1024, 64


def categorical(
    logits: TensorLike,
    *,
    temperature: TensorLike = 1.0,
    num_samples: TensorLike = None,
    dtype: tf.DType = tf.int32,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """Draws class `i` with probability `softmax(logits / temperature)[i]`.

    Args:
        logits: `[..., A]`. An entry of -inf is never drawn; entries of +inf share all the mass.
        temperature: A scalar, or one for each row, `[...]`. It is at least 0, and 0 takes the
            largest logit, the lowest index winning a tie.
        num_samples: If given, that many independent draws, along a new first axis.
        dtype: Type of the result.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        `[...]`, or `[num_samples, ...]`. A row with NaN or only -inf is an error, or -1 under XLA.
    """
    with checked_arguments("categorical", name, widen=True) as check:
        logits = masked(check, "logits", logits)
        is_plain = isinstance(temperature, numbers.Real) and temperature == 1
        if not (is_plain and _draws_by_blocks(logits, num_samples)):
            logits = tf.cast(logits, tf.float64)
        logits = cap_infinity(logits)
        gaps = logits - tf.reduce_max(logits, -1, keepdims=True)
        if is_plain:
            weights = tf.exp(gaps)
        else:
            temperature = check.scalar_or("temperature", temperature, "...", minimum=0)
            weights = _tempered_weights(gaps, tf.cast(temperature, tf.float64)[..., None])
        return _draw(check, "logits", HAS_A_CHOICE, weights, num_samples, dtype, seed)


def categorical_from_probs(
    probs: TensorLike,
    *,
    num_samples: TensorLike = None,
    dtype: tf.DType = tf.int32,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """`categorical` for probabilities, or any weights: draws in proportion to `probs` `[..., A]`.

    A row with a negative or non-finite entry, or only zeros, is an error, or -1 under XLA.
    """
    with checked_arguments("categorical_from_probs", name) as check:
        probs = tf.cast(masked(check, "probs", probs), tf.float64)
        weights = nan_unless((probs >= 0) & (probs < np.inf), probs)
        expected = "finite and at least 0, with a positive entry in each row"
        return _draw(check, "probs", expected, weights, num_samples, dtype, seed)


def gumbel_softmax(
    logits: TensorLike,
    *,
    temperature: TensorLike = 1.0,
    straight_through: bool = False,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """A differentiable stand-in for a one-hot draw (Jang et al., 2017; Maddison et al., 2017).

    Args:
        logits: `[..., A]`, as for `categorical`.
        temperature: A scalar above 0, or one for each row, `[...]`. Lower is nearer to one-hot.
        straight_through: If true, the value is an exact one-hot draw from `softmax(logits)`, and
            the gradient is that of the soft draw.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        `[..., A]` rows that sum to 1. A row with NaN or only -inf is an error, or NaN under XLA.
    """
    with checked_arguments("gumbel_softmax", name, widen=True) as check:
        log_probs = tf.nn.log_softmax(cap_infinity(masked(check, "logits", logits)))
        log_probs = check.require("logits", log_probs, ~tf.is_nan(log_probs), HAS_A_CHOICE)
        temperature = check.scalar_or("temperature", temperature, "...", above=0)[..., None]
        shape, dtype = tf.shape(log_probs), log_probs.dtype
        tiny = np.finfo(dtype.as_numpy_dtype).tiny
        uniform = tf.random.stateless_uniform(shape, as_key(seed), tiny, 1, dtype)
        scores = log_probs - tf.log(-tf.log(uniform))
        soft = tf.nn.softmax(scores / nan_unless(temperature > 0, temperature))
        if not straight_through:
            return check.narrow(soft)
        hard = tf.one_hot(tf.argmax(scores, -1), shape[-1], dtype=dtype)
        return check.narrow(hard + (soft - tf.stop_gradient(soft)))


def _tempered_weights(gaps: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
    """`exp(gaps / temperature)`; at a temperature of 0, only the first gap of 0 has weight."""
    weights = tf.exp(gaps / tf.maximum(temperature, np.finfo(np.float64).tiny))
    is_runner_up = (weights > 0) & (tf.cumsum(weights, -1, exclusive=True) > 0)
    weights = tf.where_v2(tf.equal(temperature, 0) & is_runner_up, np.float64(0), weights)
    return nan_unless(temperature >= 0, weights)


def _draw(
    check: ArgumentChecker,
    argument: str,
    expected: str,
    weights: tf.Tensor,
    num_samples: TensorLike,
    dtype: tf.DType,
    seed: Seed,
) -> tf.Tensor:
    """Inverts the running sum of `weights` `[..., A]`.

    TensorFlow's own op would skip NaN, and answer a row without weight with the index `A`.
    """
    _check_holds_every_class(check, tf.as_dtype(dtype), tf.dimension_value(weights.shape[-1]))
    shape, count = tf.shape(weights), 1
    result_shape = shape[:-1]
    if num_samples is not None:
        count = tf.cast(check.integers("num_samples", num_samples, "", minimum=0), tf.int32)
        result_shape = tf.concat([[count], result_shape], 0)
    rows = tf.reshape(weights, [-1, tf.dimension_value(weights.shape[-1]) or shape[-1]])
    uniform = tf.random.stateless_uniform(
        [tf.shape(rows)[0], count], as_key(seed), dtype=tf.float64
    )
    invert = _invert_by_blocks if _draws_by_blocks(weights, num_samples) else _invert
    index, running = invert(rows, uniform)
    total = running[:, -1:]
    index = guarded_index(check, argument, index, total > 0, expected)
    return tf.cast(tf.reshape(tf.transpose(index), result_shape), dtype)


def _draws_by_blocks(weights: tf.Tensor, num_samples: TensorLike) -> bool:
    return num_samples is None and (tf.dimension_value(weights.shape[-1]) or 0) >= _MANY_CLASSES


def _invert(weights: tf.Tensor, shares: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each row's running sum passes its `shares` `[N, S]` of the total; and that sum."""
    running = tf.cumsum(tf.cast(weights, tf.float64), axis=1)
    return tf.searchsorted(running, shares * running[:, -1:], side="right"), running


def _invert_by_blocks(weights: tf.Tensor, shares: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`_invert` for one share in each row. It finds a block of classes, and then a class in it."""
    classes = weights.shape.as_list()[1]
    count = -(-classes // _BLOCK)
    blocks = tf.reshape(tf.pad(weights, [[0, 0], [0, -classes % _BLOCK]]), [-1, count, _BLOCK])
    block, running = _invert(tf.reduce_sum(blocks, 2), shares)
    # Only a row without weight, which the caller refuses, can point past the end.
    block = tf.minimum(block, count - 1)
    start, end = (
        tf.gather(tf.pad(running, [[0, 0], [1, 0]]), block + i, batch_dims=1) for i in (0, 1)
    )
    within = tf.minimum((shares * running[:, -1:] - start) / (end - start), np.nextafter(1, 0))
    index, _ = _invert(tf.gather(blocks, block[:, 0], batch_dims=1), within)
    return _BLOCK * block + index, running


def _check_holds_every_class(check: ArgumentChecker, dtype: tf.DType, classes: int | None) -> None:
    if not (dtype.is_integer or dtype.is_floating):
        raise check.error("dtype", "an integer or float type", dtype.name)
    if classes and int(np.asarray(classes - 1).astype(dtype.as_numpy_dtype)) != classes - 1:
        raise check.error("dtype", f"wide enough for {classes} classes", dtype.name)
