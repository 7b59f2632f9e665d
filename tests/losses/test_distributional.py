import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk import losses
from tests.losses.support import evaluate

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


def test_truncated_quantiles_by_hand(session):
    # The pool keeps 0 and 2, both from one critic, so the targets are 1 and 2.
    arguments = [[[0.0, 0], [3, 3]]], [1.0], [0.5], [[[9.0, 7], [2, 0]]]
    loss, gradient, *rest = evaluate(
        session, losses.truncated_quantile_td_learning, *arguments, dropped=1
    )
    np.testing.assert_allclose(loss, [0.5])
    np.testing.assert_allclose(gradient, np.array([[[-1, -3], [3, 1]]]) / 16)
    assert rest == [None] * 3


def test_truncated_quantiles_match_a_naive_mean_and_keep_nan(session):
    rng = np.random.default_rng(0)
    (quantiles, following), reward = rng.normal(size=(2, 8, 3, 5)), rng.normal(size=8)
    discount = np.array([0.9, 0] * 4)
    targets = reward[:, None] + discount[:, None] * np.sort(following.reshape(8, 15))[:, :9]
    errors = targets[:, None, None] - quantiles[..., None]
    sizes = np.where(abs(errors) < 1, errors**2 / 2, abs(errors) - 0.5)
    expected = (abs((np.arange(5)[:, None] + 0.5) / 5 - (errors < 0)) * sizes).mean((1, 2, 3))
    following[0, 0, 0] = expected[0] = np.nan
    loss, _ = losses.truncated_quantile_td_learning(quantiles, reward, discount, following)
    np.testing.assert_allclose(session.run(loss), expected, 1e-9)
    with pytest.raises(ValueError, match="dropped"):
        losses.truncated_quantile_td_learning(quantiles, reward, discount, following, 5)
