import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk import returns


def test_returns_are_normalised_over_all_episodes():
    rewards, discounts = [[10, 10], [0, 20], [-50, 0]], [[0.8, 0.8], [0.8, 0], [0, 0]]
    sums = returns.discounted_returns(rewards, discounts, [0, 0])
    assert_allclose(sums, [[-22, 26], [-40, 20], [-50, 0]])
    normalised = returns.normalize(sums, mask=[[True, True], [True, True], [True, False]])
    expected = [[-0.284351, 1.266653], [-0.865977, 1.072778], [-1.189103, 0]]
    assert_allclose(normalised, expected, atol=1e-6)


@pytest.mark.parametrize("size", [1, 1001])
def test_equal_elements_normalise_to_zero(size):
    x = tf.fill([size], 0.1)
    with tf.GradientTape() as tape:
        tape.watch(x)
        normalised = returns.normalize(x)
    assert_allclose(normalised, 0, atol=1e-6)
    assert np.isfinite(tape.gradient(normalised, x)).all()


def test_reward_transforms():
    rewards = tf.constant([-5, 0.5, 5, np.nan])
    clipped = tf.function(returns.clip_rewards, jit_compile=True)(rewards)
    assert_allclose(clipped, [-1, 0.5, 1, np.nan])
    assert_allclose(returns.squash_rewards(rewards), [-1.142391, 0.49834, 3.807971, np.nan], 1e-6)
