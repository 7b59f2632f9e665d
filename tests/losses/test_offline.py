import math

import numpy as np
from numpy.testing import assert_allclose

from rltk import losses, sampling
from tests.losses.support import evaluate


def test_behavior_cloning(session):
    loss, gradient = evaluate(session, losses.behavior_cloning, [[0.0, math.log(3)]], [0])
    assert_allclose(loss, [math.log(4)], 1e-6)
    assert_allclose(gradient, [[-0.75, 0.75]], 1e-6)
    gaussian = sampling.DiagonalGaussian([[1.0]], 0.0)
    loss = session.run(losses.behavior_cloning(gaussian, [[3.0]]).loss)
    assert_allclose(loss, [2 + math.log(2 * math.pi) / 2], 1e-6)


def test_action_regression(session):
    loss, predicted, action = evaluate(session, losses.action_regression, [[1.0, 0]], [[0.0, 3]])
    assert loss == [5] and predicted.tolist() == [[1, -3]] and action is None


def test_td3_bc_scales_q_by_its_mean_size_without_a_gradient(session):
    loss, q, predicted, action = evaluate(
        session, losses.td3_bc, [2.0, -8.0], [[1.0, 0], [0, 0]], [[0.0, 0], [0, 0]]
    )
    assert_allclose(loss, [0.5 - 1, 4])
    assert_allclose(q, [-0.5, -0.5])
    assert predicted.tolist() == [[1, 0], [0, 0]] and action is None


def test_expectile_regression(session):
    loss, value, target = evaluate(session, losses.expectile_regression, [0.0, 0], [2.0, -2])
    assert_allclose(loss, [2.8, 1.2], 1e-6)
    assert_allclose(value, [-2.8, 1.2], 1e-6)
    assert target is None


def test_advantage_weights_are_capped_even_where_they_overflow(session):
    builder = losses.advantage_weighted_regression
    loss, log_prob, advantage = evaluate(session, builder, [-1.0, -2, -1], [0.0, -1, 1e4])
    assert_allclose(loss, [1, 2 * math.exp(-3), 100], 1e-6)
    assert_allclose(log_prob, [-1, -math.exp(-3), -100], 1e-6)
    assert advantage is None


def test_the_conservative_penalty_leaves_out_masked_actions(session):
    loss, q = evaluate(session, losses.conservative_penalty, [[0.0, math.log(3), -np.inf]], [1])
    assert_allclose(loss, [math.log(4 / 3)], 1e-6)
    assert_allclose(q, [[0.25, -0.25, 0]], 1e-6)
