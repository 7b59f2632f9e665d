"""The default network, for vectors, images and nests of them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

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
        layer_norm: Normalise the channels of each pixel before each ReLU.
    """

    def __init__(
        self,
        layers: Sequence[tuple[int, int, int]],
        name: str = "conv",
        *,
        weight_init: str = "normal",
        layer_norm: bool = False,
    ) -> None:
        super().__init__(name=name)
        start = initializers.hidden_weights(weight_init)
        self._layers = [
            snt.Conv2D(filters, size, stride, padding="VALID", w_init=start, name=f"conv_{index}")
            for index, (filters, size, stride) in enumerate(layers)
        ]
        self._norms = _norms(len(layers), layer_norm)

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        for layer, norm in zip(self._layers, self._norms, strict=True):
            images = tf.nn.relu(norm(layer(images)))
        return flatten_nest(images)


def _norms(count: int, layer_norm: bool) -> list[Callable[[tf.Tensor], tf.Tensor]]:
    if not layer_norm:
        return [lambda values: values] * count
    return [snt.LayerNorm(-1, True, True, name=f"norm_{index}") for index in range(count)]


class _MLP(snt.Module):
    """Dense layers, with the variable names of Sonnet's MLP."""

    def __init__(
        self,
        sizes: Sequence[int],
        starts: Sequence[snt.initializers.Initializer | None],
        activation: Callable[[tf.Tensor], tf.Tensor],
        *,
        noisy: bool,
        layer_norm: bool,
    ) -> None:
        super().__init__(name="mlp")
        self._layers = [
            NoisyLinear(size, name=f"noisy_{index}")
            if noisy
            else snt.Linear(size, w_init=start, name=f"linear_{index}")
            for index, (size, start) in enumerate(zip(sizes, starts, strict=True))
        ]
        self._norms = _norms(len(sizes) - 1, layer_norm)
        self._activation, self._noisy = activation, noisy

    def __call__(self, features: tf.Tensor, key: TensorLike) -> tf.Tensor:
        count = len(self._layers)
        keys = split_key(key, count) if self._noisy and key is not None else None
        for index, layer in enumerate(self._layers):
            if index:
                features = self._activation(self._norms[index - 1](features))
            features = layer(features) if keys is None else layer(features, keys[index])
        return features


class FeedForward(snt.Module):
    """Encodes each part of a nest of float `[B, ...]` inputs, joins them and applies an MLP.

    Args:
        num_outputs: Width of the last, linear layer.
        hidden: Widths of the layers before it.
        activation: Their activation: "relu", "tanh" or "elu".
        convolutions: For pictures: "none", "small" (16 3x3 filters), "large" (the Atari
            network's three layers), "auto" for the largest that suits the size, or each layer's
            number of filters, size and stride.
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
        layer_norm: Normalise each convolution and hidden layer before its activation (Ba, Kiros and
            Hinton, 2016). "dense" leaves out the convolutions, where it costs most.
        name: Name of the module.
    """

    def __init__(
        self,
        num_outputs: int,
        hidden: Sequence[int] = (64, 64),
        *,
        activation: str = "relu",
        convolutions: str | Sequence[tuple[int, int, int]] = "auto",
        image_layout: str | ImageReader | None = None,
        input_width: int = 0,
        noisy: bool = False,
        weight_init: str = "normal",
        output_scale: float = 1.0,
        layer_norm: bool | Literal["dense"] = False,
        name: str = "net",
    ) -> None:
        super().__init__(name=name)
        if isinstance(convolutions, str) and convolutions not in ("auto", "none", *_LAYERS):
            raise ValueError(f"FeedForward: unknown `convolutions` {convolutions!r}")
        if activation not in _ACTIVATIONS:
            raise ValueError(f"FeedForward: unknown `activation` {activation!r}")
        if weight_init not in initializers.KINDS:
            raise ValueError(f"FeedForward: unknown `weight_init` {weight_init!r}")
        self._weight_init, self._start = weight_init, initializers.hidden_weights(weight_init)
        self._activation, self._convolutions = _ACTIVATIONS[activation], convolutions
        self._read_image = _as_reader(image_layout, convolutions)
        self._input_width, self._layer_norm = input_width, layer_norm
        if layer_norm not in (False, True, "dense"):
            raise ValueError(f"FeedForward: unknown `layer_norm` {layer_norm!r}")
        starts = [self._start] * len(hidden) + [
            initializers.output_weights(weight_init, output_scale)
        ]
        self._mlp = _MLP(
            [*hidden, num_outputs],
            starts,
            self._activation,
            noisy=noisy,
            layer_norm=bool(layer_norm),
        )

    def __call__(self, inputs: Nest, key: TensorLike = None) -> tf.Tensor:
        parts = [self._read_image(part) for part in leaves(inputs)]
        self._make_encoders(parts)
        encoded = [encode(part) for encode, part in zip(self._encoders, parts, strict=True)]
        return self._mlp(flatten_nest(encoded), key)

    @snt.once
    def _make_encoders(self, parts: list[tf.Tensor]) -> None:
        if self._convolutions not in ("auto", "none") and all(
            part.shape.rank != 4 for part in parts
        ):
            raise ValueError(
                "FeedForward: convolutions need an input of [height, width, channels], or an "
                "image_layout that finds a picture"
            )
        self._encoders = []
        for index, part in enumerate(parts):
            layers = [flatten_nest]
            if convolutions := self._convolutions_for(part.shape.as_list()[1:]):
                options: dict[str, Any] = {
                    "weight_init": self._weight_init,
                    "layer_norm": self._layer_norm not in (False, "dense"),
                }
                layers = [ConvTorso(convolutions, f"conv_{index}", **options)]
            if self._input_width:
                own = snt.Linear(self._input_width, w_init=self._start, name=f"input_{index}")
                layers += [own, self._activation]
            self._encoders.append(snt.Sequential(layers, name=f"part_{index}"))

    def _convolutions_for(self, shape: list[int]) -> Sequence[tuple[int, int, int]]:
        kind = self._convolutions if len(shape) == 3 else "none"
        if kind == "auto":
            kind = next(
                (k for k, side in _SMALLEST_SIDES.items() if min(shape[:2]) >= side), "none"
            )
        layers = _LAYERS.get(kind, ()) if isinstance(kind, str) else kind
        side = min(shape[:2], default=0)
        for number, (_, size, stride) in enumerate(layers, 1):
            if size > side:
                raise ValueError(
                    f"FeedForward: the filters of convolution {number} are {size} wide, but only "
                    f"{side} of the picture's {min(shape[:2])} pixels are left for them"
                )
            side = (side - size) // stride + 1
        return layers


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


def _as_reader(layout: str | ImageReader | None, convolutions: Any) -> ImageReader:
    reader = layout if isinstance(layout, ImageReader) else ImageReader(layout)
    return ImageReader("as_is") if convolutions == "none" else reader
