import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow_probability as tfp

from rltk.graph import fold_in
from rltk.sampling import categorical, categorical_from_probs, gumbel_softmax
from tests.sampling.support import (
    DRAWS,
    KEY,
    Q,
    assert_frequencies,
    assert_same_value_and_gradients,
    compiled,
    value_and_gradients,
)

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("logits", "temperature", "probs"),
    [
        (np.log(Q), 1, Q),
        (np.log(Q) + 100, 1, Q),
        (np.log(Q).astype(np.float16), 1, Q),
        (np.log(Q), 0.5, [0.684932, 0.246575, 0.061644, 0.006849]),
        (np.log(Q), 2, [0.378996, 0.293569, 0.207585, 0.119849]),
        ([1000.0] * 5, 1, [0.2] * 5),
        ([-1000.0] * 5, 1, [0.2] * 5),
        ([0, INF, 0], 1, [0, 1, 0]),
        ([INF, 9, INF, -INF], 3, [0.5, 0, 0.5, 0]),
        ([-INF, 0, -INF, 0, -INF], 1, [0, 0.5, 0, 0.5, 0]),
        ([1.0, 3.0, 3.0], 0, [0, 1, 0]),
        ([0, 1e-30], 0, [0, 1]),
    ],
)
def test_frequencies(logits, temperature, probs):
    draws = categorical(logits, temperature=temperature, num_samples=DRAWS, seed=KEY)
    assert_frequencies(draws, probs)


def test_frequencies_under_xla_with_a_temperature_for_each_row():
    def draw(logits, temperature):
        return categorical(logits, temperature=temperature, num_samples=DRAWS, seed=KEY)

    draws = compiled(draw, np.float32([np.log(Q), [0, 2, 2, -INF], [INF, 0, 0, INF]]), [1.0, 0, 2])
    for column, probs in zip(draws.T, [Q, [0, 1, 0, 0], [0.5, 0, 0, 0.5]], strict=True):
        assert_frequencies(column, probs)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (4,), (2, 3)])
@pytest.mark.parametrize("classes", [1, 6])
def test_each_row_keeps_its_place(shape, classes):
    certain = np.arange(np.prod(shape), dtype=np.int32).reshape(shape) % np.int32(classes)
    logits = np.where(np.eye(classes)[certain], 0, -INF)
    np.testing.assert_array_equal(categorical(logits).numpy(), certain, strict=True)
    several = categorical(logits, num_samples=5, dtype=tf.int64).numpy()
    np.testing.assert_array_equal(several, np.stack([certain] * 5).astype(np.int64), strict=True)


def test_static_shapes_are_kept_and_unknown_ones_work(session):
    logits = tf.placeholder(tf.float32, [None, 3, 4])
    assert categorical(logits).shape.as_list() == [None, 3]
    assert categorical(logits, num_samples=2).shape.as_list() == [2, None, 3]
    logits, temperature = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    draws = categorical(logits, temperature=temperature)
    assert session.run(draws, {logits: [[[0, 1]], [[1, 0]]], temperature: 0}).tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("draw", "rows"),
    [
        (categorical, [[NAN, NAN], [0, NAN], [INF, NAN], [-INF, -INF]]),
        (lambda x: categorical(x, temperature=0), [[NAN, 0], [0, NAN], [-INF, -INF]]),
        (categorical_from_probs, [[0, 0], [2, -1], [1, NAN], [1, INF]]),
    ],
)
def test_a_row_without_a_choice_is_an_error_or_minus_one(draw, rows):
    for row in rows:
        with pytest.raises(tf.errors.InvalidArgumentError, match="in each row"):
            draw(np.float32(row))
    good, *bad = compiled(draw, np.float32([[1, 2], *rows]))
    assert good in (0, 1)
    assert bad == [-1] * len(rows)


def test_a_negative_temperature_never_means_greedy(session):
    with pytest.raises(ValueError, match="`temperature` must be at least 0"):
        categorical(Q, temperature=-1)
    temperature = tf.placeholder(tf.float32, [])
    with pytest.raises(tf.errors.InvalidArgumentError, match="`temperature` must be at least 0"):
        session.run(categorical(Q, temperature=temperature), {temperature: -1})
    draw = tf.function(lambda value: categorical(Q, temperature=value), jit_compile=True)
    assert session.run(draw(temperature), {temperature: -1}) == -1


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("logits", np.ones(2, int)),
        ("logits", np.zeros((2, 0))),
        ("num_samples", -1),
        ("dtype", tf.int8),
        ("dtype", tf.bool),
    ],
)
def test_bad_arguments_are_named(argument, value):
    with pytest.raises(ValueError, match=f"categorical: `{argument}` must be"):
        categorical(**{"logits": np.zeros(200), argument: value})


def test_an_int_seed_gives_new_draws_in_a_stream_that_repeats(session):
    draws = categorical(tf.zeros([50, 9]), seed=3)
    first, second = session.run(draws), session.run(draws)
    assert (first != second).any()
    with tf.Session() as again:
        np.testing.assert_array_equal(again.run(draws), first)


def test_a_key_repeats_and_a_derived_key_does_not():
    first, again, other = (categorical(tf.zeros([50, 9]), seed=fold_in(KEY, n)) for n in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first.numpy() != other.numpy()).any()


def test_probabilities_are_not_taken_for_logits():
    assert_frequencies(categorical_from_probs(np.tile(Q, (DRAWS, 1)), seed=KEY), Q)


def test_gumbel_softmax_has_the_distribution_of_tfp():
    ours = gumbel_softmax(np.tile(np.log(Q), (DRAWS, 1)), temperature=0.7, seed=KEY).numpy()
    theirs = tfp.distributions.RelaxedOneHotCategorical(0.7, probs=Q).sample(DRAWS, seed=KEY + 1)
    for power in (1, 2):
        np.testing.assert_allclose(np.mean(ours**power, 0), np.mean(theirs**power, 0), atol=0.015)


def test_gumbel_softmax_has_the_gradient_of_a_softmax():
    logits = np.random.default_rng(0).normal(size=(3, 4))
    noise = 0.5 * np.log(gumbel_softmax(logits, temperature=0.5, seed=KEY)) - logits
    assert_same_value_and_gradients(
        lambda x: gumbel_softmax(x, temperature=0.5, seed=KEY) * Q,
        lambda x: tf.nn.softmax((x + noise) / 0.5) * Q,
        logits,
    )


def test_straight_through_is_an_exact_draw_with_the_soft_gradient():
    logits, weights = np.tile([*np.log(Q), -INF], (DRAWS, 1)), np.arange(5.0)
    hard = gumbel_softmax(logits, straight_through=True, seed=KEY).numpy()
    np.testing.assert_array_equal(hard, np.eye(5)[hard.argmax(-1)])
    assert_frequencies(hard.argmax(-1), [*Q, 0])

    def gradient(straight_through):
        def score(x):
            return gumbel_softmax(x, straight_through=straight_through, seed=KEY) * weights

        return value_and_gradients(score, logits)[1]

    np.testing.assert_allclose(gradient(True), gradient(False), equal_nan=False)


def test_gumbel_softmax_of_a_bad_row_is_an_error_or_nan():
    logits = [[0, NAN], [-INF, -INF], [0, INF]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="free of NaN"):
        gumbel_softmax(logits)
    rows = compiled(lambda x: gumbel_softmax(x, straight_through=True, seed=KEY), logits)
    np.testing.assert_array_equal(rows, [[NAN, NAN], [NAN, NAN], [0, 1]])


@pytest.mark.parametrize("classes", [1024, 1100])
def test_many_classes_are_drawn_as_few_are(session, classes):
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, (300, classes)).astype("f4")
    logits[random.random(logits.shape) < 0.5] = -INF
    logits[0, :-1], logits[0, -1], logits[1, 700] = -INF, 0, INF
    by_blocks, whole = session.run(
        [categorical(logits, seed=KEY, num_samples=n) for n in (None, 1)]
    )
    assert by_blocks.tolist() == whole[0].tolist() and by_blocks[:2].tolist() == [classes - 1, 700]


def test_many_classes_without_a_choice_give_minus_one_under_xla(session):
    logits = np.zeros((3, 1100), "f4")
    logits[0], logits[1, 1099] = -INF, NAN
    draw = tf.function(lambda x: categorical(x, seed=KEY), jit_compile=True, autograph=False)
    assert (session.run(draw(tf.constant(logits))) == -1).tolist() == [True, True, False]
