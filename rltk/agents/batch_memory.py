"""Refusing a batch that would not fit in memory, whatever the network."""

import contextlib
from collections.abc import Iterator

import tensorflow.compat.v1 as tf

from rltk.memory import require_memory

_LAYER_OPS = ("MatMul", "BatchMatMulV2", "Conv2D")


@contextlib.contextmanager
def require_batch_memory(advice: str) -> Iterator[None]:
    """Raises `UserError` unless the training pass built inside, with static shapes, would fit."""
    graph = tf.get_default_graph()
    start = len(graph.get_operations())
    yield
    sizes = [
        ((tensor.shape.num_elements() or 0) * tensor.dtype.size, op.type)
        for op in graph.get_operations()[start:]
        for tensor in op.outputs
        if tensor.dtype.is_numeric
    ]
    # Each layer's output is kept for the gradient, and a few of the largest tensors live at once.
    kept = sum(size for size, kind in sizes if kind in _LAYER_OPS)
    largest = sorted(size for size, _ in sizes)[-4:]
    require_memory("a batch", max(kept + largest[-1], sum(largest)), advice)
