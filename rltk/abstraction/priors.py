"""Priors over encoded states: a Gaussian mixture, and a two-step hidden Markov model on it."""

from collections.abc import Callable

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.bottlenecks import Mixture, Posterior, mixture_posterior
from rltk.graph import checked_arguments
from rltk.graph.types import TensorLike
from rltk.sampling.guards import nan_unless

_LEAST_PROB = 1e-30


def hmm_log_likelihood(
    latent: TensorLike,
    action: TensorLike,
    next_latent: TensorLike,
    terminated: TensorLike,
    means: TensorLike,
    variances: TensorLike,
    weights: TensorLike,
    transition_logits: TensorLike,
    *,
    name: str | None = None,
) -> tf.Tensor:
    """`[B]`: the log of the sum over k and l of `weights[k] f_k(z) T[a, k, l] f_l(z')`.

    A row that terminated has the mixture's log-likelihood of `z` alone. No `[B, K, K]` tensor is
    made. A transition less likely than 1e-30 counts as that.

    Args:
        latent: `z`, `[B, D]`.
        action: Integer `[B]`.
        next_latent: `z'`, `[B, D]`.
        terminated: Bool `[B]`.
        means: `[K, D]`, of the densities `f`.
        variances: Positive `[K, D]`.
        weights: `[K]`, which sum to 1.
        transition_logits: `[A, K, K]`, whose softmax is `T`.
        name: Name scope.
    """
    with checked_arguments("hmm_log_likelihood", name) as check:
        latent = check.floats("latent", latent, "B D")
        action = tf.cast(check.integers("action", action, "B"), tf.int32)
        next_latent = check.floats("next_latent", next_latent, "B D")
        terminated = check.bools("terminated", terminated, "B")
        means = check.floats("means", means, "K D")
        variances = check.floats("variances", variances, "K D")
        weights = check.floats("weights", weights, "K")
        logits = check.floats("transition_logits", transition_logits, "A K K")
        num_actions, clusters = tf.shape(logits)[0], tf.shape(logits)[1]
        exists = (action >= 0) & (action < num_actions)
        action = check.require("action", action, exists, "from 0 to A - 1")

        now = mixture_posterior(latent, means, variances, weights)
        # With weights of 1, the posterior times the likelihood is each cluster's density.
        then = mixture_posterior(next_latent, means, variances, tf.ones_like(weights))
        taken = tf.one_hot(action, num_actions, dtype=latent.dtype)
        pairs = taken[:, :, None] * now.responsibilities[:, None]
        rows = num_actions * clusters
        predicted = _mix(tf.reshape(pairs, [-1, rows]), tf.reshape(logits, [rows, clusters]))
        prob = tf.reduce_sum(predicted * then.responsibilities, 1)
        step = tf.log(prob + _LEAST_PROB) + then.log_likelihood
        total = now.log_likelihood + tf.where_v2(terminated, tf.zeros_like(step), step)
        return nan_unless(exists, total)


@tf.custom_gradient
def _mix(shares: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """`shares @ softmax(logits)`, whose gradient takes one more array of that size, not three."""
    probs = tf.nn.softmax(logits)

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        for_shares = tf.matmul(upstream, probs, transpose_b=True)
        row_means = tf.reduce_sum(shares * for_shares, 0)[:, None]
        return for_shares, (tf.matmul(shares, upstream, transpose_a=True) - row_means) * probs

    return shares @ probs, gradients


class ClusterPrior(snt.Module):
    """A mixture that is trained by gradients; with `num_actions`, a hidden Markov model.

    Args:
        clusters: K.
        latent_size: D.
        num_actions: A, or `None` for a mixture without transitions.
        mean_spread: The deviation of the starting means.
        name: Of the module.

    Attributes:
        means: `[K, D]`.
        log_variances: `[K, D]`.
        weight_logits: `[K]`, equal at the start.
        transition_logits: `[A, K, K]`, or `None`.
    """

    def __init__(
        self,
        clusters: int,
        latent_size: int,
        num_actions: int | None = None,
        *,
        mean_spread: float = 0.1,
        name: str = "prior",
    ) -> None:
        super().__init__(name=name)
        variable, normal, shape = tf.compat.v2.Variable, tf.random_normal, [clusters, latent_size]
        self.means = variable(normal(shape, 0, mean_spread), name="means")
        self.log_variances = variable(normal(shape, -1, 0.1), name="log_variances")
        self.weight_logits = variable(tf.zeros([clusters]), name="weight_logits")
        self.transition_logits = None
        if num_actions:
            logits = normal([num_actions, clusters, clusters])
            self.transition_logits = variable(logits, name="transition_logits")

    def mixture(self) -> Mixture:
        """The means, variances and weights."""
        return Mixture(self.means, tf.exp(self.log_variances), tf.nn.softmax(self.weight_logits))

    def __call__(self, latent: TensorLike) -> Posterior:
        """The `Posterior` of `[B, D]`."""
        return mixture_posterior(latent, *self.mixture())

    def log_likelihood(
        self,
        latent: TensorLike,
        action: TensorLike,
        next_latent: TensorLike,
        terminated: TensorLike,
    ) -> tf.Tensor:
        """`[B]`, as `hmm_log_likelihood`. A plain mixture reads only `latent`."""
        if self.transition_logits is None:
            return self(latent).log_likelihood
        step = latent, action, next_latent, terminated
        return hmm_log_likelihood(*step, *self.mixture(), self.transition_logits)

    def assign(self, mixture: Mixture) -> tf.Operation:
        """The op that takes on `mixture`."""
        means, variances, weights = (tf.cast(part, tf.float32) for part in mixture)
        logs = tf.log(variances), tf.log(weights + _LEAST_PROB)
        variables = [self.means, self.log_variances, self.weight_logits]
        return tf.group([v.assign(x) for v, x in zip(variables, [means, *logs], strict=True)])
