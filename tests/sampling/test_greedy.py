import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk import sampling


def test_epsilon_greedy_shares_ties_and_honours_the_mask():
    values = tf.tile([[2.0, 9.0, 2.0, 0.0]], [20_000, 1])
    mask = tf.tile([[True, False, True, True]], [20_000, 1])
    actions = sampling.epsilon_greedy(values, 0.3, mask=mask, seed=tf.constant([1, 2]))
    counts = np.bincount(actions)
    assert counts[1] == 0
    np.testing.assert_allclose(counts / 20_000, [0.45, 0, 0.45, 0.1], atol=0.015)
    assert set(sampling.greedy(values, mask=mask).numpy()) == {0}


@pytest.mark.parametrize(
    "choose", [sampling.greedy, lambda x: sampling.epsilon_greedy(x, 0, seed=tf.constant([1, 2]))]
)
@pytest.mark.parametrize("row", [[np.nan, 1], [1, np.nan], [-np.inf, -np.inf]])
def test_a_row_without_a_choice_is_an_error_or_minus_one(choose, row):
    values = tf.constant([[0, 1], row])
    with pytest.raises(tf.errors.InvalidArgumentError, match="free of NaN"):
        choose(values)
    assert tf.function(choose, jit_compile=True)(values).numpy().tolist() == [1, -1]


def test_epsilon_greedy_probs_are_the_frequencies_of_the_draw():
    values, mask = (
        [[2.0, 9.0, 2.0, 0.0], [-np.inf, 1, 0, 0]],
        [[True, False, True, True], [True] * 4],
    )
    probs = sampling.epsilon_greedy_probs(values, [0.3, 0.6], mask=mask)
    np.testing.assert_allclose(probs, [[0.45, 0, 0.45, 0.1], [0, 0.6, 0.2, 0.2]], 1e-6)


def test_epsilon_greedy_probs_of_a_row_without_a_choice_are_an_error_or_nan():
    values = tf.constant([[0, 1], [1, np.nan], [-np.inf, -np.inf]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="free of NaN"):
        sampling.epsilon_greedy_probs(values, 1.0)
    probs = tf.function(sampling.epsilon_greedy_probs, jit_compile=True)(values, 1.0)
    np.testing.assert_array_equal(probs, [[0.5, 0.5], [np.nan] * 2, [np.nan] * 2])
