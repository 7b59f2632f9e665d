"""An entry that a builder does not use may hold anything. One that it uses is still checked."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose, assert_array_equal

from rltk import losses, returns, swarm

Q = np.float32([[[0.5, 0]], [[1, 0]], [[1.5, 0]], [[2, 0]]])


def retrace_arguments(**changes):
    """The next states are worth 0.25, 0.375 and 0.5, and the first two traces are 1/2 and 1."""
    arguments = {
        "q": Q,
        "target_q": Q,
        "actions": np.zeros((4, 1), np.int32),
        "rewards": np.float32([[1], [0], [2], [0]]),
        "discounts": np.ones((4, 1), np.float32),
        "probs": np.float32([[[0.25, 0.75]]] * 4),
        "behaviour_probs": np.float32([[1], [0.5], [0.1], [1]]),
    }
    for name, (steps, value) in changes.items():
        arguments[name][steps] = value
    return {name: tf.constant(array) for name, array in arguments.items()}


@pytest.mark.parametrize("padding", [0, np.nan])
def test_retrace_ignores_the_first_probabilities_and_the_last_action(padding):
    arguments = retrace_arguments(
        probs=(0, padding), behaviour_probs=([0, 3], padding), actions=(3, -1)
    )
    sources = [arguments[name] for name in ("target_q", "probs", "behaviour_probs")]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        loss, extra = losses.retrace(1.0, **arguments, back_prop=True)
    assert_allclose(extra.target[:, 0], [1.4375, 1.375, 2.5])
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(loss, sources))


@pytest.mark.parametrize("argument", ["probs", "behaviour_probs"])
def test_retrace_checks_probabilities_unless_the_episode_has_ended(argument):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"retrace: `{argument}` must be"):
        losses.retrace(1.0, **retrace_arguments(**{argument: (1, 0)}))
    ended = retrace_arguments(**{argument: (1, 0)}, discounts=(0, 0))
    assert_allclose(losses.retrace(1.0, **ended).extra.target[:, 0], [1, 1.375, 2.5])


def test_a_terminal_step_needs_no_next_action_or_distribution():
    step, nan = (Q[0], [0], [1.0], [0.0], Q[1]), [[np.nan, np.nan]]
    assert_array_equal(losses.sarsa(*step, [-1]).extra.target, [1])
    assert_array_equal(losses.expected_sarsa(*step, [[0.0, 0.0]]).extra.target, [1])
    assert_array_equal(losses.expected_sarsa(*step, nan).extra.target, [1])
    _, extra = losses.categorical_td_learning([0, 4], Q[0], [1], [0], [0, 4], nan)
    assert_array_equal(extra.target, [[0.75, 0.25]])


def test_a_truncated_step_needs_no_next_action():
    ends = {"truncated": [[True]], "final_values": [[4.0]]}
    _, extra = losses.sarsa_lambda(Q[:1], [[0]], [[1.0]], [[0.5]], Q[:1], [[-1]], 1.0, **ends)
    assert_array_equal(extra.target, [[3]])


def test_lambda_is_ignored_beyond_a_sequence():
    ones, lambda_ = tf.ones([3, 1]), [[1.0], [1.0], [np.nan]]
    targets = returns.lambda_returns(ones, ones, ones, lambda_, sequence_lengths=[2])
    assert_array_equal(targets[:, 0], [3, 2, 0])


def test_a_walker_that_stays_needs_no_companion():
    assert_array_equal(swarm.apply_clone([5.0, 7.0], [1, -1], [True, False]), [7, 7])
