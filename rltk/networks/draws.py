"""Making a network's stateful random ops, such as dropout's, draw from its key.

Under XLA a stateful op ignores its seed, and no checkpoint holds its state.
"""

import contextlib
import functools
import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_callbacks
from tensorflow.python.ops import control_flow_v2_func_graphs as control_flow

from rltk.graph import fold_in
from rltk.graph.types import TensorLike
from rltk.networks.effects import ancestors_among

_STATELESS: dict[str, Callable[..., tf.Tensor]] = {
    "RandomUniform": lambda key, dtype, shape: tf.random.stateless_uniform(shape, key, dtype=dtype),
    "RandomUniformInt": lambda key, dtype, shape, low, high: tf.random.stateless_uniform(
        shape, key, low, high, dtype
    ),
    "RandomStandardNormal": lambda key, dtype, shape: tf.random.stateless_normal(
        shape, key, dtype=dtype
    ),
    "TruncatedNormal": lambda key, dtype, shape: tf.random.stateless_truncated_normal(
        shape, key, dtype=dtype
    ),
    "Multinomial": lambda key, dtype, logits, count: tf.random.stateless_categorical(
        logits, count, key, dtype
    ),
}


class KeyedDraws:
    """The draws of one call of the network `name`, in the default graph."""

    def __init__(self, key: TensorLike, name: str) -> None:
        self._graph, self._key = tf.get_default_graph(), key
        # Twin critics share a key. Counts this far below 0 are not those of `split_key` or a step.
        self._counts = itertools.count(-(zlib.crc32(name.encode()) + 1 << 24))

    @contextlib.contextmanager
    def in_control_flow(self) -> Iterator[None]:
        """Replaces draws in loops and branches as they are made, since those cannot be edited."""
        callback = functools.partial(self._on_new_op)
        op_callbacks.add_op_callback(callback)
        try:
            yield
        finally:
            op_callbacks.remove_op_callback(callback)

    def replace_among(self, ops: Sequence[tf.Operation], results: Sequence[Any]) -> None:
        """Replaces the draws among `ops` that lead to `results`, which leaves initialisers out."""
        draws = [op for op in ops if op.type in _STATELESS]
        needed = ancestors_among(ops, results) if draws else set()
        for op in draws:
            # TF1's own kind of loop runs only in a session, where a stateful draw is sound.
            context = op._get_control_flow_context()
            if op in needed and (context is None or context.IsXLAContext()):
                old, new = op.outputs[0], self._stateless(op)
                for consumer in old.consumers():
                    for index, tensor in enumerate(consumer.inputs):
                        if tensor is old:
                            consumer._update_input(index, new)

    def _on_new_op(self, kind: str, _: Any, __: Any, outputs: Any, graph: Any, **___: Any) -> Any:
        if kind not in _STATELESS or graph is self._graph:
            return outputs
        iterations = []
        while isinstance(graph, control_flow.ControlFlowFuncGraph) and graph is not self._graph:
            if isinstance(graph, control_flow.WhileBodyFuncGraph):
                iterations.append(graph.get_operations()[0].outputs[0])
            graph = graph.outer_graph
        return [self._stateless(outputs[0].op, iterations)] if graph is self._graph else outputs

    def _stateless(self, op: tf.Operation, iterations: Sequence[tf.Tensor] = ()) -> tf.Tensor:
        key = functools.reduce(fold_in, iterations, fold_in(self._key, next(self._counts)))
        draw = _STATELESS[op.type](key, op.outputs[0].dtype, *op.inputs)
        draw.set_shape(op.outputs[0].shape)
        return draw
