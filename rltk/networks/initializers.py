"""How the default network's weights start."""

import math
from collections.abc import Sequence

import sonnet as snt
import tensorflow.compat.v1 as tf

KINDS = ("normal", "orthogonal")


class _Normal(snt.initializers.Initializer):
    """Sonnet's own start for a dense layer, times `scale`."""

    def __init__(self, scale: float) -> None:
        self._scale = scale

    def __call__(self, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
        deviation = self._scale / math.sqrt(shape[0])
        return snt.initializers.TruncatedNormal(stddev=deviation)(shape, dtype)


def hidden_weights(kind: str) -> snt.initializers.Initializer | None:
    """For a layer that an activation follows; `None` is Sonnet's own."""
    return snt.initializers.Orthogonal(math.sqrt(2)) if kind == "orthogonal" else None


def output_weights(kind: str, scale: float) -> snt.initializers.Initializer:
    """For a last, dense layer."""
    return snt.initializers.Orthogonal(scale) if kind == "orthogonal" else _Normal(scale)
