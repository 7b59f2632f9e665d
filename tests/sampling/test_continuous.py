import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.sampling import gaussian
from tests.sampling.support import DRAWS, KEY, compiled, value_and_gradients


@pytest.mark.parametrize("run", [lambda function, *arguments: function(*arguments), compiled])
def test_entries_are_independent_with_the_given_moments(run):
    mean, std = np.array([[1.0, -2.0], [3.0, 0.0]]), np.array([0.5, 2.0])
    draws = run(lambda *xs: gaussian(*xs, seed=KEY), np.tile(mean, (DRAWS, 1, 1)), np.log(std))
    noise = np.reshape((draws - mean) / std, (DRAWS, 4))
    np.testing.assert_allclose(noise.mean(0), 0, atol=5 / DRAWS**0.5)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(4), atol=5 * (2 / DRAWS) ** 0.5)


def test_the_draw_is_reparameterised():
    mean, log_std = np.random.default_rng(0).normal(size=(2, 3, 2))
    action, *gradients = value_and_gradients(lambda *xs: gaussian(*xs, seed=KEY), mean, log_std)
    np.testing.assert_allclose(gradients, [np.ones((3, 2)), action - mean])


def test_log_std_of_unknown_shape_may_be_fed_in_each_way(session):
    log_std = tf.placeholder(tf.float32)
    draw = gaussian(tf.zeros([3, 2]), log_std, seed=KEY)
    for shape in [(), (2,), (3, 2)]:
        doubled = session.run(draw, {log_std: np.full(shape, np.log(2))})
        np.testing.assert_allclose(doubled, 2 * session.run(draw, {log_std: 0}), 1e-6)


@pytest.mark.parametrize("shape", [(3,), (3, 1), (1, 3, 2)])
def test_log_std_does_not_broadcast_by_accident(shape):
    with pytest.raises(ValueError, match="gaussian: `log_std` must be"):
        gaussian(tf.zeros([3, 2]), tf.zeros(shape))
