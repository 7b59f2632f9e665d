"""The KL divergence between Gaussians, in the two parts that MPO constrains separately."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, checked_arguments
from rltk.graph.types import TensorLike
from rltk.sampling.guards import nan_unless

# In units of correlation. It allows for rounding, and catches a Cholesky factor given by mistake.
_ASYMMETRY_TOLERANCE = 0.01


class FactorisedKL(NamedTuple):
    """The parts of a KL divergence, each `[...]`, that come from the means and the covariances."""

    kl_mean: tf.Tensor
    kl_cov: tf.Tensor


def factorised_kl_gaussian(
    mean: TensorLike,
    covariance_or_scale: TensorLike,
    other_mean: TensorLike,
    other_covariance_or_scale: TensorLike,
    both_diagonal: bool = False,
    *,
    name: str | None = None,
) -> FactorisedKL:
    """KL(first || other) for two Gaussians, as `kl_mean + kl_cov` (Abdolmaleki et al., 2018).

    `kl_mean` is half the squared distance between the means, measured by the other's covariance.
    `kl_cov` is the divergence that would remain if the means were equal.

    Args:
        mean: `[..., A]`.
        covariance_or_scale: A symmetric, positive definite `[..., A, A]`. With `both_diagonal`,
            positive standard deviations `[..., A]`. Anything else is an error, or NaN under XLA.
        other_mean: `[..., A]`.
        other_covariance_or_scale: As `covariance_or_scale`.
        both_diagonal: Whether standard deviations are given in place of covariances.
        name: Name scope.

    Returns:
        A `FactorisedKL`, whose sum has the gradients of the whole divergence.
    """
    with checked_arguments("factorised_kl_gaussian", name, widen=True) as check:
        checked_scale = _deviations if both_diagonal else _cholesky_factor
        mean = check.floats("mean", mean, "... A")
        scale = checked_scale(check, "covariance_or_scale", covariance_or_scale)
        gap = check.floats("other_mean", other_mean, "... A") - mean
        other_scale = checked_scale(check, "other_covariance_or_scale", other_covariance_or_scale)
        # In coordinates where the other is a standard normal, each dimension adds its own term.
        if both_diagonal:
            gap, diagonal = gap / other_scale, scale / other_scale
            variances = tf.square(diagonal)
        else:
            gap = tf.linalg.triangular_solve(other_scale, gap[..., None])[..., 0]
            scale = tf.linalg.triangular_solve(other_scale, scale)
            diagonal, variances = tf.linalg.diag_part(scale), tf.reduce_sum(tf.square(scale), -1)
        kl_mean = 0.5 * tf.reduce_sum(tf.square(gap), -1)
        kl_cov = tf.reduce_sum(0.5 * (variances - 1) - tf.log(diagonal), -1)
        return check.narrow(FactorisedKL(kl_mean, kl_cov))


def _deviations(check: ArgumentChecker, argument: str, value: TensorLike) -> tf.Tensor:
    deviations = check.floats(argument, value, "... A", above=0)
    return nan_unless(deviations > 0, deviations)


def _cholesky_factor(check: ArgumentChecker, argument: str, value: TensorLike) -> tf.Tensor:
    covariance = check.floats(argument, value, "... A A")
    factor, deviations = tf.linalg.cholesky(covariance), tf.sqrt(tf.linalg.diag_part(covariance))
    allowed = _ASYMMETRY_TOLERANCE * deviations[..., None] * deviations[..., None, :]
    symmetric = tf.abs(covariance - tf.linalg.matrix_transpose(covariance)) <= allowed
    usable = symmetric & (tf.linalg.diag_part(factor) > 0)[..., None]
    usable = tf.reduce_all(usable, [-2, -1], keepdims=True)
    factor = nan_unless(usable, factor)
    return check.require(argument, factor, usable, "symmetric and positive definite")
