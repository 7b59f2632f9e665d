"""How a quantiser learns: losses, straight-through gradients, moving averages and restarts."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.bottlenecks.layout import as_rows, block_axis
from rltk.graph import ArgumentChecker, LossOutput, as_key, checked_arguments
from rltk.graph.shapes import require_rows
from rltk.graph.types import Seed, TensorLike

# Below this many epsilons, smoothing would shrink a code towards zero.
_LEAST_COUNT = 100


class QuantizationExtra(NamedTuple):
    """Two `[...]` of one value: `commitment` moves the input, and `codebook_loss` the codes."""

    commitment: tf.Tensor
    codebook_loss: tf.Tensor


class CodebookState(NamedTuple):
    """A codebook, and the moving averages whose ratio it is. Blocks add a first axis M.

    Start with counts of 1 and sums equal to the codebook. For a bfloat16 or float16 codebook,
    the builders return `counts` and `sums` in float32, since rounding would stop them moving.

    Attributes:
        codebook: `[K, D]`.
        counts: `[K]`; how many vectors of a batch each code gets.
        sums: `[K, D]`; the sum of those vectors.
    """

    codebook: tf.Tensor
    counts: tf.Tensor
    sums: tf.Tensor


def straight_through(x: TensorLike, quantized: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """The value of `quantized` with the gradient of `x` (Bengio et al., 2013). All are `[...]`."""
    with checked_arguments("straight_through", name) as check:
        x, quantized = check.floats("x", x, "..."), check.floats("quantized", quantized, "...")
        # In this order the sum has no rounding error.
        return tf.stop_gradient(quantized) + (x - tf.stop_gradient(x))


def quantization_loss(
    x: TensorLike,
    quantized: TensorLike,
    *,
    commitment_cost: TensorLike = 0.25,
    train_codebook: bool = True,
    name: str | None = None,
) -> LossOutput:
    """The loss that draws vectors and their codes together (van den Oord et al., 2017).

    Args:
        x: `[..., D]`.
        quantized: `[..., D]`; their codes.
        commitment_cost: Weight of the term that moves `x`.
        train_codebook: Whether to add the term that moves the codes. False suits `ema_codebook`.
        name: Name scope.

    Returns:
        The `[...]` loss, whose terms are means over D, and a `QuantizationExtra`.
    """
    with checked_arguments("quantization_loss", name, widen=True) as check:
        x, quantized = check.floats("x", x, "... D"), check.floats("quantized", quantized, "... D")
        cost = check.floats("commitment_cost", commitment_cost, "", minimum=0)
        commitment = tf.reduce_mean(tf.square(x - tf.stop_gradient(quantized)), -1)
        codebook_loss = tf.reduce_mean(tf.square(tf.stop_gradient(x) - quantized), -1)
        loss = cost * commitment + codebook_loss if train_codebook else cost * commitment
        return check.narrow(LossOutput(loss, QuantizationExtra(commitment, codebook_loss)))


def code_perplexity(one_hot: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """How many codes a batch uses in effect, from 1 to K: the exponential of their entropy.

    Shares `[N, K]` give a scalar, and `[N, M, K]` give `[M]`. An empty batch gives 0.
    """
    with checked_arguments("code_perplexity", name, widen=True) as check:
        one_hot = check.floats("one_hot", one_hot, "N ... K")
        use = tf.reduce_mean(one_hot, 0)
        logs = tf.log(tf.where_v2(tf.equal(use, 0), tf.ones_like(use), use))
        perplexity = tf.exp(-tf.reduce_sum(use * logs, -1))
        return check.narrow(tf.where_v2(tf.size(one_hot) > 0, perplexity, 0))


def ema_codebook(
    x: TensorLike,
    one_hot: TensorLike,
    codebook: TensorLike,
    counts: TensorLike,
    sums: TensorLike,
    *,
    decay: TensorLike = 0.999,
    epsilon: TensorLike = 1e-5,
    name: str | None = None,
) -> CodebookState:
    """Moves each code to the moving average of its vectors: a step of online k-means.

    Args:
        x: `[..., D]`, or `[..., M, D]`.
        one_hot: `[..., K]`, or `[..., M, K]`; hard or soft shares.
        codebook: With `counts` and `sums`, a `CodebookState`.
        counts: `[K]`, or `[M, K]`.
        sums: Shaped like the codebook.
        decay: The share of the old averages that is kept, in [0, 1].
        epsilon: Smooths the counts. A code whose count falls to 100 times this stays where it is.
        name: Name scope.

    Returns:
        The next `CodebookState`. No variable is assigned.
    """
    with checked_arguments("ema_codebook", name, widen=True) as check:
        x, (codebook, counts, sums) = _checked(check, x, codebook, counts, sums)
        one_hot = check.floats("one_hot", one_hot, f"... {block_axis(codebook)} K")
        decay = check.floats("decay", decay, "", minimum=0, maximum=1)
        epsilon = check.floats("epsilon", epsilon, "", minimum=0)
        rows, shares = as_rows(x, codebook), as_rows(one_hot, codebook)
        counts = decay * counts + (1 - decay) * tf.reduce_sum(shares, 0)
        sums = decay * sums + (1 - decay) * tf.einsum("n...k,n...d->...kd", shares, rows)
        smoothed = counts + epsilon
        smoothed *= tf.div_no_nan(_total(counts), _total(smoothed))
        unused = (counts <= _LEAST_COUNT * epsilon)[..., None]
        codebook = tf.where_v2(unused, codebook, tf.div_no_nan(sums, smoothed[..., None]))
        return CodebookState(check.narrow(codebook), counts, sums)


def restart_dead_codes(
    x: TensorLike,
    codebook: TensorLike,
    counts: TensorLike,
    sums: TensorLike,
    *,
    threshold: TensorLike = 0.03,
    seed: Seed = None,
    name: str | None = None,
) -> CodebookState:
    """Moves rarely used codes onto random vectors of `x` (Dhariwal et al., 2020).

    Takes the shapes of `ema_codebook`. A code is dead if its count is below `threshold` times the
    mean count of its block. It restarts with that mean, which gives it time to win vectors.
    """
    with checked_arguments("restart_dead_codes", name, widen=True) as check:
        x, (codebook, counts, sums) = _checked(check, x, codebook, counts, sums)
        threshold = check.floats("threshold", threshold, "", minimum=0, maximum=1)
        rows = require_rows(check, "x", as_rows(x, codebook))
        picks = tf.random.stateless_uniform(
            tf.shape(counts)[-1:], as_key(seed), 0, tf.shape(rows)[0], tf.int32
        )
        fresh = tf.einsum("k...d->...kd", tf.gather(rows, picks))
        mean = tf.reduce_mean(counts, -1, keepdims=True)
        dead = counts < threshold * mean
        return CodebookState(
            check.narrow(tf.where_v2(dead[..., None], fresh, codebook)),
            tf.where_v2(dead, mean, counts),
            tf.where_v2(dead[..., None], fresh * mean[..., None], sums),
        )


def _checked(
    check: ArgumentChecker,
    x: TensorLike,
    codebook: TensorLike,
    counts: TensorLike,
    sums: TensorLike,
) -> tuple[tf.Tensor, CodebookState]:
    blocks = block_axis(codebook)
    return check.floats("x", x, f"... {blocks} D"), CodebookState(
        check.floats("codebook", codebook, f"{blocks} K D"),
        check.floats("counts", counts, f"{blocks} K"),
        check.floats("sums", sums, f"{blocks} K D"),
    )


def _total(counts: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(counts, -1, keepdims=True)
