import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk.sampling import factorised_kl_gaussian
from tests.sampling.support import compiled, value_and_gradients

CORRELATED = [[2.0, 1.0], [1.0, 2.0]]
IDENTITY = [[1.0, 0.0], [0.0, 1.0]]


def test_diagonal_parts_and_where_their_gradients_go():
    # The means are half a deviation apart, and the first Gaussian is half as wide.
    arguments = ([0.0], [1.0], [1.0], [2.0])
    kl_mean, *gradients = value_and_gradients(
        lambda *x: factorised_kl_gaussian(*x, both_diagonal=True).kl_mean, *arguments
    )
    assert_allclose([kl_mean, *np.ravel(gradients)], [0.125, -0.25, 0, 0.25, -0.125])
    kl_cov, *gradients = value_and_gradients(
        lambda *x: factorised_kl_gaussian(*x, both_diagonal=True).kl_cov, *arguments
    )
    assert_allclose([kl_cov, *np.ravel(gradients)], [np.log(2) - 0.375, 0, -0.75, 0, 0.375], 1e-6)


def test_full_covariances():
    # CORRELATED has the determinant 3, and the inverse [[2, -1], [-1, 2]] / 3.
    parts = factorised_kl_gaussian(
        [[0.0, 0.0]] * 2, [IDENTITY, CORRELATED], [[1.0, -1.0]] * 2, [CORRELATED, IDENTITY]
    )
    assert_allclose(parts.kl_mean, [1, 1], 1e-6)
    assert_allclose(parts.kl_cov, [np.log(3) / 2 - 1 / 3, 1 - np.log(3) / 2], 1e-6)


@pytest.mark.parametrize(
    ("bad", "good", "cause"),
    [
        ([[1.0, 2.0], [2.0, 1.0]], IDENTITY, "symmetric and positive definite"),
        ([[1.0, 0.0], [0.5, 1.0]], IDENTITY, "symmetric and positive definite"),
        ([1.0, 0.0], [1.0, 1.0], "above 0"),
    ],
)
def test_a_bad_spread_is_an_error_or_nan_under_xla(bad, good, cause):
    def kl_cov(spread):
        return factorised_kl_gaussian([0, 0], spread, [0, 0], good, np.ndim(bad) == 1).kl_cov

    errors = (ValueError, tf.errors.InvalidArgumentError)
    with pytest.raises(errors, match=f"`covariance_or_scale` must be {cause}"):
        kl_cov(bad)
    assert np.isnan(compiled(kl_cov, bad))
