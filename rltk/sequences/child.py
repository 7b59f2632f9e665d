"""A small image classifier whose architectures all share one set of weights."""

import functools

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker
from rltk.graph.types import TensorLike

OPERATIONS = ("identity", "conv1", "conv3", "conv5", "mean3", "max3")
"""What a branch of a `ChildNetwork` may be."""


class ChildNetwork(snt.Module):
    """From images `[B, H, W, C]` and integer `choices` `[layers * branches]` to logits `[B, K]`.

    A layer sums its branches, each one of `OPERATIONS`, and only the chosen ones are computed. The
    last features are averaged over the image, so what the network can see depends on its choices.

    Args:
        classes: K.
        layers: Their number.
        branches: In each layer.
        width: Channels.
        name: Name of the module.
    """

    def __init__(
        self, classes: int, layers: int = 4, branches: int = 1, width: int = 16, name: str = "child"
    ) -> None:
        super().__init__(name=name)
        self._branches, self._width = branches, width
        self._stem, self._output = (
            snt.Conv2D(width, 2, 2, name="stem"),
            snt.Linear(classes, name="output"),
        )
        self._convolutions = [
            [snt.Conv2D(width, size, name=f"conv{size}_{index}") for size in (1, 3, 5)]
            for index in range(layers * branches)
        ]
        # A branch of a `switch_case` cannot make variables.
        for convolution in tf.nest.flatten(self._convolutions):
            convolution(tf.zeros([1, 1, 1, width]))

    def __call__(self, images: TensorLike, choices: TensorLike) -> tf.Tensor:
        check, count = ArgumentChecker("ChildNetwork"), len(self._convolutions)
        x = _normalized(self._stem(check.floats("images", images, "B H W C")))
        choices = check.integers(
            "choices", choices, str(count), minimum=0, maximum=len(OPERATIONS) - 1
        )
        for start in range(0, count, self._branches):
            branches = range(start, start + self._branches)
            x = _normalized(tf.add_n([self._branch(x, i, choices[i]) for i in branches]))
        return self._output(tf.reduce_mean(tf.nn.relu(x), [1, 2]))

    def _branch(self, x: tf.Tensor, index: int, choice: tf.Tensor) -> tf.Tensor:
        convolutions = [lambda f=f: x + f(tf.nn.relu(x)) for f in self._convolutions[index]]
        pools = [functools.partial(f, x, 3, 1, "SAME") for f in (tf.nn.avg_pool, tf.nn.max_pool)]
        return tf.switch_case(tf.cast(choice, tf.int32), [lambda: x, *convolutions, *pools])


def _normalized(x: tf.Tensor) -> tf.Tensor:
    """Each example by its own statistics, since moving ones would suit no single architecture."""
    x -= tf.reduce_mean(x, [1, 2], keepdims=True)
    return x * tf.rsqrt(tf.reduce_mean(tf.square(x), [1, 2, 3], keepdims=True) + 1e-5)
