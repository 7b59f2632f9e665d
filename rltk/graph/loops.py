"""A counting loop over nests."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.graph.nests import leaves, pack_leaves
from rltk.graph.types import Nest, TensorLike


def count_up(
    stop: TensorLike,
    body: Callable[..., Any],
    counter: tf.Tensor,
    *carried: Nest,
    only_while: Callable[..., TensorLike] = lambda *_: True,
) -> Any:
    """Runs `body(counter, *carried)` while `counter < stop` and `only_while(*carried)`.

    Every static shape is kept.
    """
    start = (counter, *carried)

    def flat_body(*values: tf.Tensor) -> list[tf.Tensor]:
        results = leaves(body(*pack_leaves(start, values)))
        return [tf.ensure_shape(new, old.shape) for new, old in zip(results, values, strict=True)]

    def goes_on(*values: tf.Tensor) -> tf.Tensor:
        return (values[0] < stop) & only_while(*pack_leaves(start, values)[1:])

    final = tf.while_loop(goes_on, flat_body, leaves(start))
    return pack_leaves(start, tf.nest.flatten(final))
