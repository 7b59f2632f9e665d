"""Gradient steps that can themselves be differentiated."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

from rltk.graph.checks import checked_arguments
from rltk.graph.nests import map_leaves
from rltk.graph.precision import widened
from rltk.graph.types import Nest, TensorLike


def adapt(
    loss: Callable[[Nest], tf.Tensor],
    weights: Nest,
    rate: TensorLike,
    steps: int = 1,
    *,
    first_order: bool = False,
    name: str | None = None,
) -> Nest:
    """`weights` after gradient descent, as tensors: MAML's inner loop (Finn et al., 2017).

    Args:
        loss: From a nest like `weights` to the loss, which is summed.
        weights: A nest of float tensors or variables. They are not changed.
        rate: A scalar.
        steps: They are unrolled.
        first_order: Treat the gradients as constants.
        name: Name scope.
    """
    with checked_arguments("adapt", name, widen=True) as check:
        weights = map_leaves(tf.convert_to_tensor, weights)
        rate = check.floats("rate", rate, "", like=tf.nest.flatten(weights)[0])
        check.integers("steps", steps, "", minimum=0)
        # Small steps would be lost in half-precision weights, so they add up in float32.
        exact = map_leaves(widened, weights)
        for _ in range(steps):
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(weights)
                value = loss(weights)
            slopes = tape.gradient(value, weights, unconnected_gradients="zero")
            slopes = map_leaves(tf.stop_gradient if first_order else tf.convert_to_tensor, slopes)
            exact = map_leaves(lambda weight, slope: weight - rate * widened(slope), exact, slopes)
            weights = map_leaves(lambda new, old: tf.cast(new, old.dtype), exact, weights)
        return weights
