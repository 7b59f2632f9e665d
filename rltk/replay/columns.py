"""The variables that hold a buffer's items."""

import tensorflow.compat.v1 as tf

from rltk.graph import state_variable
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.memory import require_memory


def make_columns(specs: Nest, rows: int, what: str, advice: str = "lower --replay_size") -> Nest:
    """A local variable of `[rows, ...]` for each spec. Refuses them if they would not fit."""
    row_bytes = sum(spec.shape.num_elements() * spec.dtype.size for spec in leaves(specs))
    require_memory(what, rows * row_bytes, advice)
    columns = [
        state_variable(f"column_{i}", [rows, *spec.shape.as_list()], spec.dtype, local=True)
        for i, spec in enumerate(leaves(specs))
    ]
    return pack_leaves(specs, columns)


def as_rows(column: tf.Variable, block: TensorLike, num_envs: int) -> tf.Tensor:
    """A `[T, num_envs, ...]` block as `[T * num_envs, ...]` rows of `column`."""
    shape = column.shape.as_list()[1:]
    block = tf.ensure_shape(tf.convert_to_tensor(block, column.dtype), [None, num_envs, *shape])
    return tf.reshape(block, [-1, *shape])


def write_rows(columns: Nest, indices: tf.Tensor, items: Nest, num_envs: int) -> tf.Operation:
    """Writes a nest of `[T, num_envs, ...]` at the `[T * num_envs]` `indices` of `columns`."""

    def write(column: tf.Variable, block: TensorLike) -> tf.Operation:
        return tf.scatter_update(column, indices, as_rows(column, block, num_envs)).op

    return tf.group(leaves(map_leaves(write, columns, items)))


def gather_rows(columns: Nest, indices: TensorLike) -> Nest:
    """Each column's rows at integer `indices` of any shape."""
    return pack_leaves(columns, [column.sparse_read(indices) for column in leaves(columns)])
