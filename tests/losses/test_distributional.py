import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk import losses

ATOMS = np.array([0.0, 1.0, 3.0])
PROBS = np.array([0.2, 0.3, 0.5])


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0, 1, PROBS),
        (0.5, 0.5, [0.1, 0.65, 0.25]),
        (2.5, 0, [0, 0.25, 0.75]),
        (1, 0, [0, 1, 0]),
        (-9, 1, [1, 0, 0]),
        (9, 1, [0, 0, 1]),
    ],
)
def test_returns_are_shared_between_neighbouring_atoms(reward, discount, expected):
    logits = np.log([PROBS])
    loss, extra = losses.categorical_td_learning(ATOMS, logits, [reward], [discount], ATOMS, logits)
    assert_allclose(extra.target, [expected])
    assert_allclose(loss, -logits @ expected)


def test_the_next_action_has_the_best_mean_or_selector():
    logits = tf.zeros([1, 2, 3], tf.float64)
    next_logits = tf.constant(np.log([[PROBS[::-1], PROBS]]))
    arguments = (ATOMS, logits, [1], [0], [1], ATOMS, next_logits)
    with tf.GradientTape() as tape:
        tape.watch([logits, next_logits])
        loss, _ = losses.categorical_q_learning(*arguments)
    gradient, next_gradient = tape.gradient(loss, [logits, next_logits])
    assert_allclose(gradient, [[[0, 0, 0], 1 / 3 - PROBS]])
    assert next_gradient is None
    _, extra = losses.categorical_double_q_learning(*arguments, [[0, -np.inf]])
    assert_allclose(extra.target, [PROBS[::-1]])


def test_bad_input_is_never_a_plausible_loss():
    def loss(atoms, reward):
        logits = tf.zeros([1, 3])
        return losses.categorical_td_learning(atoms, logits, reward, [1], ATOMS, logits).loss

    with pytest.raises(tf.errors.InvalidArgumentError, match="`atoms` must be increasing"):
        loss(ATOMS[::-1], [0])
    compiled = tf.function(loss, jit_compile=True)
    assert np.isnan(compiled(tf.constant([3.0, 1, 0]), tf.constant([0.0])))
    assert np.isnan(compiled(tf.constant([0.0, 1, 3]), tf.constant([np.nan])))


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, 1.0), ({"huber_delta": 2}, 0.46875), ({"levels": [[0.5, 0.5]]}, 1.5)],
)
def test_quantile_loss(options, expected):
    # The errors are (0, 3) at level 1/4, and (-2, 1) at level 3/4.
    loss, _ = losses.quantile_regression([[0, 2]], [[0, 3]], **options)
    assert_allclose(loss, [expected])


def test_the_true_quantiles_have_no_gradient():
    quantiles, samples = tf.constant([[24.5, 74.5]]), tf.range(100.0)[None]
    with tf.GradientTape() as tape:
        tape.watch([quantiles, samples])
        loss, _ = losses.quantile_regression(quantiles, samples)
    gradient, sample_gradient = tape.gradient(loss, [quantiles, samples])
    assert_allclose(gradient, 0, atol=1e-6)
    assert sample_gradient is None


@pytest.mark.parametrize(("selector", "target"), [(None, [2, 3]), ([[1, 0]], [-1, 4])])
def test_quantile_q_learning(selector, target):
    arguments = ([[[9, 9], [0, 2]]], [1], [1], [0.5], [[[-4, 6], [2, 4]]])
    loss, extra = losses.quantile_q_learning(*arguments, next_q_selector=selector)
    assert_allclose(extra.target, [target])
    assert_allclose(loss, losses.quantile_regression([[0, 2]], [target]).loss)
