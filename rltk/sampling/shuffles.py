"""Random orders without a sort, which XLA does slowly."""

import tensorflow.compat.v1 as tf

from rltk.graph import fold_in
from rltk.graph.types import TensorLike

_ODD_FACTORS = (0x7FEB352D, 0x2C1B3C6D)


def shuffled_indices(count: int, orders: int, key: TensorLike) -> tf.Tensor:
    """Int32 `[orders, count]`: independent random orders of 0 to `count - 1`.

    This is the swap-or-not shuffle (Hoang, Morris and Rogaway, 2012). Each round pairs every index
    with its mirror image about a random point, and a hash of the pair decides whether they swap.
    """
    rounds = 2 * count.bit_length() + 8
    draws = fold_in(key, tf.reshape(tf.range(rounds * orders), [rounds, orders, 1]))
    pivots, salts = draws[..., 0] % count, draws[..., 1]

    def swap(index: tf.Tensor, places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mirrored = pivots[index] - places
        mirrored = tf.where_v2(mirrored < 0, mirrored + count, mirrored)
        bits = tf.cast(
            tf.bitwise.bitwise_xor(tf.maximum(places, mirrored), salts[index]), tf.uint32
        )
        for factor in _ODD_FACTORS:
            bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, 15)) * factor
        swapped = tf.where_v2(tf.cast(bits, tf.int32) < 0, mirrored, places)
        return index + 1, tf.ensure_shape(swapped, [orders, count])

    start = tf.tile(tf.range(count)[None], [orders, 1])
    return tf.while_loop(lambda index, _: index < rounds, swap, (0, start))[1]
