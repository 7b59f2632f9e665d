"""A swarm's random choices. One key gives the same ones with and without XLA."""

import tensorflow.compat.v1 as tf

from rltk.graph import as_key, best_effort_shape, checked_arguments, fold_in
from rltk.graph.shapes import require_rows
from rltk.graph.types import Seed, TensorLike

_BITS = 24


def uniform(key: tf.Tensor, count: TensorLike) -> tf.Tensor:
    """float32 `[count]` in [0, 1). XLA fuses these few integer ops, but not its own generator."""
    bits = tf.bitwise.bitwise_and(_bits(key, count), 2**_BITS - 1)
    return tf.cast(bits, tf.float32) * 2.0**-_BITS


def draw_companions(
    count: TensorLike, *, dead: TensorLike = None, seed: Seed = None, name: str | None = None
) -> tf.Tensor:
    """Draws a companion for each of `count` walkers.

    With nobody dead, or everybody, it is a random permutation, so a walker can draw itself.
    Otherwise the draws come from the living, with replacement.

    Args:
        count: The number of walkers that draw.
        dead: Bool `[M]` of the swarm to draw from; by default `count` living walkers. If M is not
            `count`, the permutation is cut short or repeated.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        int32 `[count]`.
    """
    with checked_arguments("draw_companions", name) as check:
        count = tf.cast(check.integers("count", count, "", minimum=1), tf.int32)
        # A size that is known now stays known inside the branches.
        count = count if (known := tf.get_static_value(count)) is None else int(known)
        dead = tf.zeros([count], tf.bool) if dead is None else check.bools("dead", dead, "M")
        return companions_for(count, require_rows(check, "dead", dead), [as_key(seed)])[0]


def companions_for(count: TensorLike, dead: tf.Tensor, keys: list[tf.Tensor]) -> list[tf.Tensor]:
    """`draw_companions` for each key. The draws share one list of the living."""
    alive = tf.cast(~dead, tf.int32)
    (size,), living = best_effort_shape(dead), tf.reduce_sum(alive)

    def among_the_living() -> list[tf.Tensor]:
        indices = tf.cumsum(alive, exclusive=True)
        listed = tf.unsorted_segment_sum(alive * tf.range(size), indices, size)
        drawn = (uniform(key, count) * tf.cast(living, tf.float32) for key in keys)
        return [tf.gather(listed, tf.cast(place, tf.int32)) for place in drawn]

    def permutation(key: tf.Tensor) -> tf.Tensor:
        # XLA sorts one array of integers three times as fast as keys with their indices.
        tickets = tf.cast(_bits(key, size), tf.int64) * 2**32 + tf.cast(tf.range(size), tf.int64)
        order = tf.bitwise.bitwise_and(tf.nn.top_k(tickets, size).values, 2**31 - 1)
        return tf.gather(tf.cast(order, tf.int32), tf.range(count) % size)

    is_mixed = (living > 0) & (living < size)
    return tf.cond(is_mixed, among_the_living, lambda: list(map(permutation, keys)), strict=True)


def _bits(key: tf.Tensor, count: TensorLike) -> tf.Tensor:
    return fold_in(key, tf.range(count))[:, 0]
