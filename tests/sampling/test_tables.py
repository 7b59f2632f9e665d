import math

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk import sampling
from tests.sampling.support import DRAWS, KEY, assert_frequencies, compiled


def test_labels_are_sorted_and_drawn_by_count():
    draw = sampling.labels_by_count({"c": 3, "a": 1, "b": 0}, DRAWS, seed=KEY)
    assert draw.labels == ("a", "b", "c")
    assert_frequencies(draw.index, [0.25, 0, 0.75])
    np.testing.assert_array_equal(draw.one_hot, np.eye(3)[draw.index])


@pytest.mark.parametrize("counts", [{}, {1: 0}, {1: 2, 2: -1}, {1: np.nan}, {1: np.inf}, [1, 2]])
def test_bad_counts_are_refused(counts):
    with pytest.raises(ValueError, match="labels_by_count: `counts` must be"):
        sampling.labels_by_count(counts, 1)


def test_rows_are_drawn_uniformly():
    table = np.arange(10).reshape(5, 2)
    draw = sampling.uniform_rows(table, DRAWS, seed=KEY)
    assert_frequencies(draw.index, [0.2] * 5)
    np.testing.assert_array_equal(draw.rows, table[draw.index])
    with pytest.raises(ValueError, match="uniform_rows: `table` must be"):
        sampling.uniform_rows(table[:0], 1)


def test_each_example_has_one_auxiliary_language_out_of_all():
    table = np.arange(3).reshape(3, 1, 1, 1)
    source, target = table[[0] * DRAWS], table[[1] * DRAWS]
    directions = sampling.translation_directions(source, target, table, is_training=True, seed=KEY)
    other = directions[1].target
    np.testing.assert_array_equal(directions, [(source, target), (source, other), (target, other)])
    assert_frequencies(other, [1 / 3] * 3)
    directions = sampling.translation_directions(source, target, table, is_training=False)
    np.testing.assert_array_equal(directions, [(source, target)])


def test_beams_of_one_example_stay_together():
    assert sampling.repeat_for_beams(["a", "b"], 2).numpy().tolist() == [b"a", b"a", b"b", b"b"]


@pytest.mark.parametrize(
    ("rate", "probs"), [(0, [0, 0, 1, 0]), (0.3, [0.1, 0.1, 0.7, 0.1]), (1, [0.5, 0.5, 0])]
)
def test_mutation_frequencies(rate, probs):
    mutated = sampling.mutate(np.full(DRAWS, 2, np.uint8), rate, len(probs), seed=KEY)
    assert mutated.dtype == tf.uint8
    assert_frequencies(mutated, probs)


def test_the_number_of_mutations_is_binomial():
    changed = np.sum(sampling.mutate(np.zeros((DRAWS, 4), int), 0.25, 2, seed=KEY), axis=1)
    assert_frequencies(changed, [math.comb(4, n) * 0.25**n * 0.75 ** (4 - n) for n in range(5)])


def test_a_symbol_outside_the_alphabet_is_an_error_or_minus_one():
    with pytest.raises(tf.errors.InvalidArgumentError, match="`symbols` must be in the alphabet"):
        sampling.mutate([0, 2], 1.0, 2)
    mutated = compiled(lambda symbols: sampling.mutate(symbols, 1.0, 2, seed=KEY), [0, 2, -1])
    assert mutated.tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("argument", "value"), [("rate", 2), ("num_symbols", 1), ("num_symbols", 257)]
)
def test_bad_mutation_settings_are_named(argument, value):
    with pytest.raises(ValueError, match=f"mutate: `{argument}` must be"):
        sampling.mutate(np.zeros(3, np.uint8), **{"rate": 0.5, "num_symbols": 4, argument: value})
