"""Assertions that still hold under XLA, which drops them."""

import contextlib
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.watching import watching_ops


class KeptAssertions:
    """Has each assertion that is traced in `keeping` note its failure in a variable.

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
            holds, texts = inputs[0], [x for x in inputs[1:] if x.dtype == tf.string]
            known = [x for x in map(tf.get_static_value, texts) if x is not None]
            message = b" ".join(text for x in known for text in np.ravel(x))
        elif op_type in ("CheckNumerics", "CheckNumericsV2"):
            holds, message = (
                tf.reduce_all(tf.is_finite(inputs[0])),
                outputs[0].op.get_attr("message"),
            )
        else:
            return
        self._messages.append(message.decode(errors="replace").strip() or "an assertion failed")
        earlier = self.failed.read_value()
        self.failed.assign(tf.where_v2(holds | (earlier > 0), earlier, len(self._messages)))
