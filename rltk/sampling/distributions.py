"""Distributions over actions.

All have `sample`, `mode`, `log_prob`, `sample_and_log_prob` and `kl`, with one result for each
example. `log_prob` holds its action constant, as a policy gradient needs; `sample_and_log_prob`
differentiates through a continuous draw, as soft actor-critic needs.
"""

import math

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, checked_arguments
from rltk.graph.indexing import pick
from rltk.graph.precision import machine_epsilon, widened
from rltk.graph.types import Seed, TensorLike
from rltk.sampling.continuous import per_dimension, standard_normal_like
from rltk.sampling.discrete import categorical
from rltk.sampling.greedy import greedy
from rltk.sampling.guards import cap_infinity, masked, nan_unless

_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


class Categorical:
    """A distribution over `A` actions. Masked actions leave values and gradients finite.

    Args:
        logits: `[..., A]`. An entry of -inf is never drawn; entries of +inf share all the mass.
        mask: Bool `[..., A]` of the allowed actions.
        name: Name scope.

    Attributes:
        logits: `[..., A]`, with -inf where masked.
        log_probs: `[..., A]`. Store them when acting: as logits, they give this distribution again.
    """

    def __init__(
        self, logits: TensorLike, *, mask: TensorLike = None, name: str | None = None
    ) -> None:
        with checked_arguments("Categorical", name) as check:
            self.logits = masked(check, "logits", logits, mask)
            self._log_probs = tf.nn.log_softmax(cap_infinity(widened(self.logits)))
            self.log_probs = tf.cast(self._log_probs, self.logits.dtype)

    def sample(self, seed: Seed = None) -> tf.Tensor:
        """An int32 `[...]` draw. A row with NaN or nothing allowed is an error, or -1 under XLA."""
        return categorical(self.logits, seed=seed)

    def mode(self) -> tf.Tensor:
        """The likeliest action, int32 `[...]`. The lowest index wins a tie."""
        return greedy(self.logits)

    def log_prob(self, action: TensorLike) -> tf.Tensor:
        """`[...]` for an integer `action` `[...]`. Outside 0..A-1 is an error, or NaN under XLA."""
        with checked_arguments("Categorical.log_prob") as check:
            log_probs = check.floats("logits", self.log_probs, "... A")
            return pick(check, "action", log_probs, check.integers("action", action, "..."))

    def sample_and_log_prob(self, seed: Seed = None) -> tuple[tf.Tensor, tf.Tensor]:
        """A draw and its `log_prob`, whose gradient is the score function."""
        with checked_arguments("Categorical.sample_and_log_prob") as check:
            action = self.sample(seed)
            return action, pick(check, "action", self.log_probs, action)

    def entropy(self) -> tf.Tensor:
        """`[...]`, in nats."""
        entropy = -_expectation(self._log_probs, _finite(self._log_probs))
        return tf.cast(entropy, self.logits.dtype)

    def kl(self, other: "Categorical") -> tf.Tensor:
        """KL(self || other), `[...]`, with gradients for both.

        It is infinite if `other` rules out an action that this one may take.
        """
        with checked_arguments("Categorical.kl") as check:
            _check_same_kind(check, self, other)
            ours = check.floats("logits", self._log_probs, "... A")
            theirs = check.floats("other", other._log_probs, "... A")
            ruled_out = (ours > -np.inf) & tf.equal(theirs, -np.inf)
            # Even a probability that rounds to 0 makes the divergence infinite there.
            infinite = tf.cast(tf.where_v2(tf.reduce_any(ruled_out, -1), np.inf, 0.0), ours.dtype)
            kl = _expectation(ours, _finite(ours) - _finite(theirs)) + infinite
            return tf.cast(kl, self.logits.dtype)


class DiagonalGaussian:
    """A Gaussian over `A` independent dimensions.

    Args:
        mean: `[..., A]`.
        log_std: A scalar, `[A]` or `[..., A]`.
        name: Name scope.

    Attributes:
        mean: As given.
        log_std: As given.
    """

    def __init__(self, mean: TensorLike, log_std: TensorLike, *, name: str | None = None) -> None:
        with checked_arguments("DiagonalGaussian", name) as check:
            self.mean = check.floats("mean", mean, "... A")
            self.log_std = per_dimension(check, "log_std", log_std, self.mean)
            self._mean, self._log_std = widened(self.mean), widened(self.log_std)
            self._std = tf.exp(self._log_std)

    def sample(self, seed: Seed = None) -> tf.Tensor:
        """A reparameterised `[..., A]` draw: gradients pass through it to `mean` and `log_std`."""
        return self._narrow(self._mean + self._draw_offset(seed))

    def mode(self) -> tf.Tensor:
        """The mean."""
        return self.mean

    def log_prob(self, action: TensorLike) -> tf.Tensor:
        """`[...]` for an `action` `[..., A]`, which is held constant.

        So `log_prob(sample())` has the score-function gradient, which otherwise cancels.
        """
        with checked_arguments("DiagonalGaussian.log_prob") as check:
            action = _constant_like(check, "action", action, self.mean)
            return self._narrow(self._offset_log_prob(action - self._mean))

    def sample_and_log_prob(self, seed: Seed = None) -> tuple[tf.Tensor, tf.Tensor]:
        """A reparameterised draw and its log-density, with gradients through the draw in both.

        This log-density has no gradient for `mean`. For a policy gradient, use `log_prob`.
        """
        offset = self._draw_offset(seed)
        return self._narrow(self._mean + offset), self._narrow(self._offset_log_prob(offset))

    def entropy(self) -> tf.Tensor:
        """`[...]`, in nats."""
        each = tf.zeros_like(self._mean) + self._log_std + (0.5 + _HALF_LOG_TWO_PI)
        return self._narrow(tf.reduce_sum(each, -1))

    def kl(self, other: "DiagonalGaussian") -> tf.Tensor:
        """KL(self || other), `[...]`, with gradients for both."""
        with checked_arguments("DiagonalGaussian.kl") as check:
            _check_same_kind(check, self, other)
            gap = check.floats("mean", self._mean, "... A")
            gap -= check.floats("other", other._mean, "... A")
            log_ratio = self._log_std - other._log_std
            each = (tf.square(gap / other._std) + tf.math.expm1(2 * log_ratio)) / 2 - log_ratio
            return self._narrow(tf.reduce_sum(each, -1))

    def _narrow(self, result: tf.Tensor) -> tf.Tensor:
        return tf.cast(result, self.mean.dtype)

    def _draw_offset(self, seed: Seed) -> tf.Tensor:
        return self._std * standard_normal_like(self._mean, seed)

    def _offset_log_prob(self, offset: tf.Tensor) -> tf.Tensor:
        # Centred, since adding a mean and taking it away again would round off a small offset.
        each = -tf.square(offset / self._std) / 2 - (self._log_std + _HALF_LOG_TWO_PI)
        return tf.reduce_sum(each, -1)


class SquashedGaussian:
    """A diagonal Gaussian passed through tanh and rescaled to a box (Haarnoja et al., 2018).

    Its entropy has no closed form; minus the log-density of a draw estimates it.

    Args:
        mean: `[..., A]`, before squashing.
        log_std: A scalar, `[A]` or `[..., A]`, before squashing.
        low: The finite lower bounds; a scalar, `[A]` or `[..., A]`.
        high: The finite upper bounds, likewise.
        name: Name scope.

    Attributes:
        unsquashed: The `DiagonalGaussian` before squashing.
    """

    def __init__(
        self,
        mean: TensorLike,
        log_std: TensorLike,
        low: TensorLike = -1.0,
        high: TensorLike = 1.0,
        *,
        name: str | None = None,
    ) -> None:
        with checked_arguments("SquashedGaussian", name) as check:
            mean = check.floats("mean", mean, "... A")
            self.unsquashed = DiagonalGaussian(mean, per_dimension(check, "log_std", log_std, mean))
            self._wide = DiagonalGaussian(widened(mean), widened(self.unsquashed.log_std))
            # The bounds are rounded as actions will be, so that no action can lie outside them.
            self._low = widened(per_dimension(check, "low", low, mean))
            self._high = widened(per_dimension(check, "high", high, mean))
            self._radius = _checked_radius(check, self._low, self._high)

    def sample(self, seed: Seed = None) -> tf.Tensor:
        """A reparameterised `[..., A]` draw: gradients pass through it to `mean` and `log_std`."""
        return self._squash(self._wide.sample(seed))

    def mode(self) -> tf.Tensor:
        """The squashed mean: the usual greedy action, and strictly speaking the median."""
        return self._squash(self._wide.mean)

    def log_prob(self, action: TensorLike) -> tf.Tensor:
        """`[...]` for an `action` `[..., A]`, which is held constant.

        An action outside the bounds is an error, or NaN under XLA. One that was rounded onto a
        bound counts as just inside it; `sample_and_log_prob` and `log_prob_unsquashed` stay exact.
        """
        with checked_arguments("SquashedGaussian.log_prob") as check:
            action = _constant_like(check, "action", action, self.unsquashed.mean)
            margins = tf.stack([action - self._low, self._high - action]) / self._radius
            margins = check.require("action", margins, margins >= 0, "between `low` and `high`")
            rounding = tf.constant(machine_epsilon(self.unsquashed.mean.dtype) / 2, margins.dtype)
            log_margins = tf.log(tf.where_v2(tf.equal(margins, 0), rounding, margins))
            return self._log_prob_of((log_margins[0] - log_margins[1]) / 2)

    def log_prob_unsquashed(self, draw: TensorLike) -> tf.Tensor:
        """The `log_prob` of the action that `draw` `[..., A]`, held constant, is squashed to."""
        with checked_arguments("SquashedGaussian.log_prob_unsquashed") as check:
            return self._log_prob_of(_constant_like(check, "draw", draw, self.unsquashed.mean))

    def sample_and_log_prob(self, seed: Seed = None) -> tuple[tf.Tensor, tf.Tensor]:
        """A reparameterised draw and its log-density, with gradients through the draw in both.

        The density comes from the draw before squashing, so it is exact where tanh saturates.
        """
        draw, log_prob = self._wide.sample_and_log_prob(seed)
        return self._squash(draw), self.unsquashed._narrow(log_prob - self._log_stretch(draw))

    def kl(self, other: "SquashedGaussian") -> tf.Tensor:
        """KL(self || other), `[...]`, with gradients for both. The bounds must be the same."""
        with checked_arguments("SquashedGaussian.kl") as check:
            _check_same_kind(check, self, other)
            same = tf.reduce_all(
                tf.equal(self._low, other._low) & tf.equal(self._high, other._high)
            )
            kl = nan_unless(same, self.unsquashed.kl(other.unsquashed))
            return check.require("other", kl, same, "a distribution with the same bounds")

    def _squash(self, draw: tf.Tensor) -> tf.Tensor:
        # Measured from the nearer bound, so that rounding cannot carry an action past it.
        margin = self._radius * 2 * tf.sigmoid(tf.where_v2(draw < 0, 2 * draw, -2 * draw))
        action = tf.where_v2(draw < 0, self._low + margin, self._high - margin)
        return self.unsquashed._narrow(action)

    def _log_prob_of(self, draw: tf.Tensor) -> tf.Tensor:
        draw = tf.stop_gradient(draw)
        return self.unsquashed._narrow(self._wide.log_prob(draw) - self._log_stretch(draw))

    def _log_stretch(self, draw: tf.Tensor) -> tf.Tensor:
        # This is log(1 - tanh(draw)^2), in a form that stays exact where tanh saturates.
        log_slope = 2 * (math.log(2) - draw - tf.nn.softplus(-2 * draw))
        return tf.reduce_sum(log_slope + tf.log(self._radius), -1)


def _expectation(log_probs: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.exp(log_probs) * values, -1)


def _finite(log_probs: tf.Tensor) -> tf.Tensor:
    """With 0 for the actions that are ruled out, whose terms would otherwise be NaN."""
    return tf.where_v2(tf.equal(log_probs, -np.inf), tf.zeros([], log_probs.dtype), log_probs)


def _constant_like(
    check: ArgumentChecker, argument: str, value: TensorLike, mean: tf.Tensor
) -> tf.Tensor:
    check.floats("mean", mean, "... A")
    return tf.stop_gradient(widened(check.floats(argument, value, "... A")))


def _check_same_kind(check: ArgumentChecker, ours: object, other: object) -> None:
    if not isinstance(other, type(ours)):
        raise check.error("other", f"a {type(ours).__name__}", type(other).__name__)


def _checked_radius(check: ArgumentChecker, low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
    """Half the width of the box. Constant bounds are checked now, and cost no run-time op."""
    expected = "above `low`, with both finite"
    radius = (high - low) / 2
    bounds = [tf.get_static_value(low), tf.get_static_value(high)]
    if any(bound is None for bound in bounds):
        usable = (radius > 0) & tf.is_finite(radius)
        return check.require("high", nan_unless(usable, radius), usable, expected)
    if not np.all((-np.inf < bounds[0]) & (bounds[0] < bounds[1]) & (bounds[1] < np.inf)):
        raise check.error("high", expected, f"{bounds[1]} and {bounds[0]}")
    return radius
