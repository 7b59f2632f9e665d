"""Stateless random keys: int32 `[2]` tensors, the only draws that repeat under XLA.

A key is used once: to draw, or to derive other keys. Derivation is the SplitMix64 mixer (Steele,
Lea and Flood, 2014), a few integer ops that XLA fuses into one.
"""

import numbers

import tensorflow.compat.v1 as tf

from rltk.graph.checks import ArgumentChecker, checked_arguments
from rltk.graph.types import Seed, TensorLike

_GOLDEN_GAMMA = 0x9E3779B97F4A7C15
_MIXING_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def make_key(seed: int) -> tf.Tensor:
    """The fixed key for an integer seed."""
    return fold_in([0, 0], tf.constant(seed, tf.int64))


def as_key(seed: Seed, *, name: str | None = None) -> tf.Tensor:
    """The key for a builder's `seed` argument.

    `None` or an int gives a new key on every run, from a TF1 op that honours `set_random_seed`.
    """
    with checked_arguments("as_key", name) as check:
        if seed is None or isinstance(seed, numbers.Integral):
            return tf.random_uniform([2], tf.int32.min, tf.int32.max, tf.int32, seed=seed)
        return _checked_key(check, "seed", seed)


def fold_in(key: TensorLike, data: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """A new key from `key` and an integer, such as a step. `data` of `[...]` gives `[..., 2]`."""
    with checked_arguments("fold_in", name) as check:
        state = tf.bitcast(_checked_key(check, "key", key), tf.uint64)
        count = tf.bitcast(tf.cast(check.integers("data", data, "..."), tf.int64) + 1, tf.uint64)
        return _mix(state + count * tf.constant(_GOLDEN_GAMMA, tf.uint64))


def split_key(key: TensorLike, count: int = 2, *, name: str | None = None) -> list[tf.Tensor]:
    """`count` independent keys, none of which `fold_in` gives for a step of 0 or more."""
    with checked_arguments("split_key", name) as check:
        state = tf.bitcast(_checked_key(check, "key", key), tf.uint64)
        # These are `fold_in(key, -2 - index)`, with the constants worked out here to save tracing.
        offsets = [(-1 - index) * _GOLDEN_GAMMA % 2**64 for index in range(count)]
        return [_mix(state + tf.constant(offset, tf.uint64)) for offset in offsets]


def _mix(bits: tf.Tensor) -> tf.Tensor:
    for shift, factor in _MIXING_ROUNDS:
        bits = _xor_shift(bits, shift) * tf.constant(factor, tf.uint64)
    return tf.bitcast(_xor_shift(bits, 31), tf.int32)


def _checked_key(check: ArgumentChecker, argument: str, key: TensorLike) -> tf.Tensor:
    return tf.cast(check.integers(argument, key, "2"), tf.int32)


def _xor_shift(bits: tf.Tensor, shift: int) -> tf.Tensor:
    return tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, tf.constant(shift, tf.uint64)))
