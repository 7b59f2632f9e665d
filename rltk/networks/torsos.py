"""The default network, for vectors, images and nests of them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import split_key
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.networks import initializers
from rltk.networks.feedforward import flatten_nest
from rltk.networks.images import SMALLEST_SIDE, ImageReader
from rltk.networks.noisy import NoisyLinear

_ACTIVATIONS = {"relu": tf.nn.relu, "tanh": tf.tanh, "elu": tf.nn.elu}
# Filters, size and stride: Young and Tian (2019), and Mnih et al. (2015).
_LAYERS = {"small": ((16, 3, 1),), "large": ((32, 8, 4), (64, 4, 2), (64, 3, 1))}
_SMALLEST_SIDES = {"large": 36, "small": SMALLEST_SIDE}


class ConvTorso(snt.Module):
    """Unpadded ReLU convolutions from images `[B, H, W, C]` to features `[B, F]`.

    Args:
        layers: Each layer's number of filters, size and stride.
        name: Name of the module.
        weight_init: As for `FeedForward`.
    """

    def __init__(
        self,
        layers: Sequence[tuple[int, int, int]],
        name: str = "conv",
        *,
        weight_init: str = "normal",
    ) -> None:
        super().__init__(name=name)
        start = initializers.hidden_weights(weight_init)
        self._layers = [
            snt.Conv2D(filters, size, stride, padding="VALID", w_init=start, name=f"conv_{index}")
            for index, (filters, size, stride) in enumerate(layers)
        ]

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        for layer in self._layers:
            images = tf.nn.relu(layer(images))
        return flatten_nest(images)


class _NoisyMLP(snt.Module):
    def __init__(
        self, sizes: Sequence[int], activation: Callable[[tf.Tensor], tf.Tensor], name: str
    ) -> None:
        super().__init__(name=name)
        self._layers = [NoisyLinear(size, name=f"noisy_{i}") for i, size in enumerate(sizes)]
        self._activation = activation

    def __call__(self, features: tf.Tensor, key: TensorLike) -> tf.Tensor:
        count = len(self._layers)
        keys = [None] * count if key is None else split_key(key, count)
        for index, layer in enumerate(self._layers):
            features = layer(self._activation(features) if index else features, keys[index])
        return features


class FeedForward(snt.Module):
    """Encodes each part of a nest of float `[B, ...]` inputs, joins them and applies an MLP.

    Args:
        num_outputs: Width of the last, linear layer.
        hidden: Widths of the layers before it.
        activation: Their activation: "relu", "tanh" or "elu".
        convolutions: For pictures: "none", "small" (16 3x3 filters), "large" (the Atari
            network's three layers), or "auto" for the largest that suits the size.
        image_layout: Which parts are pictures. "channels_last": `[B, ..., H, W, C]`.
            "channels_first": `[B, ..., H, W]`. Both take `[B, H, W]` as grey. "auto" guesses from
            the shape. "as_is": only `[B, H, W, C]`. `None` is "as_is", with a warning where "auto"
            would differ.
        input_width: If not 0, each part gets a layer of its own, this wide, before they are joined.
        noisy: Make the MLP of `NoisyLinear` layers, which draw their weights when given a `key`.
        weight_init: "normal" is Sonnet's truncated normal. "orthogonal" has a gain of sqrt(2), and
            of 1 in the last layer (Saxe, McClelland and Ganguli, 2014).
            Noisy layers keep their own.
        output_scale: A factor on the last layer's first weights, unless it is noisy.
        name: Name of the module.
    """

    def __init__(
        self,
        num_outputs: int,
        hidden: Sequence[int] = (64, 64),
        *,
        activation: str = "relu",
        convolutions: str = "auto",
        image_layout: str | ImageReader | None = None,
        input_width: int = 0,
        noisy: bool = False,
        weight_init: str = "normal",
        output_scale: float = 1.0,
        name: str = "net",
    ) -> None:
        super().__init__(name=name)
        if convolutions not in ("auto", "none", *_LAYERS):
            raise ValueError(f"FeedForward: unknown `convolutions` {convolutions!r}")
        if activation not in _ACTIVATIONS:
            raise ValueError(f"FeedForward: unknown `activation` {activation!r}")
        if weight_init not in initializers.KINDS:
            raise ValueError(f"FeedForward: unknown `weight_init` {weight_init!r}")
        self._weight_init, self._start = weight_init, initializers.hidden_weights(weight_init)
        self._activation, self._convolutions = _ACTIVATIONS[activation], convolutions
        self._read_image = _as_reader(image_layout, convolutions)
        self._input_width = input_width
        self._noisy = noisy
        sizes = [*hidden, num_outputs]
        if noisy:
            self._mlp = _NoisyMLP(sizes, self._activation, name="mlp")
        else:
            self._mlp = snt.nets.MLP(sizes, self._start, activation=self._activation, name="mlp")
            self._mlp.submodules[-1].w_init = initializers.output_weights(weight_init, output_scale)

    def __call__(self, inputs: Nest, key: TensorLike = None) -> tf.Tensor:
        parts = [self._read_image(part) for part in leaves(inputs)]
        self._make_encoders(parts)
        encoded = [encode(part) for encode, part in zip(self._encoders, parts, strict=True)]
        return self._mlp(flatten_nest(encoded), *([key] if self._noisy else []))

    @snt.once
    def _make_encoders(self, parts: list[tf.Tensor]) -> None:
        if self._convolutions in _LAYERS and all(part.shape.rank != 4 for part in parts):
            raise ValueError(
                "FeedForward: convolutions need an input of [height, width, channels], or an "
                "image_layout that finds a picture"
            )
        self._encoders = []
        for index, part in enumerate(parts):
            kind = self._kind_for(part.shape.as_list()[1:])
            layers = [
                ConvTorso(_LAYERS[kind], f"conv_{index}", weight_init=self._weight_init)
                if kind in _LAYERS
                else flatten_nest
            ]
            if self._input_width:
                own = snt.Linear(self._input_width, w_init=self._start, name=f"input_{index}")
                layers += [own, self._activation]
            self._encoders.append(snt.Sequential(layers, name=f"part_{index}"))

    def _kind_for(self, shape: list[int]) -> str:
        if len(shape) != 3:
            return "none"
        if self._convolutions != "auto":
            return self._convolutions
        return next((k for k, side in _SMALLEST_SIDES.items() if min(shape[:2]) >= side), "none")


def with_image_layout(network: Callable[..., Any], layout: str) -> Callable[..., Any]:
    """`network` with this `image_layout`, if it is `FeedForward` or a partial of it that has none.

    Any other network is returned as it is. All that the result builds report a shape only once.
    """
    options = _default_network_options(network)
    if options is None or options.get("image_layout"):
        return network
    return functools.partial(network, image_layout=ImageReader(layout))


def with_output_scale(network: Callable[..., Any], scale: float) -> Callable[..., Any]:
    """As `with_image_layout`, for `output_scale`."""
    options = _default_network_options(network)
    if options is None or "output_scale" in options:
        return network
    return functools.partial(network, output_scale=scale)


def split_image_reading(
    network: Callable[..., Any], history: int
) -> tuple[Callable[[Nest], Nest], Callable[..., Any]]:
    """What to apply to each frame of a history, and the network to give the history to.

    Stacking mixes a picture's axes, so the default network's pictures are arranged before it.
    """
    options = _default_network_options(network)
    if options is None or history == 1:
        return lambda frame: frame, network
    reader = _as_reader(options.get("image_layout"), options.get("convolutions"))
    arrange = functools.partial(map_leaves, functools.partial(reader, in_history=True))
    return arrange, functools.partial(network, image_layout="as_is")


def _default_network_options(network: Any) -> dict[str, Any] | None:
    is_default = getattr(network, "func", network) is FeedForward
    return getattr(network, "keywords", {}) if is_default else None


def _as_reader(layout: str | ImageReader | None, convolutions: str | None) -> ImageReader:
    reader = layout if isinstance(layout, ImageReader) else ImageReader(layout)
    return ImageReader("as_is") if convolutions == "none" else reader
