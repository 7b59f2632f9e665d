"""Gaussian draws."""

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments
from rltk.graph.types import Seed, TensorLike


def gaussian(
    mean: TensorLike, log_std: TensorLike, *, seed: Seed = None, name: str | None = None
) -> tf.Tensor:
    """Draws `mean + exp(log_std) * z`, with an independent standard normal `z` for every entry.

    Args:
        mean: `[..., A]`.
        log_std: A scalar, `[A]` or `[..., A]`.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        `[..., A]`. The draw is reparameterised: gradients pass through it to `mean` and `log_std`.
    """
    with checked_arguments("gaussian", name, widen=True) as check:
        mean = check.floats("mean", mean, "... A")
        log_std = per_dimension(check, "log_std", log_std, mean)
        return check.narrow(mean + tf.exp(log_std) * standard_normal_like(mean, seed))


def standard_normal_like(mean: tf.Tensor, seed: Seed) -> tf.Tensor:
    """Noise with the shape and dtype of `mean`."""
    return tf.random.stateless_normal(tf.shape(mean), as_key(seed), dtype=mean.dtype.base_dtype)


def per_dimension(
    check: ArgumentChecker, argument: str, value: TensorLike, mean: tf.Tensor
) -> tf.Tensor:
    """A checked scalar, `[A]` or `[..., A]` that goes with the checked `mean` `[..., A]`."""
    rank = tf.convert_to_tensor(value).shape.rank
    if rank is None:
        # A placeholder of unknown shape may be fed in any of the three ways.
        value = tf.broadcast_to(value, tf.shape(mean))
    return check.floats(argument, value, {0: "", 1: "A"}.get(rank, "... A"))
