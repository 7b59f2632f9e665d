import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.sampling import top_k_logits, top_p_logits
from tests.sampling.support import Q, compiled, value_and_gradients

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("keep", "amount", "probs"),
    [
        (top_k_logits, 2, [0.625, 0.375, 0, 0]),
        (top_k_logits, 1, [1, 0, 0, 0]),
        (top_k_logits, 0, Q),
        (top_k_logits, 2**40, Q),
        (top_p_logits, 0.9, [0.526316, 0.315789, 0.157895, 0]),
        (top_p_logits, 0.8, [0.625, 0.375, 0, 0]),
        (top_p_logits, 1e-30, [1, 0, 0, 0]),
        (top_p_logits, 1, Q),
    ],
)
def test_probabilities_that_remain(keep, amount, probs):
    order = [2, 0, 3, 1]
    filtered = keep(np.log(Q)[order], amount)
    np.testing.assert_allclose(tf.nn.softmax(filtered), np.take(probs, order), 1e-5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("keep", "amount"), [(top_k_logits, 2), (top_p_logits, 0.5)])
def test_the_lowest_indices_win_a_tie(keep, amount, dtype):
    filtered = keep(np.array([[1, 1, 1, 1], [1, 1, 1, 2], [0, INF, INF, INF]], dtype), amount)
    expected = [[1, 1, -INF, -INF], [1, -INF, -INF, 2], [-INF, INF, INF, -INF]]
    np.testing.assert_array_equal(filtered, expected)


def test_random_rows_match_a_sort():
    logits = np.random.default_rng(0).normal(size=(3, 20, 30)).round(1)
    order = np.argsort(-logits, kind="stable")
    ranks = np.argsort(order)
    np.testing.assert_array_equal(top_k_logits(logits, 7), np.where(ranks < 7, logits, -INF))
    probs = np.take_along_axis(tf.nn.softmax(logits).numpy(), order, -1)
    needed = 1 + np.argmax(probs.cumsum(-1) >= 0.6, -1, keepdims=True)
    np.testing.assert_array_equal(top_p_logits(logits, 0.6), np.where(ranks < needed, logits, -INF))


def test_p_of_one_keeps_classes_whose_mass_rounds_to_nothing():
    np.testing.assert_array_equal(top_p_logits([0.0, -1000.0], 1.0), [0, -1000])


@pytest.mark.parametrize("keep", [lambda x: top_k_logits(x, 1), lambda x: top_p_logits(x, 0.1)])
def test_nan_is_not_hidden_and_gradients_reach_what_stays(keep):
    logits = np.float32([[NAN, 1, 2], [2, 1, NAN]])
    for filtered in (keep(logits), compiled(keep, logits)):
        np.testing.assert_array_equal(np.isnan(filtered), np.isnan(logits))
    np.testing.assert_array_equal(value_and_gradients(keep, [1.0, 3.0, 2.0])[1], [0, 1, 0])


@pytest.mark.parametrize(
    ("keep", "amount"), [(top_k_logits, -1), (top_p_logits, 0.0), (top_p_logits, 1.5)]
)
def test_an_amount_out_of_range_is_an_error_or_nan(keep, amount):
    with pytest.raises(ValueError, match=f"{keep.__name__}: `[kp]` must be"):
        keep(Q, amount)
    assert np.isnan(compiled(keep, Q, amount)).all()
