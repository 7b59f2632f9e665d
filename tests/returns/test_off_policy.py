import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk import returns

# Discounts, rewards, values and the bootstrap value.
TRAJECTORY = ([[0.9]] * 3, [[1.0], [0.0], [2.0]], [[0.5], [1.0], [1.5]], [2.0])


def direct_sum(errors, decays):
    """The sum over `t >= s` of `errors[t]` times the product of `decays[s:t]`, for each `s`."""
    steps = range(len(errors))
    return np.array([sum(decays[s:t].prod(0) * errors[t] for t in steps[s:]) for s in steps])


def random_steps():
    rng = np.random.default_rng(0)
    discounts = 0.9 * (rng.random((7, 3)) < 0.8)
    return discounts, *rng.normal(size=(3, 7, 3)), rng.normal(size=(8, 3))


@pytest.mark.parametrize(
    ("thresholds", "first_v", "first_advantage"),
    [
        ((), 2.989, 2.489),
        ((2, 2), 4.389, 4.978),
        ((None, None), 4.389, 4.978),
        ((1, 2), 2.989, 4.978),
    ],
)
def test_vtrace(thresholds, first_v, first_advantage):
    vs, advantages = returns.vtrace(np.log([[2], [0.5], [1]]), *TRAJECTORY, *thresholds)
    assert_allclose(vs[:, 0], [first_v, 2.21, 3.8])
    assert_allclose(advantages[:, 0], [first_advantage, 1.21, 2.3])


def test_vtrace_matches_its_definition():
    discounts, log_rhos, rewards, _, values = random_steps()
    errors = np.minimum(1.5, np.exp(log_rhos)) * (rewards + discounts * values[1:] - values[:-1])
    expected = values[:-1] + direct_sum(errors, discounts * np.minimum(1, np.exp(log_rhos)))
    vs, _ = returns.vtrace(log_rhos, discounts, rewards, values[:-1], values[-1], 1.5)
    assert_allclose(vs, expected)


def test_retrace_matches_its_definition():
    discounts, log_rhos, rewards, q, values = random_steps()
    traces = 0.8 * np.minimum(1, np.exp(log_rhos[1:]))
    expected = q + direct_sum(rewards + discounts * values[1:] - q, discounts[:-1] * traces)
    actual = returns.retrace(log_rhos, discounts, rewards, q, values[:-1], values[-1], 0.8)
    assert_allclose(actual, expected)


def test_advantages_bootstrap_from_the_final_value():
    ends = {"truncated": [[True], [False], [False]], "final_values": [[10.0]] * 3}
    _, advantages = returns.vtrace(np.zeros((3, 1)), *TRAJECTORY, **ends)
    assert_allclose(advantages[0], [9.5])


def test_clipping_tames_infinite_weights_but_keeps_nan_under_xla():
    vtrace = tf.function(lambda log_rhos: returns.vtrace(log_rhos, *TRAJECTORY), jit_compile=True)
    vs, _ = vtrace(tf.constant([[np.nan], [-np.inf], [1000]]))
    assert_allclose(vs[:, 0], [np.nan, 1, 3.8], rtol=1e-6)
