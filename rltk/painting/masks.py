"""Masks: which parts of a picture matter most."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError, describe_failure, missing_extra
from rltk.files import PathLike, user_path
from rltk.graph import checked_arguments
from rltk.graph.types import TensorLike
from rltk.settings.loading import load_callable

_RESNET = "timm/resnet18.a1_in1k"
_RESNET_SIDE, _RESNET_MEAN, _RESNET_STD = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_RESNET_BLOCKS = ("layer1.0", "layer1.1", "layer2.0", "layer2.1")
_FLAT = 1e-5


def rescale_mask(weights: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """Stretches each of `weights` `[B, H, W]` over [0, 1]. A constant one becomes all ones."""
    with checked_arguments("rescale_mask", name) as check:
        weights = check.floats("weights", weights, "B H W")
        weights -= tf.reduce_min(weights, [1, 2], keepdims=True)
        span = tf.reduce_max(weights, [1, 2], keepdims=True)
        return tf.where_v2(span < _FLAT, tf.ones_like(weights), weights / tf.maximum(span, _FLAT))


def edge_mask(images: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """`[B, H, W]` in [0, 1]: the strength of the Sobel edges of `images` `[B, H, W, C]`."""
    with checked_arguments("edge_mask", name) as check:
        images = check.floats("images", images, "B H W C")
        padded = tf.pad(images, [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
        down, across = padded[:, 2:] - padded[:, :-2], padded[:, :, 2:] - padded[:, :, :-2]
        down = down[:, :, 2:] + 2 * down[:, :, 1:-1] + down[:, :, :-2]
        across = across[:, 2:] + 2 * across[:, 1:-1] + across[:, :-2]
        return rescale_mask(tf.sqrt(tf.reduce_sum(down * down + across * across, -1)))


class SaliencyMask:
    """From RGB float32 images `[B, H, W, 3]` in [0, 1] to masks `[B, H, W]`: the summed features of
    ResNet-18's second stage (He et al., 2016). It needs the `saliency` extra.

    Args:
        path: timm's weights as a `.safetensors` file. By default, fetched from Hugging Face.
    """

    def __init__(self, path: PathLike | None = None) -> None:
        self._path, self._weights = path, _load_resnet(path)

    def __call__(self, images: TensorLike) -> tf.Tensor:
        with checked_arguments("SaliencyMask") as check:
            images = check.floats("images", images, "B H W 3")
            x = tf.image.resize_bilinear(images, [_RESNET_SIDE] * 2, half_pixel_centers=True)
            try:
                features = self._features((x - _RESNET_MEAN) / _RESNET_STD)
            except (KeyError, ValueError) as error:
                raise UserError(f"{self._path} is not timm's ResNet-18: {error}") from error
            total = tf.reduce_sum(features, -1, keepdims=True)
            size = tf.shape(images)[1:3]
            return rescale_mask(tf.compat.v2.image.resize(total, size, antialias=True)[..., 0])

    def _features(self, x: tf.Tensor) -> tf.Tensor:
        x = _padded(tf.nn.relu(self._layer(x, "conv1", "bn1", 2)), 1)
        x = tf.nn.max_pool(x, 3, 2, "VALID")
        for block in _RESNET_BLOCKS:
            stride = 2 if block == "layer2.0" else 1
            hidden = tf.nn.relu(self._layer(x, f"{block}.conv1", f"{block}.bn1", stride))
            if stride == 2:
                x = self._layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = tf.nn.relu(x + self._layer(hidden, f"{block}.conv2", f"{block}.bn2", 1))
        return x

    def _layer(self, x: tf.Tensor, conv: str, norm: str, stride: int) -> tf.Tensor:
        """A convolution with its batch normalisation folded in."""
        parts = ("weight", "bias", "running_mean", "running_var")
        gain, offset, mean, variance = (self._weights[f"{norm}.{part}"] for part in parts)
        scale = gain / np.sqrt(variance + 1e-5)
        kernel = self._weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale
        x = tf.nn.conv2d(_padded(x, len(kernel) // 2), kernel, stride, "VALID")
        return x + (offset - mean * scale)


def make_mask(name: str, saliency_weights: str = "") -> Callable[[tf.Tensor], tf.Tensor]:
    """The function that `--mask` names. A user's is rescaled to [0, 1]."""
    if name.lower() == "edges":
        return edge_mask
    if name.lower() == "saliency":
        return SaliencyMask(user_path(saliency_weights) if saliency_weights else None)
    if ":" not in name:
        raise UserError(f"--mask={name}: expected edges, saliency or module:fn")
    function = load_callable("mask", name)

    def mask(images: tf.Tensor) -> tf.Tensor:
        try:
            return tf.ensure_shape(rescale_mask(function(images)), images.shape[:3])
        except Exception as error:
            raise UserError(f"--mask={name}: {describe_failure(error)}") from error

    return mask


def _padded(images: tf.Tensor, pixels: int) -> tf.Tensor:
    # Zeros, as in training, would make the picture's frame its most striking feature.
    return tf.pad(images, [[0, 0], [pixels] * 2, [pixels] * 2, [0, 0]], "SYMMETRIC")


def _load_resnet(path: PathLike | None) -> Mapping[str, np.ndarray]:
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
    except ImportError:
        raise missing_extra("The saliency mask", "saliency") from None
    try:
        return load_file(path or hf_hub_download(_RESNET, "model.safetensors"))
    # The hub and the format each have errors of their own.
    except Exception as error:
        raise UserError(
            f"cannot load {path or _RESNET}: {error}; --saliency_weights takes a local copy"
        ) from error
