"""A Sonnet module that owns a mixture."""

from typing import NamedTuple

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.bottlenecks.layout import whole_number
from rltk.bottlenecks.mixtures import Mixture, Posterior, em_step, mixture_posterior
from rltk.bottlenecks.starts import start_mixture
from rltk.graph import ArgumentChecker
from rltk.graph.precision import widened, working_dtype
from rltk.graph.types import Seed, TensorLike


class MixtureUpdate(NamedTuple):
    """The op that takes a step, and the `EMStep`'s scores from before it."""

    update: tf.Operation
    log_likelihood: tf.Tensor
    objective: tf.Tensor


class GaussianMixture(snt.Module):
    """A mixture of diagonal Gaussians, fitted by EM.

    The global initialiser needs no data, and makes every component a standard normal. EM cannot
    tell those apart, so run `initialize_from` or `assign` after it.

    Args:
        num_components: K.
        prior: The shape and scale of an inverse-gamma prior on each variance, such as `(1, 1)`.
        min_variance: The floor of the variances.
        name: Of the module.

    Attributes:
        means: With `variances` and `weights`, untrained variables made from the first data seen.
            They are float32 for bfloat16 or float16 data.
    """

    def __init__(
        self,
        num_components: int,
        *,
        prior: tuple[float, float] | None = None,
        min_variance: float = 1e-6,
        name: str = "gaussian_mixture",
    ) -> None:
        super().__init__(name=name)
        check = ArgumentChecker("GaussianMixture")
        self.num_components = whole_number(check, "num_components", num_components)
        self._prior, self._min_variance = prior, min_variance

    @property
    def mixture(self) -> Mixture:
        """The three variables."""
        return Mixture(self.means, self.variances, self.weights)

    def __call__(self, data: TensorLike) -> Posterior:
        """The `Posterior` of `[N, D]`."""
        return mixture_posterior(self._checked(data), *self.mixture)

    def em_step(self, data: TensorLike) -> MixtureUpdate:
        """A step of EM on `[N, D]`. In a session, fetching only the scores changes nothing."""
        data = widened(self._checked(data))
        step = em_step(data, *self.mixture, prior=self._prior, min_variance=self._min_variance)
        with tf.control_dependencies([step.objective]):
            return MixtureUpdate(self.assign(step.mixture), step.log_likelihood, step.objective)

    def initialize_from(
        self, data: TensorLike, key: Seed = None, *, spread: bool = False
    ) -> tf.Operation:
        """The op that assigns the `start_mixture` of `[N, D]`."""
        data, count, floor = widened(self._checked(data)), self.num_components, self._min_variance
        return self.assign(start_mixture(data, count, spread=spread, min_variance=floor, seed=key))

    def assign(self, mixture: Mixture) -> tf.Operation:
        """The op that replaces the parameters."""
        if not hasattr(self, "means"):
            self._checked(mixture[0])
        values = [widened(tf.convert_to_tensor(x, dtype_hint=self.means.dtype)) for x in mixture]
        with tf.control_dependencies(values):
            pairs = zip(self.mixture, values, strict=True)
            return tf.group([variable.assign(value) for variable, value in pairs])

    def _checked(self, data: TensorLike) -> tf.Tensor:
        check = ArgumentChecker("GaussianMixture")
        data = check.floats("data", data, "N D")
        width = tf.dimension_value(data.shape[1])
        if not width:
            raise check.error("data", "of a known width", data.shape)
        self._create_variables(width, working_dtype(data.dtype))
        return data

    @snt.once
    def _create_variables(self, width: int, dtype: tf.DType) -> None:
        count, variable = self.num_components, tf.compat.v2.Variable
        self.means = variable(tf.zeros([count, width], dtype), trainable=False, name="means")
        self.variances = variable(tf.ones([count, width], dtype), trainable=False, name="variances")
        self.weights = variable(tf.ones([count], dtype) / count, trainable=False, name="weights")
