"""Networks that work on square patches of an image: far cheaper on a CPU than convolutions."""

from collections.abc import Sequence

import sonnet as snt
import tensorflow.compat.v1 as tf


class PatchEncoder(snt.Module):
    """Images `[B, H, W, C]` to `[B, H / patch_size, W / patch_size, width]`, by one MLP."""

    def __init__(
        self, patch_size: int, hidden: Sequence[int], width: int, name: str = "encoder"
    ) -> None:
        super().__init__(name=name)
        self._patch_size = patch_size
        self._layers = snt.nets.MLP([*hidden, width], name="layers")

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        if self._patch_size > 1:
            images = tf.space_to_depth(images, self._patch_size)
        return self._layers(images)


class PatchDecoder(snt.Module):
    """The way back from a `PatchEncoder`'s output to images with `channels`."""

    def __init__(
        self, patch_size: int, hidden: Sequence[int], channels: int, name: str = "decoder"
    ) -> None:
        super().__init__(name=name)
        self._patch_size = patch_size
        self._layers = snt.nets.MLP([*hidden, patch_size**2 * channels], name="layers")

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        patches = self._layers(features)
        return tf.depth_to_space(patches, self._patch_size) if self._patch_size > 1 else patches
