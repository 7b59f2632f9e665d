import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, logsumexp

from rltk import losses
from tests.losses.support import evaluate

LOG_2, LOG_3 = math.log(2), math.log(3)


def test_munchausen_by_hand(session):
    # The policy at the state is (1/4, 3/4), and the next soft value is log(2) + 1.
    step = [[0.0, 7]], [0], [1.0], [0.5], [[1.0, 1]], [[0.0, LOG_3]]
    options = {"temperature": 1.0, "scale": 0.5}
    for clip, bonus in ((9.0, -LOG_2), (1.0, -0.5)):
        loss, q, *rest = evaluate(
            session, losses.munchausen_q_learning, *step, clip=clip, **options
        )
        target = 1 + bonus + 0.5 * (LOG_2 + 1)
        assert_allclose(loss, [target**2 / 2], 1e-6)
        assert_allclose(q, [[-target, 0]], 1e-6)
        assert rest == [None] * 4


@pytest.mark.parametrize("seed", range(3))
def test_munchausen_matches_its_formula_with_masks_and_terminal_steps(session, seed):
    rng, rows = np.random.default_rng(seed), np.arange(32)
    q, next_q, target_q = rng.normal(size=(3, 32, 4))
    action, reward = rng.integers(3, size=32), rng.normal(size=32)
    discount = 0.9 * (rng.random(32) < 0.7)
    target_q[::2, 3] = next_q[::3, 0] = -np.inf
    value, next_value = (0.03 * logsumexp(x / 0.03, 1) for x in (target_q, next_q))
    next_q[discount == 0] = -np.inf
    target = reward + 0.9 * np.clip(target_q[rows, action] - value, -1, 0) + discount * next_value
    loss = losses.munchausen_q_learning(q, action, reward, discount, next_q, target_q).loss
    assert_allclose(session.run(loss), (target - q[rows, action]) ** 2 / 2, 1e-9)


def test_discrete_sac_by_hand_and_least_at_the_softmax_of_q(session):
    arguments = (
        [[0.0, 0, -np.inf], [0, LOG_3, -np.inf]],
        [[2.0, 4, 99], [0, 2 * LOG_3, -np.inf]],
        2.0,
    )
    loss, logits, q, temperature = evaluate(session, losses.discrete_sac_actor, *arguments)
    assert_allclose(loss, [-3 - 2 * LOG_2, -2 * math.log(4)], 1e-6)
    assert_allclose(logits, [[0.5, -0.5, 0], [0, 0, 0]], atol=1e-6)
    assert q is None and temperature is None


def test_discrete_sac_matches_its_formula(session):
    logits, q = np.random.default_rng(0).normal(size=(2, 16, 5))
    log_probs = log_softmax(logits, 1)
    expected = (np.exp(log_probs) * (0.3 * log_probs - q)).sum(1)
    assert_allclose(session.run(losses.discrete_sac_actor(logits, q, 0.3).loss), expected, 1e-9)
