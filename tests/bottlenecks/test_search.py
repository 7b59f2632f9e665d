"""Assigning vectors to codes, and packing their indices."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose, assert_array_equal

from rltk import bottlenecks as bn

CODES = np.array([[0.0, 0], [1, 0], [0, 2]], np.float32)
X = np.array([[0.6, 0.2]], np.float32)
KEY = [1, 2]
CHOOSERS = [
    bn.nearest_code,
    lambda *arguments, **options: bn.random_near_code(*arguments, 2, seed=KEY, **options),
    lambda *arguments, **options: bn.soft_code(*arguments, seed=KEY, **options),
]


def brute_force(x, codebook):
    return np.square(x[..., None, :] - codebook).sum(-1)


def test_worked_example():
    assert_allclose(bn.code_distances(X, CODES), [[0.4, 0.2, 3.6]], rtol=1e-6)
    index, one_hot, quantized = bn.nearest_code(X[0], CODES)
    assert (int(index), one_hot.numpy().tolist()) == (1, [0, 1, 0])
    assert_array_equal(quantized, [1, 0])
    assert_array_equal(bn.nearest_code(CODES, CODES).quantized, CODES)


def test_the_first_of_a_tie_wins():
    for order in itertools.permutations(range(3)):
        codes = CODES[list(order)]
        x = np.array([[0.5, 0], [0, 1], [0.5, 1]], np.float32)
        assert_array_equal(bn.nearest_code(x, codes).index, brute_force(x, codes).argmin(-1))


@pytest.mark.parametrize("others", [[], [[0, 0]]])
def test_distances_far_from_the_origin_do_not_cancel(others):
    x = np.float32([[10000, 10000]])
    codes = np.float32([[10002, 10000], [10000, 10001], *others])
    assert_array_equal(bn.code_distances(x, codes)[0, :2], [4, 1])
    assert_array_equal(bn.nearest_code(x, codes).index, [1])


def test_distances_are_never_negative():
    codes = np.random.default_rng(0).normal(size=(200, 9)).astype(np.float32)
    assert np.min(bn.code_distances(codes, codes)) == 0


@pytest.mark.parametrize("compiled", [False, True])
def test_a_search_in_chunks_matches_brute_force(session, compiled):
    rng = np.random.default_rng(0)
    x, codebook = rng.normal(size=(7, 149, 2, 3)), rng.normal(size=(2, 1500, 3))
    fed = tf.placeholder(tf.float64, [None, None, 2, 3])
    found = tf.function(bn.nearest_code, jit_compile=compiled, autograph=False)(fed, codebook)
    assert found.quantized.shape.as_list() == [None, None, 2, 3]
    assert found.one_hot.shape.as_list() == [None, None, 2, 1500]
    assert_array_equal(session.run(found.index, {fed: x}), brute_force(x, codebook).argmin(-1))


def test_an_empty_batch_and_unknown_shapes(session):
    x, codebook = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    found = bn.nearest_code(x, codebook)
    assert session.run(found, {x: X[:0], codebook: CODES}).one_hot.shape == (0, 3)
    assert session.run(found, {x: X[None], codebook: CODES}).index.tolist() == [[1]]


def test_blocks_equal_separate_searches_and_a_search_of_every_combination():
    rng = np.random.default_rng(0)
    x, codebook = rng.normal(size=(7, 2, 5)), rng.normal(size=(2, 3, 5))
    index, one_hot, quantized = bn.nearest_code(x, codebook)
    for block in range(2):
        assert_array_equal(one_hot[:, block], bn.nearest_code(x[:, block], codebook[block]).one_hot)
    combinations = tf.reshape(bn.lookup_codes(bn.unpack_codes(range(9), 3, 2), codebook), [9, 10])
    joint = bn.nearest_code(x.reshape(7, 10), combinations)
    assert_array_equal(joint.index, bn.pack_codes(index, 3))
    assert_array_equal(joint.quantized, tf.reshape(quantized, [7, 10]))


def test_soft_shares_are_means_of_draws_from_the_posterior():
    chances = np.array([0.442054, 0.539926, 0.018019])
    index, shares, quantized = map(np.array, bn.soft_code(X.repeat(20000, 0), CODES, seed=KEY))
    assert_allclose(shares.mean(0), chances, atol=0.004)
    assert_allclose(quantized.mean(0), [0.539926, 0.036038], atol=0.004)
    assert_allclose(shares.var(0), chances * (1 - chances) / 10, rtol=0.06)
    assert_allclose(shares.sum(1), 1, rtol=1e-6)
    assert_allclose(10 * shares, np.round(10 * shares), atol=1e-6)
    assert_array_equal(index, shares.argmax(1))


def test_soft_shares_harden_with_scale_and_with_cold():
    assert_array_equal(bn.soft_code(100 * X, 100 * CODES, seed=KEY).one_hot, [[0, 1, 0]])
    assert_array_equal(bn.soft_code(X, CODES, temperature=1e-4, seed=KEY).one_hot, [[0, 1, 0]])


def test_each_vector_and_block_draws_its_own_near_code():
    x, codebook = np.tile(X, (4000, 2, 1)), np.stack([CODES, CODES])
    index, one_hot, _ = bn.random_near_code(x, codebook, 2, seed=KEY)
    assert one_hot.shape == (4000, 2, 3)
    assert_allclose(np.mean(one_hot, 0), [[0.5, 0.5, 0]] * 2, atol=0.03)
    assert np.max(index) == 1 and 0.47 < np.mean(index[:, 0] == index[:, 1]) < 0.53
    assert np.all(bn.random_near_code(x, codebook, seed=KEY).index == 1)


def test_scales_change_only_the_choice():
    assert_allclose(bn.code_distances(X, CODES, scales=[4, 1, 1]), [[0.1, 0.2, 3.6]], rtol=1e-6)
    assert_array_equal(bn.nearest_code(X, CODES, scales=[4, 1, 1]).index, [0])
    assert_array_equal(bn.nearest_code(X, CODES, scales=[3, 3, 3]).quantized, [[1, 0]])
    for choose in CHOOSERS:
        assert np.mean(choose(X.repeat(50, 0), CODES, scales=[1e-3, 1e-3, 1e3]).one_hot, 0)[2] > 0.3


@pytest.mark.parametrize("choose", CHOOSERS)
def test_the_gradient_reaches_only_the_codebook(choose):
    x, codebook = tf.constant(X), tf.constant(CODES)
    with tf.GradientTape() as tape:
        tape.watch([x, codebook])
        found = choose(x, codebook)
    for_x, for_codes = tape.gradient(found.quantized, [x, codebook])
    assert for_x is None
    assert_allclose(for_codes, np.transpose(found.one_hot).repeat(2, 1))


@pytest.mark.parametrize("choose", CHOOSERS)
def test_values_that_are_not_finite_never_get_a_code(choose):
    x = np.float32([[np.nan, 0], [np.inf, 0], [1e30, 0], [0, 0]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="`x` must be finite"):
        choose(x, CODES)
    compiled = tf.function(choose, jit_compile=True, autograph=False)
    index, _, quantized = compiled(x, CODES)
    assert (index.numpy() < 0).tolist() == np.isnan(quantized[:, 0]).tolist() == [1, 1, 1, 0]
    assert np.all(compiled(x, CODES * np.float32([[1], [1], [np.nan]])).index == -1)


def test_packing():
    assert int(bn.pack_codes([3, 1], 4)) == 7
    assert_array_equal(bn.pack_codes(bn.unpack_codes(range(125), 5, 3), 5), range(125))
    assert int(bn.pack_codes([1] * 63, 2)) == 2**63 - 1
    assert_array_equal(bn.unpack_codes(2**63 - 1, 2**21, 3), [2**21 - 1] * 3)


@pytest.mark.parametrize(
    ("call", "under_xla"),
    [
        (lambda value: bn.pack_codes([value, 0], 3), -1),
        (lambda value: bn.unpack_codes(value**2, 3, 2), [-1, -1]),
        (lambda value: bn.lookup_codes([value, 1], [[[5.0]] * 3] * 2), [[np.nan], [5]]),
    ],
)
def test_an_index_out_of_range_is_never_plausible(call, under_xla):
    with pytest.raises(tf.errors.InvalidArgumentError):
        call(tf.constant(3))
    compiled = tf.function(call, jit_compile=True, autograph=False)
    assert_array_equal(compiled(tf.constant(3)), under_xla)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bn.nearest_code(np.zeros((2, 4), "f"), CODES), r"`codebook` must be .*D=4"),
        (lambda: bn.nearest_code(X, CODES[:0]), "free of empty axes"),
        (lambda: bn.nearest_code(X, CODES, scales=[1, 1]), r"`scales` must be of shape \[K=3\]"),
        (lambda: bn.nearest_code(X, CODES, scales=[1, 0, 1]), "`scales` must be above 0"),
        (lambda: bn.random_near_code(X, CODES, 4), "`k` must be at most the number of codes, 3"),
        (lambda: bn.random_near_code(X, CODES, 0), "`k` must be a whole number"),
        (lambda: bn.soft_code(X, CODES, 0), "`num_samples` must be a whole number"),
        (lambda: bn.pack_codes([0] * 64, 2), "fit in 63 bits"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("xla", [False, True])
def test_a_large_codebook_gives_the_first_of_the_nearest_codes(xla):
    # Small integers make many exact ties.
    rng = np.random.default_rng(0)
    x, codes = rng.integers(-5, 5, (50, 2, 2)), rng.integers(-4, 4, (2, 160, 2))
    search = tf.function(lambda *x: bn.nearest_code(*x).index, jit_compile=xla, autograph=False)
    expected = np.square(x[:, :, None] - codes).sum(-1).argmin(-1)
    assert_array_equal(search(np.float32(x), np.float32(codes)), expected)
