"""Small pictures, between which distances are cheap."""

import tensorflow.compat.v1 as tf

from rltk.graph import checked_arguments
from rltk.graph.types import TensorLike

_LUMA = (0.299, 0.587, 0.114)


def resize_frame(
    frame: TensorLike, width: int, height: int, mode: str = "RGB", *, name: str | None = None
) -> tf.Tensor:
    """Resizes uint8 RGB frames `[..., H, W, 3]` with Pillow's bicubic filter.

    Returns uint8 `[..., height, width, 3]`, or grey `[..., height, width]` if `mode` is "L".
    """
    with checked_arguments("resize_frame", name) as check:
        frame = check.integers("frame", frame, "... H W 3")
        if frame.dtype != tf.uint8:
            raise check.error("frame", "uint8", frame.dtype.name)
        if mode not in ("RGB", "L"):
            raise check.error("mode", '"RGB" or "L"', repr(mode))
        check.integers("width", width, "", minimum=1)
        check.integers("height", height, "", minimum=1)
        pixels, shape = tf.cast(frame, tf.float32), tf.shape(frame)
        if mode == "L":
            pixels = tf.reduce_sum(pixels * _LUMA, axis=-1, keepdims=True)
        # Matrix products, because XLA has no antialiased resize.
        pixels = tf.einsum("yh,...hwc->...ywc", _bicubic_weights(height, shape[-3]), pixels)
        pixels = tf.einsum("xw,...ywc->...yxc", _bicubic_weights(width, shape[-2]), pixels)
        pixels = tf.cast(tf.clip_by_value(tf.round(pixels), 0, 255), tf.uint8)
        return pixels[..., 0] if mode == "L" else pixels


def _bicubic_weights(new: int, old: tf.Tensor) -> tf.Tensor:
    """`[new, old]` rows that sum to 1: the kernel of Keys (1981), widened when shrinking."""
    scale = tf.cast(old, tf.float32) / new
    centres = (tf.range(new, dtype=tf.float32)[:, None] + 0.5) * scale
    x = tf.abs(tf.cast(tf.range(old), tf.float32) + 0.5 - centres) / tf.maximum(scale, 1.0)
    near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    weights = tf.where_v2(x < 1, near, tf.where_v2(x < 2, far, 0.0))
    return weights / tf.reduce_sum(weights, axis=1, keepdims=True)
