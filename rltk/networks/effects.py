"""What the ops of one network call do to variables."""

from collections.abc import Iterable, Sequence

import tensorflow.compat.v1 as tf

_WRITE_PREFIXES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign")


def writes_among(
    ops: Sequence[tf.Operation], variables: Iterable[tf.Variable]
) -> list[tf.Operation]:
    """The `ops` that change a variable, other than the initialisers of `variables`."""
    initialisers = {variable.initializer for variable in variables}
    return [op for op in ops if op.type.startswith(_WRITE_PREFIXES) and op not in initialisers]


def ancestors_among(ops: Sequence[tf.Operation], results: Iterable[object]) -> set[tf.Operation]:
    """The `ops` that `results`, which are tensors or ops, need by a path within `ops`."""
    pending: list[tf.Operation] = [getattr(result, "op", result) for result in results]
    own, found = set(ops), set()
    while pending:
        op = pending.pop()
        if op in own and op not in found:
            found.add(op)
            pending += [tensor.op for tensor in op.inputs] + op.control_inputs
    return found


def adopt_loose_writes(
    ops: Sequence[tf.Operation], writes: Sequence[tf.Operation], updates: Iterable[object]
) -> list[tf.Operation]:
    """The `writes` that none of `updates` leads to, made to run in the order they were written.

    Code written for eager mode, such as Sonnet's batch norm, assigns without returning an op and
    relies on program order. A session would skip those assignments.
    """
    covered = ancestors_among(ops, updates)
    loose = [op for op in writes if op not in covered]
    for handle in {op.inputs[0].ref() for op in loose}:
        users = [op for op in ops if any(tensor.ref() == handle for tensor in op.inputs)]
        users = [op for op in users if op in writes or op.type == "ReadVariableOp"]
        for index, op in enumerate(users):
            op._add_control_inputs([x for x in users[:index] if x in writes or op in writes])
    return loose


def reference_weights_among(ops: Sequence[tf.Operation]) -> list[tf.Variable]:
    """The trainable variables of TF1's old, non-resource kind that `ops` read."""
    sources = {tensor.op for op in ops for tensor in op.inputs}
    sources |= {op.inputs[0].op for op in sources if op.type == "Identity"}
    sources = {op for op in sources if op.type == "VariableV2"}
    return [variable for variable in tf.trainable_variables() if sources and variable.op in sources]
