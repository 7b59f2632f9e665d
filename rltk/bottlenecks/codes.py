"""From indices to vectors, and between block indices and one integer."""

import tensorflow.compat.v1 as tf

from rltk.bottlenecks.layout import block_axis, whole_number
from rltk.graph import ArgumentChecker, checked_arguments
from rltk.graph.types import TensorLike
from rltk.sampling.guards import nan_unless

MAX_BITS = 63


def lookup_codes(index: TensorLike, codebook: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """The codes that integer indices stand for.

    `[...]` and `[K, D]` give `[..., D]`; `[..., M]` and `[M, K, D]` give `[..., M, D]`.
    An index outside 0..K-1 is an error, or NaN under XLA.
    """
    with checked_arguments("lookup_codes", name) as check:
        blocks = block_axis(codebook)
        codebook = check.floats("codebook", codebook, f"{blocks} K D")
        index = tf.cast(check.integers("index", index, f"... {blocks}"), tf.int64)
        inside = (index >= 0) & (index < tf.shape(codebook, out_type=tf.int64)[-2])
        index = check.require("index", index, inside, "an index into the codebook")
        return gather_codes(tf.where_v2(inside, tf.cast(index, tf.int32), -1), codebook)


def gather_codes(index: tf.Tensor, codebook: tf.Tensor) -> tf.Tensor:
    """`lookup_codes` for builders, whose int32 `index` is either valid or -1."""
    sizes = tf.shape(codebook)
    rows = index + tf.range(sizes[0]) * sizes[1] if block_axis(codebook) else index
    codes = tf.gather(tf.reshape(codebook, [-1, sizes[-1]]), rows)
    codes.set_shape(index.shape.concatenate(codebook.shape[-1:]))
    return nan_unless(index[..., None] >= 0, codes)


def pack_codes(index: TensorLike, num_codes: int, *, name: str | None = None) -> tf.Tensor:
    """Integer `[..., M]` as int64 `[...]`: digits in base `num_codes`, the lowest first.

    M must be known, and the result fit in 63 bits. A bad index is an error, or -1 under XLA.
    """
    with checked_arguments("pack_codes", name) as check:
        index = tf.cast(check.integers("index", index, "... M"), tf.int64)
        blocks = tf.dimension_value(index.shape[-1])
        if blocks is None:
            raise check.error("index", "of known size in its last axis", index.shape)
        places, _ = _place_values(check, num_codes, blocks)
        inside = tf.reduce_all((index >= 0) & (index < num_codes), -1)
        index = check.require("index", index, inside, f"from 0 to {num_codes - 1}")
        return tf.where_v2(inside, tf.reduce_sum(index * places, -1), -tf.ones([], tf.int64))


def unpack_codes(
    packed: TensorLike, num_codes: int, blocks: int, *, name: str | None = None
) -> tf.Tensor:
    """The inverse of `pack_codes`: integer `[...]` as int32 `[..., blocks]`.

    A number that `pack_codes` cannot give is an error, or -1 under XLA.
    """
    with checked_arguments("unpack_codes", name) as check:
        places, largest = _place_values(check, num_codes, blocks)
        packed = tf.cast(check.integers("packed", packed, "..."), tf.int64)[..., None]
        inside = (packed >= 0) & (packed <= largest)
        packed = check.require("packed", packed, inside, f"from 0 to {largest}")
        return tf.where_v2(inside, tf.cast(packed // places % num_codes, tf.int32), -1)


def _place_values(check: ArgumentChecker, num_codes: int, blocks: int) -> tuple[tf.Tensor, int]:
    """What each digit is worth, and the largest packed number."""
    base = whole_number(check, "num_codes", num_codes)
    blocks = whole_number(check, "blocks", blocks)
    largest = base**blocks - 1
    if largest.bit_length() > MAX_BITS:
        expected = f"small enough for {blocks} blocks to fit in {MAX_BITS} bits"
        raise check.error("num_codes", expected, base)
    return tf.constant([base**place for place in range(blocks)], tf.int64), largest
