"""Starting values for codebooks and mixtures, taken from data."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.bottlenecks.layout import whole_number
from rltk.bottlenecks.mixtures import Mixture
from rltk.graph import ArgumentChecker, as_key, checked_arguments, fold_in
from rltk.graph.shapes import require_rows
from rltk.graph.types import Seed, TensorLike
from rltk.sampling import categorical_from_probs
from rltk.sampling.guards import nan_unless


def start_codebook(
    data: TensorLike,
    num_codes: int,
    *,
    spread: bool = True,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """A `[K, D]` codebook of rows of `data` `[N, D]`, which repeat only once all are taken.

    With `spread`, a row's probability grows with its squared distance from those already taken
    (k-means++; Arthur and Vassilvitskii, 2007). Without it, all other rows are equally likely.
    """
    with checked_arguments("start_codebook", name, widen=True) as check:
        data = require_rows(check, "data", check.floats("data", data, "N D"))
        count = whole_number(check, "num_codes", num_codes)
        return check.narrow(_draw_rows(check, data, count, spread, seed)[0])


def start_mixture(
    data: TensorLike,
    num_components: int,
    *,
    means: TensorLike = None,
    variances: TensorLike = None,
    weights: TensorLike = None,
    spread: bool = False,
    min_variance: TensorLike = 1e-6,
    seed: Seed = None,
    name: str | None = None,
) -> Mixture:
    """A `Mixture` from which EM can start.

    Args:
        data: `[N, D]`.
        num_components: K.
        means: `[K, D]`. By default distinct rows of `data`; too few is an error, or NaN under XLA.
        variances: `[K, D]`. By default the data's mean variance over K.
        weights: `[K]`. By default equal.
        spread: Whether to prefer means that lie far apart, as `start_codebook` does.
        min_variance: The floor of the default variances.
        seed: `None`, an int or a stateless key.
        name: Name scope.
    """
    with checked_arguments("start_mixture", name, widen=True) as check:
        data = require_rows(check, "data", check.floats("data", data, "N D"))
        count = whole_number(check, "num_components", num_components)
        floor = check.floats("min_variance", min_variance, "", above=0)
        if means is None:
            means, distinct = _draw_rows(check, data, count, spread, seed)
            expected = f"made of at least {count} distinct rows"
            means = nan_unless(distinct, check.require("data", means, distinct, expected))
        means = check.floats("means", means, f"{count} D")
        if variances is None:
            variance = tf.reduce_mean(tf.math.reduce_variance(data, 0)) / count
            variances = tf.ones_like(means) * tf.where_v2(variance < floor, floor, variance)
        if weights is None:
            weights = tf.ones([count], data.dtype) / count
        variances = check.floats("variances", variances, f"{count} D")
        weights = check.floats("weights", weights, f"{count}")
        return check.narrow(Mixture(means, variances, weights))


def _draw_rows(
    check: ArgumentChecker, data: tf.Tensor, count: int, spread: bool, seed: Seed
) -> tuple[tf.Tensor, tf.Tensor]:
    """`count` rows of `data`, and whether they are all different."""
    usable = tf.reduce_all(tf.is_finite(data)) & (tf.size(data) > 0)
    points = tf.stop_gradient(check.require("data", data, usable, "finite and not empty"))
    key = as_key(seed)

    def draw(turn: tf.Tensor, chosen: tf.Tensor, gaps: tf.Tensor, _: tf.Tensor) -> tuple:
        """`gaps` are the squared distances to the nearest row taken, so its copies have none."""
        is_new = tf.reduce_any(gaps > 0)
        weights = gaps if spread else tf.sign(gaps)
        weights = tf.where_v2(is_new & (turn > 0), weights, tf.ones_like(gaps))
        row = categorical_from_probs(weights, seed=fold_in(key, turn))
        distances = tf.reduce_sum(tf.squared_difference(points, tf.gather(points, row)), -1)
        chosen = tf.where_v2(tf.equal(tf.range(count), turn), row, chosen)
        return turn + 1, chosen, tf.ensure_shape(tf.minimum(gaps, distances), gaps.shape), is_new

    gaps = tf.ones_like(points[:, 0]) * np.inf
    start = tf.constant(0), tf.zeros([count], tf.int32), gaps, tf.constant(True)
    _, chosen, _, distinct = tf.while_loop(lambda turn, *_: turn < count, draw, start)
    return nan_unless(usable, tf.gather(data, chosen)), distinct
