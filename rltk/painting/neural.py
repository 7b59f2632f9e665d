"""A renderer that is learned from the reference raster."""

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import best_effort_shape


class NeuralRenderer(snt.Module):
    """From shapes `[B, K, F]` to alpha maps `[B, K, size, size]` (Huang, Heng and Zhou, 2019).

    Dense layers make a map an eighth as wide, and three pixel shuffles enlarge it. At a `size` of
    128 its dense layers are the paper's.

    Args:
        size: A multiple of 8.
        name: Name of the module.
    """

    def __init__(self, size: int, name: str = "renderer") -> None:
        super().__init__(name=name)
        if size < 8 or size % 8:
            raise ValueError(f"NeuralRenderer: `size` must be a multiple of 8, got {size}")
        self._size, side = size, size // 8
        widths = [max(256, size * factor) for factor in (4, 8, 16)]
        self._dense = snt.nets.MLP([*widths, 16 * side**2], activate_final=True, name="dense")
        self._rounds = [
            [snt.Conv2D(width, 3, name=f"conv_{index}_{i}") for i, width in enumerate(pair)]
            for index, pair in enumerate(((32, 32), (16, 16), (8, 4)))
        ]

    def __call__(self, shapes: tf.Tensor) -> tf.Tensor:
        batch, strokes, fields = best_effort_shape(shapes, 3)
        x = self._dense(4 * tf.reshape(shapes, [-1, fields]) - 2)
        x = tf.reshape(x, [-1, self._size // 8, self._size // 8, 16])
        for first, second in self._rounds:
            x = tf.depth_to_space(second(tf.nn.relu(first(x))), 2)
        # Most of a map is empty. Starting there spares the sigmoid a lasting overshoot.
        return tf.reshape(tf.sigmoid(x - 2), [batch, strokes, self._size, self._size])
