"""Checks that still hold under XLA, which drops assertions and clamps indices."""

import contextlib
import sys
import traceback
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.watching import watching_ops

_NUMERICS = ("CheckNumerics", "CheckNumericsV2")
_GATHERS = ("GatherNd", "GatherV2", "ResourceGather")
KEPT_SCOPE = "kept_assertion"


class KeptAssertions:
    """Has each assertion that is traced in `keeping` note its failure in a variable.

    The indices of a gather in the user's own code are checked in the same way.

    Attributes:
        failed: That int32 variable: 0, or the number of the first to fail. It is in no collection,
            so run its initializer.
    """

    def __init__(self) -> None:
        self.failed = tf.Variable(
            0, trainable=False, collections=[], name="failed_assertion", use_resource=True
        )
        self._messages: list[str] = []

    def keeping(self) -> contextlib.AbstractContextManager[None]:
        return watching_ops(self._keep)

    def message(self, number: int) -> str:
        """What the assertion with this number says."""
        return self._messages[number - 1]

    def _keep(self, op_type: str, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        if op_type == "Assert":
            texts = [tf.get_static_value(x) for x in inputs[1:] if x.dtype == tf.string]
            message = b" ".join(text for x in texts if x is not None for text in np.ravel(x))
            self._require(inputs[0], message.decode(errors="replace"))
        elif op_type in _NUMERICS:
            message = outputs[0].op.get_attr("message")
            self._require(tf.is_finite(inputs[0]), message.decode(errors="replace"))
        elif op_type in _GATHERS and (place := _place_in_users_code()):
            indices = tf.cast(inputs[1], tf.int64)
            inside = (indices >= 0) & (indices < _index_limits(outputs[0].op))
            self._require(inside, f"the gather at {place} had an index out of range")

    def _require(self, holds: tf.Tensor, message: str) -> None:
        self._messages.append(message.strip() or "an assertion failed")
        with tf.name_scope(KEPT_SCOPE):
            earlier = self.failed.read_value()
            stays = tf.reduce_all(holds) | (earlier > 0)
            self.failed.assign(tf.where_v2(stays, earlier, len(self._messages)))


def loses_assertions(function: Any) -> bool:
    """Whether a `FunctionDef` has assertions that were not kept, as one traced earlier may."""
    nodes = function.node_def
    kept = sum(node.op == "AssignVariableOp" and KEPT_SCOPE in node.name for node in nodes)
    return sum(node.op in ("Assert", *_NUMERICS) for node in nodes) > kept


def _index_limits(op: tf.Operation) -> tf.Tensor:
    source = op.inputs[0]
    if op.type == "ResourceGather":
        sizes = tf.raw_ops.VariableShape(input=source, out_type=tf.int64)
        return sizes[op.get_attr("batch_dims")]
    sizes = tf.shape(source, out_type=tf.int64)
    return sizes[: tf.shape(op.inputs[1])[-1]] if op.type == "GatherNd" else sizes[op.inputs[2]]


def _place_in_users_code() -> str:
    """The file and line that called TensorFlow; empty if rltk did, whose indices are in range."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(("tensorflow.", __name__, watching_ops.__module__)):
            return "" if module.startswith("rltk.") else f"{frame.f_code.co_filename}:{line}"
    return ""
