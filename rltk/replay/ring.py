"""Experience in a ring of graph variables."""

import tensorflow.compat.v1 as tf

from rltk.graph import state_variable
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.replay.columns import as_rows, gather_rows, make_columns


class Replay:
    """Keeps the latest items of `num_envs` streams, and samples them uniformly.

    Its variables are local ones: `tf.local_variables_initializer` starts them, and a default
    `Saver` skips them. In a compiled loop, add before sampling, or XLA copies the buffer.

    Args:
        specs: A nest of `tf.TensorSpec` for one item.
        capacity: Items kept, rounded up to a multiple of `num_envs`.
        num_envs: Streams that are written side by side.
        name: Name scope of the variables.
    """

    _ADVICE = "lower --replay_size"

    def __init__(self, specs: Nest, capacity: int, num_envs: int = 1, name: str = "replay") -> None:
        if capacity < 1 or num_envs < 1:
            raise ValueError(
                f"Replay: capacity {capacity} and num_envs {num_envs} must be positive"
            )
        self.num_envs = num_envs
        self.capacity = -(-capacity // num_envs) * num_envs
        with tf.name_scope(name):
            self._written = state_variable("written", local=True)
            what = f"a {name} of {capacity:,} transitions"
            self._columns = make_columns(specs, self.capacity, what, self._ADVICE)

    def size(self) -> tf.Tensor:
        """The int64 number of items held."""
        return tf.minimum(self._written.read_value(), self.capacity)

    def add(self, items: Nest) -> tf.Operation:
        """Writes a nest of `[T, num_envs, ...]` over the oldest items."""
        blocks = leaves(
            map_leaves(lambda v, block: as_rows(v, block, self.num_envs), self._columns, items)
        )
        count = tf.shape(blocks[0], out_type=tf.int64)[0]
        # A block longer than the ring would write some indices twice, in no fixed order.
        skipped = tf.maximum(count - self.capacity, 0)
        written = self._written.read_value()
        indices = (written + tf.range(skipped, count)) % self.capacity
        writes = [
            tf.scatter_update(column, indices, block[skipped:]).op
            for column, block in zip(leaves(self._columns), blocks, strict=True)
        ]
        return tf.group(writes, self._written.assign(written + count, read_value=False))

    def sample(self, batch_size: int, key: TensorLike) -> Nest:
        """A nest of `[batch_size, ...]`, drawn with replacement. Add something first."""
        return self.gather(self.sample_indices(batch_size, key))

    def sample_indices(self, batch_size: int, key: TensorLike) -> tf.Tensor:
        """The int64 `[batch_size]` indices of the items that `sample` draws."""
        return tf.random.stateless_uniform([batch_size], key, 0, self.size(), tf.int64)

    def gather(self, indices: TensorLike) -> Nest:
        """The items at integer `indices`."""
        return gather_rows(self._columns, indices)
