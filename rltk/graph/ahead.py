"""Finding the part of a step's graph that can be computed for many steps ahead."""

import enum
from collections.abc import Sequence

import tensorflow.compat.v1 as tf

# Beyond these, feeding the values would cost more than computing them.
_MOST_TENSORS, _MOST_BYTES = 8, 4096


class _Kind(enum.IntEnum):
    CONSTANT = 0
    AHEAD = 1
    LATE = 2


class Ahead:
    """The tensors behind `outputs` that follow from `key` and the `step` variable alone.

    These are a policy's draws and schedules. Fed to a session, they spare it the ops behind them.

    Attributes:
        tensors: What to feed in place of `key`; `None` if the graph cannot be cut in that way.
    """

    def __init__(self, outputs: Sequence[tf.Tensor], key: tf.Tensor, step: tf.Variable) -> None:
        self._key, self._handle, self._kinds = key, step.handle, dict[tf.Operation, _Kind]()
        for op in dependencies([output.op for output in outputs]):
            self._kinds[op] = self._kind_of(op)
        late = [op for op, kind in self._kinds.items() if kind is _Kind.LATE]
        used = [*outputs, *(tensor for op in late for tensor in op.inputs)]
        found = {x.ref(): x for x in used if self._kinds[x.op] is _Kind.AHEAD}.values()
        waits = any(self._kinds[x] is _Kind.AHEAD for op in late for x in op.control_inputs)
        is_cut = not waits and not any(tensor is self._handle for tensor in used)
        self.tensors = list(found) if is_cut and _are_small(list(found)) else None

    def for_steps(self, steps: tf.Tensor, keys: tf.Tensor) -> list[tf.Tensor]:
        """Inside a function: each of `tensors` as `[T, ...]`, for `[T]` steps and `[T, 2]` keys."""
        assert self.tensors is not None
        tensors, count = self.tensors, steps.shape.num_elements()

        def add_row(index: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[object, ...]:
            values = self._copy(tensors, steps[index], keys[index])
            return index + 1, [x.write(index, row) for x, row in zip(arrays, values, strict=True)]

        arrays = [tf.TensorArray(x.dtype, count, element_shape=x.shape) for x in tensors]
        arrays = tf.while_loop(lambda index, _: index < count, add_row, (0, arrays))[1]
        return [array.stack() for array in arrays]

    def _reads_step(self, op: tf.Operation) -> bool:
        return op.type == "ReadVariableOp" and op.inputs[0] is self._handle

    def _kind_of(self, op: tf.Operation) -> _Kind:
        if op is self._key.op or self._reads_step(op):
            return _Kind.AHEAD
        calls = any(attribute.type in ("func", "list(func)") for attribute in op.op_def.attr)
        if op.op_def.is_stateful or calls or op.type.startswith(("Placeholder", "Switch", "Enter")):
            return _Kind.LATE
        # A source that has no kind yet is the back edge of a v1 loop.
        kinds = (self._kinds.get(source, _Kind.LATE) for source in _sources(op))
        return max(kinds, default=_Kind.CONSTANT)

    def _copy(self, tensors: list[tf.Tensor], step: tf.Tensor, key: tf.Tensor) -> list[tf.Tensor]:
        """`tensors`, built again in the default graph from this `step` and `key`."""
        ops = [op for op in dependencies([x.op for x in tensors]) if op is not self._handle.op]
        program, inputs = tf.GraphDef(), {}
        for op in ops:
            if op is self._key.op or self._reads_step(op):
                node = program.node.add(name=op.name, op="Placeholder")
                node.attr["dtype"].type = op.outputs[0].dtype.as_datatype_enum
                inputs[op.outputs[0].name] = key if op is self._key.op else step
            else:
                program.node.append(op.node_def)
        return tf.import_graph_def(program, inputs, [x.name for x in tensors]) if tensors else []


def _are_small(tensors: list[tf.Tensor]) -> bool:
    if len(tensors) > _MOST_TENSORS or not all(x.shape.is_fully_defined() for x in tensors):
        return False
    return sum(x.shape.num_elements() * x.dtype.size for x in tensors) <= _MOST_BYTES


def dependencies(ops: list[tf.Operation]) -> list[tf.Operation]:
    """`ops` and all that they need, in the order in which they were built."""
    seen, waiting = set(ops), list(ops)
    while waiting:
        fresh = set(_sources(waiting.pop())) - seen
        seen |= fresh
        waiting += fresh
    return [op for op in ops[0].graph.get_operations() if op in seen] if ops else []


def _sources(op: tf.Operation) -> list[tf.Operation]:
    return [*(tensor.op for tensor in op.inputs), *op.control_inputs]
