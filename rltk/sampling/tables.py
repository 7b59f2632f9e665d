"""Draws of labels, table rows and language tags, and random changes to symbols."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments, split_key
from rltk.graph.shapes import require_rows
from rltk.graph.types import Seed, TensorLike
from rltk.sampling.discrete import categorical_from_probs
from rltk.sampling.guards import guarded_index


class LabelDraw(NamedTuple):
    """The int32 `index` `[n]` and float32 `one_hot` `[n, A]` of draws from the sorted `labels`."""

    index: tf.Tensor
    one_hot: tf.Tensor
    labels: tuple[Any, ...]


class RowDraw(NamedTuple):
    """The int32 `index` `[n]` of the drawn `rows` `[n, ...]`."""

    index: tf.Tensor
    rows: tf.Tensor


class Direction(NamedTuple):
    """The tags `[B, ...]` of the languages to translate from and to."""

    source: tf.Tensor
    target: tf.Tensor


def labels_by_count(
    counts: Mapping[Any, float],
    num_samples: TensorLike,
    *,
    seed: Seed = None,
    name: str | None = None,
) -> LabelDraw:
    """Draws `num_samples` keys of `counts`, each with probability in proportion to its count."""
    with checked_arguments("labels_by_count", name) as check:
        if not isinstance(counts, Mapping):
            raise check.error("counts", "a mapping from label to count", type(counts).__name__)
        labels = tuple(sorted(counts))
        weights = np.array([counts[label] for label in labels], np.float64)
        if weights.ndim != 1 or not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
            raise check.error("counts", "finite, at least 0 and not all 0", weights)
        num_samples = check.integers("num_samples", num_samples, "", minimum=0)
        index = categorical_from_probs(weights, num_samples=num_samples, seed=seed)
        return LabelDraw(index, tf.one_hot(index, len(labels)), labels)


def uniform_rows(
    table: TensorLike, num_samples: TensorLike, *, seed: Seed = None, name: str | None = None
) -> RowDraw:
    """Draws `num_samples` rows of `table` `[M, ...]`, of any dtype, uniformly with replacement."""
    with checked_arguments("uniform_rows", name) as check:
        num_samples = check.integers("num_samples", num_samples, "", minimum=0)
        return _draw_rows(check, table, num_samples, seed)


def translation_directions(
    source: TensorLike,
    target: TensorLike,
    table: TensorLike,
    *,
    is_training: bool,
    seed: Seed = None,
    name: str | None = None,
) -> list[Direction]:
    """The directions of agreement training for zero-shot translation (Al-Shedivat and Parikh).

    Args:
        source: `[B, ...]` tags of each example's source language.
        target: `[B, ...]` tags of its target language.
        table: `[M, ...]` tags of every language. Each example draws its auxiliary one from all.
        is_training: If false, only the first direction is returned.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        Source to target, source to auxiliary, and target to auxiliary.
    """
    with checked_arguments("translation_directions", name) as check:
        source = check.tensor("source", source, "B ...")
        target = check.tensor("target", target, "B ...")
        if not is_training:
            return [Direction(source, target)]
        other = _draw_rows(check, table, tf.shape(source)[0], seed).rows
        return [Direction(source, target), Direction(source, other), Direction(target, other)]


def repeat_for_beams(
    rows: TensorLike, beam_size: TensorLike, *, name: str | None = None
) -> tf.Tensor:
    """`rows` `[B, ...]` as `[B * beam_size, ...]`, with each one's copies together: a, a, b, b."""
    with checked_arguments("repeat_for_beams", name) as check:
        rows = check.tensor("rows", rows, "B ...")
        beam_size = tf.cast(check.integers("beam_size", beam_size, "", minimum=1), tf.int32)
        return tf.gather(rows, tf.range(tf.shape(rows)[0] * beam_size) // beam_size)


def mutate(
    symbols: TensorLike,
    rate: TensorLike,
    num_symbols: TensorLike,
    *,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """Changes each symbol, with probability `rate`, to one of the others, all equally likely.

    Args:
        symbols: Integer `[...]`. One outside 0..num_symbols-1 is an error, or -1 under XLA.
        rate: A scalar in [0, 1], or one for each position, `[...]`.
        num_symbols: The size of the alphabet; at least 2.
        seed: `None`, an int or a stateless key.
        name: Name scope.

    Returns:
        `[...]`, with the dtype of `symbols`.
    """
    with checked_arguments("mutate", name) as check:
        symbols = check.integers("symbols", symbols, "...")
        rate = check.scalar_or("rate", rate, "...", minimum=0, maximum=1)
        limit = min(symbols.dtype.max + 1, tf.int32.max)
        size = check.integers("num_symbols", num_symbols, "", minimum=2, maximum=limit)
        size, old, shape = tf.cast(size, tf.int64), tf.cast(symbols, tf.int64), tf.shape(symbols)
        where_key, shift_key = split_key(as_key(seed))
        uniform = tf.random.stateless_uniform(shape, where_key, dtype=tf.float64)
        shift = tf.random.stateless_uniform(shape, shift_key, 1, size, tf.int64)
        new = tf.where_v2(uniform < tf.cast(rate, tf.float64), (old + shift) % size, old)
        usable = (old >= 0) & (old < size) & (rate >= 0) & (rate <= 1)
        new = guarded_index(check, "symbols", tf.cast(new, tf.int32), usable, "in the alphabet")
        return tf.cast(new, symbols.dtype)


def _draw_rows(check: ArgumentChecker, table: TensorLike, count: tf.Tensor, seed: Seed) -> RowDraw:
    table = check.tensor("table", table, "M ...")
    if tf.dimension_value(table.shape[0]) == 0:
        raise check.error("table", "of shape [M, ...] with M above 0", table.shape.as_list())
    table = require_rows(check, "table", table)
    index = tf.random.stateless_uniform([count], as_key(seed), 0, tf.shape(table)[0], tf.int32)
    return RowDraw(index, tf.gather(table, index))
