"""Variables that hold state, and what Sonnet needs to make its own in a v1 graph."""

import math
from collections.abc import Sequence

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
