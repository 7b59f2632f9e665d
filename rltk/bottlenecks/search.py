"""Assigning vectors to codes: the nearest, one of the nearest few, or a mean of draws."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.bottlenecks.codes import gather_codes
from rltk.bottlenecks.layout import (
    as_rows,
    block_axis,
    like_vectors,
    map_chunks,
    size_of,
    whole_number,
)
from rltk.graph import ArgumentChecker, as_key, checked_arguments
from rltk.graph.types import Seed, TensorLike
from rltk.sampling import categorical
from rltk.sampling.guards import nan_unless

# Enough for an efficient matrix product, and few enough to stay in the cache.
_DISTANCES_PER_CHUNK = 2**20
_FINITE = "finite, and so must the codebook"


class Assignment(NamedTuple):
    """The codes given to vectors `[..., D]`. With blocks, `...` ends in M.

    Attributes:
        index: Int32 `[...]`; the code with the largest share.
        one_hot: `[..., K]` shares, which sum to 1.
        quantized: `[..., D]`; the codes in those shares. Its gradient goes to the codebook alone.
    """

    index: tf.Tensor
    one_hot: tf.Tensor
    quantized: tf.Tensor


def code_distances(
    x: TensorLike, codebook: TensorLike, *, scales: TensorLike = None, name: str | None = None
) -> tf.Tensor:
    """Squared distances `[..., K]` over `scales`, for the arguments of `nearest_code`."""
    with checked_arguments("code_distances", name, widen=True) as check:
        x, codebook, scales = _checked(check, x, codebook, scales)
        distances = _distances_to(codebook, scales)(as_rows(x, codebook))
        # Unlike XLA's maximum, this keeps NaN.
        distances = tf.where_v2(distances < 0, tf.zeros([], x.dtype), distances)
        return check.narrow(like_vectors(distances, x))


def nearest_code(
    x: TensorLike, codebook: TensorLike, *, scales: TensorLike = None, name: str | None = None
) -> Assignment:
    """Gives each vector its nearest code (van den Oord et al., 2017), the first of any tie.

    The search runs in chunks, so a graph holds nothing of size N * K unless `one_hot` is used.

    Args:
        x: `[..., D]`; or `[..., M, D]`, cut into blocks (Kaiser et al., 2018).
        codebook: `[K, D]`; or `[M, K, D]`, one for each block.
        scales: Positive `[K]` that divide the squared distances, so a larger one wins more often.
        name: Name scope.

    Returns:
        An `Assignment`. NaN or infinity is an error; under XLA, index -1 and a NaN `quantized`.
    """
    with checked_arguments("nearest_code", name, widen=True) as check:
        x, codebook, scales = _checked(check, x, codebook, scales)
        return check.narrow(_assign(_nearest(check, x, codebook, scales, 1)[..., 0], codebook))


def random_near_code(
    x: TensorLike,
    codebook: TensorLike,
    k: int = 1,
    *,
    scales: TensorLike = None,
    seed: Seed = None,
    name: str | None = None,
) -> Assignment:
    """`nearest_code`, but each vector and block draws evenly from its `k` nearest codes."""
    with checked_arguments("random_near_code", name, widen=True) as check:
        x, codebook, scales = _checked(check, x, codebook, scales)
        k = whole_number(check, "k", k)
        if k > (num_codes := tf.dimension_value(codebook.shape[-2]) or k):
            raise check.error("k", f"at most the number of codes, {num_codes}", k)
        near = _nearest(check, x, codebook, scales, k)
        rank = tf.random.stateless_uniform(tf.shape(x)[:-1], as_key(seed), 0, k, tf.int32)
        index = tf.reduce_sum(near * tf.one_hot(rank, k, dtype=tf.int32), -1)
        return check.narrow(_assign(index, codebook))


def soft_code(
    x: TensorLike,
    codebook: TensorLike,
    num_samples: int = 10,
    *,
    temperature: TensorLike = 1.0,
    scales: TensorLike = None,
    seed: Seed = None,
    name: str | None = None,
) -> Assignment:
    """Soft EM (Roy et al., 2018): the mean of draws from `softmax(-distances / temperature)`.

    Takes the arguments of `nearest_code`, and makes `num_samples` draws for each vector and block.
    The distances are squared, so the softness also depends on the scale of `x`.
    """
    with checked_arguments("soft_code", name, widen=True) as check:
        x, codebook, scales = _checked(check, x, codebook, scales)
        num_samples = whole_number(check, "num_samples", num_samples)
        distances = _distances_to(codebook, scales)(as_rows(x, codebook))
        usable = tf.is_finite(tf.reduce_sum(distances, -1))
        logits = tf.stop_gradient(-check.require("x", distances, usable, _FINITE))
        draws = categorical(logits, temperature=temperature, num_samples=num_samples, seed=seed)
        draws = tf.where_v2(usable, draws, -1)
        shares = tf.reduce_mean(tf.one_hot(draws, tf.shape(codebook)[-2], dtype=x.dtype), 0)
        shares.set_shape(distances.shape)
        index = tf.where_v2(usable, tf.argmax(shares, -1, output_type=tf.int32), -1)
        mean = nan_unless(usable[..., None], tf.einsum("n...k,...kd->n...d", shares, codebook))
        index = like_vectors(index[..., None], x)[..., 0]
        return check.narrow(Assignment(index, like_vectors(shares, x), like_vectors(mean, x)))


def _checked(
    check: ArgumentChecker, x: TensorLike, codebook: TensorLike, scales: TensorLike
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
    blocks = block_axis(codebook)
    x = check.floats("x", x, f"... {blocks} D", like=codebook if tf.is_tensor(codebook) else None)
    codebook = check.floats("codebook", codebook, f"{blocks} K D")
    if 0 in codebook.shape.as_list():
        raise check.error("codebook", "free of empty axes", codebook.shape.as_list())
    return x, codebook, None if scales is None else check.floats("scales", scales, "K", above=0)


def _distances_to(
    codebook: tf.Tensor, scales: tf.Tensor | None
) -> Callable[[tf.Tensor], tf.Tensor]:
    """A function from rows to their distances, as one product: `[x, x², 1] · [-2e, 1, e²]`."""
    # That sum cancels badly far from the origin, so the origin moves to the most central code.
    # The mean itself would bring rounding errors that break exact ties.
    spread = _squared_norm(codebook - tf.reduce_mean(codebook, -2, keepdims=True))
    central = tf.argmin(spread[..., 0], -1)
    origin = tf.stop_gradient(
        tf.gather(codebook, central, axis=codebook.shape.rank - 2, batch_dims=central.shape.rank)
    )
    codes = codebook - origin[..., None, :]
    norms = _squared_norm(codes)
    codes = tf.concat([-2 * codes, tf.ones_like(norms), norms], -1)
    if scales is not None:
        codes /= nan_unless(scales > 0, scales)[:, None]

    def distances(rows: tf.Tensor) -> tf.Tensor:
        rows -= origin
        norms = _squared_norm(rows)
        rows = tf.concat([rows, norms, tf.ones_like(norms)], -1)
        return tf.einsum("n...d,...kd->n...k", rows, codes)

    return distances


def _nearest(
    check: ArgumentChecker, x: tf.Tensor, codebook: tf.Tensor, scales: tf.Tensor | None, k: int
) -> tf.Tensor:
    """The int32 `[..., k]` indices of the nearest codes."""
    rows, codebook = tf.stop_gradient(as_rows(x, codebook)), tf.stop_gradient(codebook)
    distances_of = _distances_to(codebook, None if scales is None else tf.stop_gradient(scales))

    def search(chunk: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        distances = distances_of(chunk)
        if k == 1:
            index = tf.argmin(distances, -1, output_type=tf.int32)[..., None]
        else:
            index = tf.math.top_k(-distances, k).indices
        return tf.where_v2(tf.is_finite(tf.reduce_sum(distances, -1, keepdims=True)), index, -1)

    per_row = math.prod(size_of(codebook, axis) for axis in range(codebook.shape.rank - 1))
    chunks = map_chunks(search, rows, _DISTANCES_PER_CHUNK // per_row + 1, tf.int32)
    index = tf.reshape(chunks, [-1, k])[: tf.reduce_prod(tf.shape(x)[:-1])]
    return like_vectors(check.require("x", index, index >= 0, _FINITE), x)


def _assign(index: tf.Tensor, codebook: tf.Tensor) -> Assignment:
    one_hot = tf.one_hot(index, tf.shape(codebook)[-2], dtype=codebook.dtype)
    one_hot.set_shape(index.shape.concatenate(codebook.shape[-2:-1]))
    return Assignment(index, one_hot, gather_codes(index, codebook))


def _squared_norm(vectors: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(vectors), -1, keepdims=True)
