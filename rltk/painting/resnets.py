"""The ResNet-18 actor and critic of Huang, Heng and Zhou (2019)."""

from collections.abc import Callable

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.networks import BatchNorm
from rltk.painting.brushes import Brush
from rltk.painting.weight_norm import LearnedFloor, WeightNormLayer

_STAGES, _BLOCKS = 4, 2
_Layer = Callable[[tf.Tensor], tf.Tensor]


class _Convolution(snt.Module):
    """A padded convolution with no activation, under batch or weight normalisation."""

    def __init__(self, width: int, size: int, stride: int, batch_norm: bool, name: str) -> None:
        super().__init__(name=name)
        # A CPU takes few updates, so the averages must follow the weights closely.
        self._norm = BatchNorm(decay=0.9) if batch_norm else None
        self._filters: _Layer = (
            snt.Conv2D(width, size, stride, with_bias=False, name="filters")
            if batch_norm
            else WeightNormLayer(width, "filters", size, stride=stride, is_last=True)
        )

    def __call__(self, x: tf.Tensor, is_training: bool) -> tf.Tensor:
        x = self._filters(x)
        return self._norm(x, is_training) if self._norm else x


class _Block(snt.Module):
    def __init__(self, width: int, stride: int, batch_norm: bool, name: str) -> None:
        super().__init__(name=name)
        self._first = _Convolution(width, 3, stride, batch_norm, "first")
        self._second = _Convolution(width, 3, 1, batch_norm, "second")
        self._skip = _Convolution(width, 1, stride, batch_norm, "skip") if stride > 1 else None
        self._inner, self._outer = (_activation(batch_norm, name) for name in ("inner", "outer"))

    def __call__(self, x: tf.Tensor, is_training: bool) -> tf.Tensor:
        change = self._second(self._inner(self._first(x, is_training)), is_training)
        return self._outer(change + (self._skip(x, is_training) if self._skip else x))


class _ResNet18(snt.Module):
    """Pictures `[B, W, W, C]` to features `[B, 8 * width]`. The stem and each stage halve W."""

    def __init__(self, width: int, batch_norm: bool) -> None:
        super().__init__(name="resnet")
        self._stem = _Convolution(width, 3, 2, batch_norm, "stem")
        self._activate = _activation(batch_norm, "stem_floor")
        self._blocks = [
            _Block(width * 2**stage, 1 if block else 2, batch_norm, f"block_{stage}_{block}")
            for stage in range(_STAGES)
            for block in range(_BLOCKS)
        ]

    def __call__(self, x: tf.Tensor, is_training: bool = False) -> tf.Tensor:
        x = self._activate(self._stem(x, is_training))
        for block in self._blocks:
            x = block(x, is_training)
        return tf.reduce_mean(x, [1, 2])


def _activation(batch_norm: bool, name: str) -> _Layer:
    return tf.nn.relu if batch_norm else LearnedFloor(name)


class ResNetActor(snt.Module):
    """From `actor_input` `[B, W, W, C]` to strokes `[B, K, S]` in [0, 1], with batch norm.

    Args:
        brush: What the strokes are for.
        strokes: K.
        width: Filters in the first of the four stages. Each later stage has twice as many.
        name: Name of the module.
    """

    def __init__(self, brush: Brush, strokes: int, width: int = 64, name: str = "actor") -> None:
        super().__init__(name=name)
        self._shape = [-1, strokes, brush.stroke_size]
        self._torso = _ResNet18(width, batch_norm=True)
        self._output = snt.Linear(strokes * brush.stroke_size, name="output")

    def __call__(self, inputs: tf.Tensor, is_training: bool = False) -> tf.Tensor:
        return tf.reshape(tf.sigmoid(self._output(self._torso(inputs, is_training))), self._shape)


class ResNetCritic(snt.Module):
    """A `Critic` with weight norm and learned floors. It gives a multiple of the canvas's error.

    Args:
        width: As for `ResNetActor`.
        name: Name of the module.
    """

    def __init__(self, width: int = 64, name: str = "critic") -> None:
        super().__init__(name=name)
        self._torso = _ResNet18(width, batch_norm=False)
        self._with_action = WeightNormLayer(8 * width, "with_action")
        self._output = WeightNormLayer(1, "output", is_last=True, gain=0.0)

    def __call__(self, inputs: tf.Tensor, action: tf.Tensor | None = None) -> tf.Tensor:
        """The arguments are as for `Critic`."""
        features = self._torso(inputs)
        if action is not None:
            features = self._with_action(tf.concat([features, 4 * action - 2], 1))
        error = tf.reduce_mean(tf.square(inputs[..., 3:6] - inputs[..., 6:9]), [1, 2, 3])
        return self._output(features)[:, 0] * error
