"""Seeing each op as it is built, also inside functions and loops."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_callbacks

Watcher = Callable[[str, tuple[Any, ...], tuple[Any, ...]], list[tf.Tensor] | None]
"""Takes an op's type, inputs and outputs. It may return other outputs to take their place."""


@contextlib.contextmanager
def watching_ops(watcher: Watcher) -> Iterator[None]:
    """Calls `watcher` for each op that this thread adds to a graph, but for the watcher's own."""

    def callback(op_type: str, inputs: Any, _: Any, outputs: Any, **place: Any) -> Any:
        replaced = None if place["graph"] is None else watcher(op_type, inputs, outputs)
        # The next callback gets what this one returns. Eager ops must get `None`.
        return None if place["graph"] is None else replaced or outputs

    op_callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        op_callbacks.remove_op_callback(callback)
