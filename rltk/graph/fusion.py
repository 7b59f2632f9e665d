"""Compiling with XLA, and keeping it from computing one thing many times."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_util

from rltk.graph.types import Nest


def computed_once(x: tf.Tensor) -> tf.Tensor:
    """`x`, stored in memory, as is its gradient.

    XLA copies a chain of elementwise ops into each op that reads it, but never across a `cond`.
    """
    # Outside a function nothing is compiled, and a tape could not differentiate a v1 `cond`.
    if not tf.compat.v2.inside_function():
        return x
    first = tf.reduce_sum(tf.reshape(tf.stop_gradient(x), [-1])[:1])
    always = tf.equal(first, first) | tf.is_nan(first)
    return tf.ensure_shape(tf.cond(always, lambda: x, lambda: -x), x.shape)


def compiled(function: Callable[..., Nest]) -> Any:
    """`function`, compiled by XLA. Make its variables first."""
    return tf.function(function, autograph=False, jit_compile=True)


def is_compiling() -> bool:
    """Whether the ops that are built now belong to a function that XLA must compile."""
    return control_flow_util.GraphOrParentsInXlaContext(tf.get_default_graph())
