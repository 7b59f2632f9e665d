"""Variables that hold state, and what Sonnet and `tf.layers` need to make their own."""

import importlib
import math
import sys
import types
import warnings
from collections.abc import Sequence
from typing import Any

import sonnet as snt
import tensorflow.compat.v1 as tf

_LARGEST_CONSTANT = 2**16


def state_variable(
    name: str,
    shape: Sequence[int] = (),
    dtype: tf.DType = tf.int64,
    *,
    local: bool = False,
) -> tf.Variable:
    """A non-trainable resource variable of zeros, named under the current name scope.

    A `local` one joins `LOCAL_VARIABLES`, which a default `Saver` skips.
    """
    collection = tf.GraphKeys.LOCAL_VARIABLES if local else tf.GraphKeys.GLOBAL_VARIABLES
    return tf.Variable(
        lambda: _zeros(shape, dtype),
        trainable=False,
        collections=[collection],
        name=name,
        dtype=dtype,
        use_resource=True,
    )


def _zeros(shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
    if math.prod(tf.TensorShape(shape).as_list()) <= _LARGEST_CONSTANT:
        return tf.zeros(shape, dtype)
    # Constant folding would hold a second copy of `tf.zeros`, and fails past 2 GiB.
    return tf.raw_ops.Empty(shape=shape, dtype=dtype, init=True)


def enable_sonnet() -> None:
    """Lets Sonnet 2 modules be built in v1 graphs. Importing `rltk.graph` calls this.

    Sonnet checks for eager mode until it first finds it, so one eager module settles the matter.
    """
    with tf.compat.v2.__internal__.eager_context.eager_mode():
        snt.Module(name="eager")


class _LegacyKerasModule(types.ModuleType):
    """One of tf_keras's TF1 modules. The import takes a second, so it waits for the first use."""

    def __getattr__(self, name: str) -> Any:
        # Tools that walk `sys.modules` ask each one for names such as `__file__`.
        if name.startswith("_"):
            raise AttributeError(name)
        # The warning recommends `tf.keras`, which is Keras 3.
        warnings.filterwarnings("ignore", r"`tf\.(layers|nn\.rnn_cell)\.\w+` is deprecated")
        return getattr(importlib.import_module(self.__name__), name)


def enable_layers() -> None:
    """Makes `tf.compat.v1`'s `layers` and `nn.rnn_cell` work. Importing `rltk.graph` calls this.

    With Keras 3 they only raise, so they are pointed at tf_keras. `tf.keras` stays as it is.
    """
    layers, cells = (
        _LegacyKerasModule(f"tf_keras.api._v1.keras.__internal__.legacy.{name}")
        for name in ("layers", "rnn_cell")
    )
    # TensorFlow runs this package's source once for each path that leads to it.
    for v1 in (tf, tf.compat.v1, importlib.import_module("tensorflow").compat.v1):
        v1.layers, v1.nn.rnn_cell = layers, cells
    for name, module in {"layers": layers, "nn": tf.nn, "nn.rnn_cell": cells}.items():
        sys.modules[f"tensorflow.compat.v1.{name}"] = module


enable_layers()
