import numpy as np
import pytest
from numpy.testing import assert_allclose

from rltk import losses, returns
from tests.losses.support import evaluate


def rescale(x):
    return np.sign(x) * (np.sqrt(np.abs(x) + 1) - 1) + 1e-3 * x


def test_rescaling_by_hand_and_back_in_float32(session):
    assert_allclose(session.run(returns.rescale_values([-8.0, 0, 3])), [-2.008, 0, 1.003], 1e-6)
    values = np.float32([-1e6, -3, -1e-6, 0, 1e-9, 0.01, 99, 1e8])
    for epsilon in (0, 1e-3, 0.1):
        back = returns.unscale_values(returns.rescale_values(values, epsilon), epsilon)
        assert_allclose(session.run(back), values, 2e-6)


def test_the_loss_by_hand(session):
    # The selector takes the next values 3 and 8. The returns are 2 + (4 + 8 / 2) / 8, and 8.
    q, next_q = [[[0.0, 0]], [[0, 0]]], [[[1.0, 9]], [[9, 2]]]
    steps = [[0], [1]], [[2.0], [4]], [[0.125], [0.5]]
    selector = [[[1.0, 0]], [[0, 1]]]
    loss, gradient, *rest = evaluate(
        session, losses.rescaled_n_step_q_learning, q, *steps, next_q, selector, n=2, epsilon=0.0
    )
    assert_allclose(loss, [[0.5], [2]], 1e-6)
    assert_allclose(gradient, [[[-1, 0]], [[0, -2]]], 1e-6)
    assert rest == [None] * 4


@pytest.mark.parametrize("n", [1, 3, 20])
def test_the_loss_matches_a_naive_sum(session, n):
    rng, length = np.random.default_rng(n), 9
    q, next_values, selector = 5 * rng.normal(size=(3, length, 6, 3))
    actions, rewards = rng.integers(3, size=(length, 6)), rng.normal(size=(length, 6))
    discounts, truncated = 0.9 * (rng.random((length, 6)) < 0.85), rng.random((length, 6)) < 0.15
    expected = np.zeros_like(rewards)
    for start, row in np.ndindex(*rewards.shape):
        total, factor = 0, 1
        for time in range(start, min(start + n, length)):
            total, factor = total + factor * rewards[time, row], factor * discounts[time, row]
            if truncated[time, row]:
                break
        total += factor * next_values[time, row, selector[time, row].argmax()]
        expected[start, row] = (rescale(total) - q[start, row, actions[start, row]]) ** 2 / 2
    loss, _ = losses.rescaled_n_step_q_learning(
        q, actions, rewards, discounts, rescale(next_values), selector, n, truncated=truncated
    )
    assert_allclose(session.run(loss), expected, 1e-8)
