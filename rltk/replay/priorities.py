"""Drawing in proportion to priorities, in logarithmic time."""

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments, state_variable
from rltk.graph.types import TensorLike

# A wide tree has few levels, and each level costs several ops whatever its width.
_FAN_OUT = 32


class SumTree:
    """`size` priorities, all 0 at first, in local variables.

    Sums are recomputed from their children, so rounding errors never build up.
    """

    def __init__(self, size: int, name: str = "sum_tree") -> None:
        self._levels: list[tf.Variable] = []
        with tf.name_scope(name):
            while size > 1 or not self._levels:
                size = -(-size // _FAN_OUT)
                label = f"level_{len(self._levels)}"
                self._levels.append(
                    state_variable(label, [size * _FAN_OUT], tf.float32, local=True)
                )

    def total(self) -> tf.Tensor:
        """The sum of all priorities."""
        return tf.reduce_sum(self._levels[-1].read_value())

    def get(self, places: TensorLike) -> tf.Tensor:
        """The priorities at the integer indices `places`."""
        return self._levels[0].sparse_read(places)

    def set(
        self, places: TensorLike, priorities: TensorLike, *, cleared: TensorLike = None
    ) -> tf.Operation:
        """Writes `[B]` priorities of 0 or more at the integer `[B]` indices `places`.

        Any int64 indices `cleared` are first set to 0. Between two calls, XLA copies the tree.
        """
        with checked_arguments("SumTree.set") as check:
            indices = tf.cast(check.integers("places", places, "B"), tf.int64)
            priorities = tf.cast(check.floats("priorities", priorities, "B", minimum=0), tf.float32)
        writes = [] if cleared is None else [(cleared, tf.zeros_like(cleared, tf.float32))]
        write = tf.no_op()
        for where, values in (*writes, (indices, priorities)):
            with tf.control_dependencies([write]):
                write = tf.scatter_update(self._levels[0], where, values).op
        indices = indices if cleared is None else tf.concat([cleared, indices], 0)
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            indices //= _FAN_OUT
            with tf.control_dependencies([write]):
                sums = tf.reduce_sum(_children(children, indices), 1)
            write = tf.scatter_update(parents, indices, sums).op
        return write

    def sample(self, batch_size: int, key: TensorLike) -> tf.Tensor:
        """Int64 `[batch_size]` indices, drawn with replacement. Set a priority above 0 first."""
        draws = 1 - tf.random.stateless_uniform([len(self._levels), batch_size, 1], key)
        indices = tf.zeros([batch_size], tf.int64)
        for level, draw in zip(reversed(self._levels), tf.unstack(draws), strict=True):
            priorities = _children(level, indices)
            # Masking keeps a rounded sum from ever leading to a child whose priority is 0.
            edges = tf.cumsum(priorities, 1) * tf.sign(priorities)
            reached = edges >= draw * tf.reduce_max(edges, 1, keepdims=True)
            indices = indices * _FAN_OUT + tf.argmax(tf.cast(reached, tf.float32), 1)
        return indices


def importance_weights(
    priorities: TensorLike, exponent: TensorLike, *, name: str | None = None
) -> tf.Tensor:
    """`[B]` weights that undo prioritised sampling, wholly at `exponent` 1 (Schaul et al., 2016).

    They are `priorities ** -exponent`, scaled so that the largest in the batch is 1.
    """
    with checked_arguments("importance_weights", name) as check:
        priorities = check.floats("priorities", priorities, "B", above=0)
        return (tf.reduce_min(priorities) / priorities) ** check.floats("exponent", exponent, "")


def _children(level: tf.Variable, parents: tf.Tensor) -> tf.Tensor:
    return level.sparse_read(parents[:, None] * _FAN_OUT + tf.range(_FAN_OUT, dtype=tf.int64))
