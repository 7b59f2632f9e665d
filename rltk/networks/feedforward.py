"""Builders that any network can use."""

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.nests import leaves
from rltk.graph.types import Nest, TensorLike


def flatten_nest(inputs: Nest) -> tf.Tensor:
    """Joins a nest of float `[B, ...]` tensors into one `[B, F]`."""
    parts = [tf.reshape(part, [-1, part.shape[1:].num_elements()]) for part in leaves(inputs)]
    return parts[0] if len(parts) == 1 else tf.concat(parts, axis=1)


def dueling(value: TensorLike, advantages: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """Q-values `[..., A]` whose mean is `value` `[...]` (Wang et al., 2016)."""
    with checked_arguments("dueling", name) as check:
        value = check.floats("value", value, "...")
        advantages = check.floats("advantages", advantages, "... A")
        return value[..., None] + advantages - tf.reduce_mean(advantages, -1, keepdims=True)
