"""The latest steps of every environment, in order."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest
from rltk.replay.ring import Replay


class Rollout(Replay):
    """A `Replay` of `length` steps, for a learner that reads it whole each time it fills."""

    _ADVICE = "lower --rollout_length or --num_envs"

    def __init__(self, specs: Nest, length: int, num_envs: int, name: str = "rollout") -> None:
        super().__init__(specs, length * num_envs, num_envs, name)
        self.length = length

    def read(self) -> Nest:
        """A nest of `[length, num_envs, ...]`, oldest first if a multiple of `length` was added."""
        leading = [self.length, self.num_envs]
        return map_leaves(lambda x: tf.reshape(x, leading + x.shape.as_list()[1:]), self._columns)

    def flag_newest(self, field: Callable[[Nest], tf.Variable]) -> tf.Operation:
        """Sets the bool that `field` picks from an item, in every environment's newest item."""
        indices = (self._written - 1 - tf.range(self.num_envs, dtype=tf.int64)) % self.capacity
        return tf.scatter_update(field(self._columns), indices, [True] * self.num_envs).op


def merge_time(nest: Nest) -> Nest:
    """A nest of `[T, B, ...]` as `[T * B, ...]`."""
    return map_leaves(lambda x: tf.reshape(x, [-1, *x.shape.as_list()[2:]]), nest)
