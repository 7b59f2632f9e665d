"""Expectation-maximisation for mixtures of diagonal Gaussians (Dempster et al., 1977).

Both steps are matrix products of centred data and their squares. Those cancel when components lie
many deviations apart, so prefer float64.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.bottlenecks.layout import map_chunks, size_of
from rltk.graph import ArgumentChecker, checked_arguments
from rltk.graph.shapes import require_rows
from rltk.graph.types import TensorLike

# A chunk then stays in the cache from the E step to the M step.
_VALUES_PER_CHUNK = 2**17
# A component with fewer points than this is empty.
_LEAST_COUNT = 1e-8


class Mixture(NamedTuple):
    """`means` `[K, D]`, positive `variances` `[K, D]`, and `weights` `[K]` that sum to 1."""

    means: tf.Tensor
    variances: tf.Tensor
    weights: tf.Tensor


class Posterior(NamedTuple):
    """For each point, the components' `responsibilities` `[N, K]` and `log_likelihood` `[N]`."""

    responsibilities: tf.Tensor
    log_likelihood: tf.Tensor


class EMStep(NamedTuple):
    """The new `mixture`, and two scalar scores of the old one, in float32 for half-precision data.

    Attributes:
        mixture: The parameters after the step.
        log_likelihood: Summed over the data.
        objective: That plus the prior's unnormalised log-density. No step lowers it.
    """

    mixture: Mixture
    log_likelihood: tf.Tensor
    objective: tf.Tensor


def mixture_posterior(
    data: TensorLike,
    means: TensorLike,
    variances: TensorLike,
    weights: TensorLike,
    *,
    name: str | None = None,
) -> Posterior:
    """The E step: the `Posterior` of `data` `[N, D]` under the three parts of a `Mixture`."""
    with checked_arguments("mixture_posterior", name, widen=True) as check:
        data, mixture = _checked(check, data, means, variances, weights)
        origin = _origin(mixture)
        centred = data - origin
        return check.narrow(_posterior_under(mixture, origin)(centred, tf.square(centred)))


def em_step(
    data: TensorLike,
    means: TensorLike,
    variances: TensorLike,
    weights: TensorLike,
    *,
    prior: tuple[float, float] | None = None,
    min_variance: TensorLike = 1e-6,
    name: str | None = None,
) -> EMStep:
    """An E step and an M step. An empty component keeps its mean and variances.

    Args:
        data: `[N, D]`.
        means: `[K, D]`.
        variances: Positive `[K, D]`.
        weights: `[K]`, which sum to 1.
        prior: The shape and scale of an inverse-gamma prior on each variance, such as `(1, 1)`.
            `None` is the same as `(-1, 0)`.
        min_variance: The floor of the new variances.
        name: Name scope.
    """
    with checked_arguments("em_step", name, widen=True) as check:
        data, old = _checked(check, data, means, variances, weights)
        data = require_rows(check, "data", data)
        floor = check.floats("min_variance", min_variance, "", above=0)
        shape, scale = (-1.0, 0.0) if prior is None else prior
        shape = check.floats("prior[0]", shape, "", minimum=-1)
        scale = check.floats("prior[1]", scale, "", minimum=0)

        origin = _origin(old)
        counts, sums, squares, log_likelihood = _statistics(data, old, origin)
        empty = counts < _LEAST_COUNT
        divisors = tf.where_v2(empty, tf.ones_like(counts), counts)
        offsets = sums / divisors
        variances = (squares - sums * offsets + 2 * scale) / (divisors + 2 * (shape + 1))
        variances = tf.where_v2(empty, old.variances, variances)
        new = Mixture(
            tf.where_v2(empty, old.means, origin + offsets),
            tf.where_v2(variances < floor, floor, variances),
            counts[:, 0] / tf.reduce_sum(counts),
        )
        penalty = tf.reduce_sum((shape + 1) * tf.log(old.variances) + scale / old.variances)
        return EMStep(check.narrow(new), log_likelihood, log_likelihood - penalty)


def _checked(
    check: ArgumentChecker,
    data: TensorLike,
    means: TensorLike,
    variances: TensorLike,
    weights: TensorLike,
) -> tuple[tf.Tensor, Mixture]:
    return check.floats("data", data, "N D"), Mixture(
        check.floats("means", means, "K D"),
        check.floats("variances", variances, "K D", above=0),
        check.floats("weights", weights, "K", minimum=0),
    )


def _origin(mixture: Mixture) -> tf.Tensor:
    """The mixture's mean, which after any step is the data's."""
    return tf.stop_gradient(tf.reduce_sum(mixture.weights[:, None] * mixture.means, 0))


def _posterior_under(
    mixture: Mixture, origin: tf.Tensor
) -> Callable[[tf.Tensor, tf.Tensor], Posterior]:
    """The E step, as a function of the centred data and their squares, in which it is linear."""
    means, variances = mixture.means - origin, mixture.variances
    slopes, curvatures = tf.transpose(means / variances), tf.transpose(-0.5 / variances)
    constants = tf.log(2 * math.pi * variances) + tf.square(means) / variances
    intercepts = tf.log(mixture.weights) - 0.5 * tf.reduce_sum(constants, 1)

    def posterior(centred: tf.Tensor, squared: tf.Tensor) -> Posterior:
        joint = centred @ slopes + squared @ curvatures + intercepts
        # Written out, so that the softmax and the log-sum share one exponential.
        peak = tf.stop_gradient(tf.reduce_max(joint, 1, keepdims=True))
        odds = tf.exp(joint - peak)
        total = tf.reduce_sum(odds, 1, keepdims=True)
        return Posterior(odds * tf.reciprocal(total), (peak + tf.log(total))[:, 0])

    return posterior


def _statistics(data: tf.Tensor, mixture: Mixture, origin: tf.Tensor) -> list[tf.Tensor]:
    """Each component's count `[K, 1]`, sums and squares `[K, D]`; and the log-likelihood."""
    posterior_of = _posterior_under(mixture, origin)

    def summarise(chunk: tf.Tensor, is_valid: tf.Tensor) -> tuple[tf.Tensor, ...]:
        centred, valid = chunk - origin, tf.cast(is_valid, data.dtype)
        squared = tf.square(centred)
        shares, log_likelihood = posterior_of(centred, squared)
        shares *= valid[:, None]
        return (
            tf.reduce_sum(shares, 0)[:, None],
            tf.matmul(shares, centred, transpose_a=True),
            tf.matmul(shares, squared, transpose_a=True),
            tf.reduce_sum(log_likelihood * valid),
        )

    components, width = (size_of(mixture.means, axis) for axis in (0, 1))
    # Long enough that the chunks' statistics take less room than the data.
    most_rows = _VALUES_PER_CHUNK // (width + components) + 2 * components
    parts = map_chunks(summarise, data, most_rows, (data.dtype,) * 4)
    return [tf.reduce_sum(part, 0) for part in parts]
