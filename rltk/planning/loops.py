"""Control flow over nests."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

from rltk.graph.nests import leaves, pack_leaves
from rltk.graph.types import Nest


def repeat_while(
    goes_on: Callable[[Nest], tf.Tensor], body: Callable[[Nest], Nest], start: Nest
) -> Nest:
    """`tf.while_loop` on one nest that may hold `None`. Every static shape is kept."""

    def flat_body(*values: tf.Tensor) -> list[tf.Tensor]:
        results = leaves(body(pack_leaves(start, values)))
        return [tf.ensure_shape(new, old.shape) for new, old in zip(results, values, strict=True)]

    final = tf.while_loop(
        lambda *values: goes_on(pack_leaves(start, values)),
        flat_body,
        leaves(start),
        # A host simulator's steps must come in order.
        parallel_iterations=1,
    )
    return pack_leaves(start, tf.nest.flatten(final))


def only_if(condition: tf.Tensor, compute: Callable[[], Nest], otherwise: Nest) -> Nest:
    """`tf.cond` on nests that may hold `None`.

    XLA fuses nothing across a branch, so it also stops XLA from repeating work in every consumer.
    """
    unchanged = leaves(otherwise)
    results = tf.cond(condition, lambda: leaves(compute()), lambda: unchanged, strict=True)
    shaped = (tf.ensure_shape(new, old.shape) for new, old in zip(results, unchanged, strict=True))
    return pack_leaves(otherwise, shaped)
