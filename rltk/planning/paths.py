"""Walkers' paths as one shared tree, so that a clone copies an index and not a whole path."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import where_rows
from rltk.planning.loops import repeat_while


class Tree(NamedTuple):
    """Moves as `[2 * L, N, ...]`, for paths of up to L. The first `rows` are in use.

    A node is a move's index when the first two axes are flattened. Its parent is the move before.
    """

    actions: tf.Tensor
    repeats: tf.Tensor
    parents: tf.Tensor
    rows: tf.Tensor

    @classmethod
    def empty(cls, action: tf.TensorSpec, length: int, walkers: int) -> "Tree":
        counts = tf.zeros([2 * length, walkers], tf.int32)
        actions = tf.zeros([2 * length, walkers, *action.shape.as_list()], action.dtype)
        return cls(actions, counts, counts, tf.constant(0))

    def has_room(self) -> tf.Tensor:
        return self.rows < self.parents.shape.as_list()[0]

    def grow(
        self, action: tf.Tensor, repeats: tf.Tensor, parents: tf.Tensor
    ) -> tuple["Tree", tf.Tensor]:
        """The tree with one more move for each walker, and those moves' `[N]` nodes."""
        count, row = self.parents.shape.as_list()[1], tf.reshape(self.rows, [1, 1])
        columns = (
            tf.tensor_scatter_nd_update(column, row, values[None])
            for column, values in zip(self[:3], (action, repeats, parents), strict=True)
        )
        return Tree._make([*columns, self.rows + 1]), self.rows * count + tf.range(count)

    def prune(self, nodes: tf.Tensor, moves: tf.Tensor) -> tuple["Tree", tf.Tensor]:
        """Only the paths of `[N]` `moves` that end at `nodes`, and their new last nodes.

        Each path gets a column, from its first move down, and is padded with zeros.
        """
        size, count = self.parents.shape.as_list()
        flat = [tf.reshape(x, [size * count, *x.shape.as_list()[2:]]) for x in self[:3]]

        def step_back(state: tuple[Tree, tf.Tensor]) -> tuple[Tree, tf.Tensor]:
            tree, nodes = state
            row = tree.rows - 1
            action, repeats, parents = (tf.gather(column, nodes) for column in flat)
            move = action, repeats, parents
            nothing = tf.zeros_like(action), tf.zeros_like(repeats), nodes
            action, repeats, nodes = where_rows(moves > row, move, nothing)
            above = tf.maximum(row - 1, 0) * count + tf.range(count)
            tree, _ = tree._replace(rows=row).grow(action, repeats, above)
            return tree._replace(rows=row), nodes

        rows = tf.reduce_max(moves)
        start = Tree._make([*map(tf.zeros_like, self[:3]), rows]), nodes
        tree, _ = repeat_while(lambda state: state[0].rows > 0, step_back, start)
        return tree._replace(rows=rows), tf.maximum(moves - 1, 0) * count + tf.range(count)
