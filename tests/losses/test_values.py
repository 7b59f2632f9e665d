import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk import losses

# The action taken is 0, worth 0.5. The next action values are 2 and 10.
Q_STEP = {"q": [[0.5, 7.0]], "action": [0], "reward": [1.0], "discount": [0.9]}
V_STEP = {"value": [0.5], "reward": [1.0], "discount": [0.9]}
NEXT_Q = {"next_q": [[2.0, 10.0]]}
ONE_STEP = {
    "td_learning": (V_STEP | {"next_value": [2.0]}, 2.8),
    "qv_max": (V_STEP | NEXT_Q, 10),
    "q_learning": (Q_STEP | NEXT_Q, 10),
    "double_q_learning": (Q_STEP | NEXT_Q | {"next_q_selector": [[1.0, 0.0]]}, 2.8),
    "persistent_q_learning": (Q_STEP | NEXT_Q | {"action_gap_scale": 0.25}, 8.2),
    "sarsa": (Q_STEP | NEXT_Q | {"next_action": [0]}, 2.8),
    "expected_sarsa": (Q_STEP | NEXT_Q | {"next_probs": [[0.5, 0.5]]}, 6.4),
    "qv_learning": (Q_STEP | {"next_value": [2.0]}, 2.8),
}

# Three steps of action 0, which is also the best: values 0.5, 1 and 1.5, and then 2.
ALL_Q = np.float32([[[0.5, 0]], [[1, 0]], [[1.5, 0]], [[2, 0]]])
STEPS = {"rewards": [[1.0], [0.0], [2.0]], "discounts": [[0.9]] * 3, "lambda_": 0.5}
Q_STEPS = STEPS | {"q": ALL_Q[:-1], "actions": [[0]] * 3, "next_q": ALL_Q[1:]}
ON_POLICY = {"next_probs": [[[1.0, 0.0]]] * 3, "next_behaviour_probs": [[1.0]] * 3}
MULTI_STEP = {
    "td_lambda": STEPS | {"values": ALL_Q[:-1, :, 0], "bootstrap_value": [2.0]},
    "q_lambda": Q_STEPS,
    "sarsa_lambda": Q_STEPS | {"next_actions": [[0]] * 3},
    "retrace_core": Q_STEPS | {"next_actions": [[0]] * 3} | ON_POLICY,
}


def with_gradients(name, arguments, **options):
    """The loss's output, and the gradient of each argument that gets one."""
    tensors = {key: tf.constant(value) for key, value in arguments.items()}
    floats = {key: tensor for key, tensor in tensors.items() if tensor.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(floats)
        output = getattr(losses, name)(**tensors, **options)
    gradients = tape.gradient(output.loss, floats)
    return output, {key: value for key, value in gradients.items() if value is not None}


@pytest.mark.parametrize("name", ONE_STEP)
def test_one_step_targets_and_gradients(name):
    arguments, target = ONE_STEP[name]
    (loss, extra), gradients = with_gradients(name, arguments)
    error = target - 0.5
    assert_allclose([loss, extra.target, extra.td_error], [[error**2 / 2], [target], [error]], 1e-6)
    [(argument, gradient)] = gradients.items()
    assert_allclose(gradient, {"q": [[-error, 0]], "value": [-error]}[argument], 1e-6)


@pytest.mark.parametrize("name", ONE_STEP)
def test_a_terminal_step_ignores_the_next_state(name):
    arguments = ONE_STEP[name][0] | {"discount": [0.0]}
    for key in arguments.keys() & {"next_q", "next_value"}:
        arguments[key] = np.full_like(arguments[key], -np.inf)
    loss, extra = getattr(losses, name)(**arguments, huber_delta=0.25)
    assert_allclose([extra.target, extra.td_error, loss], [[1], [0.5], [0.09375]])


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("q_learning", {}),
        ("persistent_q_learning", {}),
        ("expected_sarsa", {"next_probs": [[0, 1]]}),
    ],
)
def test_a_ruled_out_action_does_not_count(name, more):
    _, extra = getattr(losses, name)(**Q_STEP, next_q=[[-np.inf, 10]], **more)
    assert_allclose(extra.target, [10])


@pytest.mark.parametrize(
    ("name", "mistake"),
    [
        ("q_learning", {"action": [2]}),
        ("sarsa", {"next_action": [-1]}),
        ("expected_sarsa", {"next_probs": [[2.0, 10.0]]}),
        ("expected_sarsa", {"next_probs": [[-1.0, 2.0]]}),
    ],
)
def test_bad_values_are_errors_or_nan_under_xla(name, mistake):
    arguments = {key: tf.constant(value) for key, value in (ONE_STEP[name][0] | mistake).items()}
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name}: `{next(iter(mistake))}`"):
        getattr(losses, name)(**arguments)
    assert np.isnan(tf.function(getattr(losses, name), jit_compile=True)(**arguments).loss)


def test_a_column_of_targets_does_not_broadcast(session):
    message = r"td_learning: `next_value` must be of shape \[B"
    with pytest.raises(ValueError, match=message):
        losses.td_learning([1, 2], [0, 0], [1, 1], [[1], [2]])
    value, next_value = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    loss, _ = losses.td_learning(value, [0, 0], [1, 1], next_value)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(loss, {value: [1, 2], next_value: [[1], [2]]})


def test_a_critic_on_a_loop_approaches_its_value(session):
    value = tf.get_variable("value", initializer=[0.0])
    step = tf.train.GradientDescentOptimizer(1).minimize(
        losses.td_learning(value, [1], [0.9], value).loss
    )
    session.run(value.initializer)
    for _ in range(100):
        session.run(step)
    assert_allclose(session.run(value), [10], atol=1e-3)


@pytest.mark.parametrize("name", MULTI_STEP)
def test_multi_step_targets_and_gradients(name):
    (loss, extra), gradients = with_gradients(name, MULTI_STEP[name])
    errors = np.array([[2.02325], [1.385], [2.3]])
    assert_allclose([loss, extra.td_error], [errors**2 / 2, errors], 1e-6)
    [(argument, gradient)] = gradients.items()
    assert_allclose(gradient, {"q": errors[..., None] * [-1, 0], "values": -errors}[argument], 1e-6)


@pytest.mark.parametrize("name", MULTI_STEP)
def test_multi_step_targets_stop_at_a_truncation(name):
    ends = {"truncated": [[True], [False], [False]], "final_values": [[10.0]] * 3}
    _, extra = getattr(losses, name)(**MULTI_STEP[name], **ends)
    assert_allclose(extra.target[:, 0], [10, 2.385, 3.8], 1e-6)


def test_retrace_weights_the_trace_by_the_next_action():
    # The next states are worth 0.25, 0.375 and 0.5, and the traces are 1/2, 1 and 1/4.
    probs, behaviour_probs = [[[0.25, 0.75]]] * 4, [[1.0], [0.5], [0.1], [1.0]]
    rewards, discounts = [[1.0], [0.0], [2.0], [np.nan]], [[1.0]] * 4
    _, extra = losses.retrace(
        1, ALL_Q, ALL_Q, [[0]] * 4, rewards, discounts, probs, behaviour_probs
    )
    assert_allclose(extra.traces[:, 0], [0.5, 1, 0.25])
    assert_allclose(extra.target[:, 0], [1.4375, 1.375, 2.5])


def test_retrace_can_differentiate_its_target():
    _, gradients = with_gradients("retrace_core", MULTI_STEP["retrace_core"], back_prop=True)
    assert {"q", "next_q", "next_probs", "rewards"} <= gradients.keys()


def test_pixel_rewards_average_whole_cells_and_channels():
    frames = np.zeros((2, 1, 3, 4, 2))
    frames[1, 0, 0, 0, 0], frames[0, 0, 1, 3], frames[1, 0, 2] = 8, 1, 100
    assert_allclose(losses.pixel_control_rewards(frames, 2), [[[[1, 0.25]]]])
    with pytest.raises(ValueError, match="`observations` must be a float, got uint8"):
        losses.pixel_control_rewards(tf.cast(frames, tf.uint8), 2)
    with pytest.raises(ValueError, match="`cell_size` must be at least 1 and at most 3"):
        losses.pixel_control_rewards(frames, 4)


def test_pixel_control_is_multi_step_q_learning_in_each_cell():
    # Of three pixels the first is cropped away, and the others each pay 1, 0 and 2.
    frames = np.float32([0, 2, 2, 6]).reshape(4, 1, 1, 1) * np.float32([9, 1, -1])
    q = np.tile(ALL_Q[:, :, None, None], (1, 1, 1, 2, 1))
    arguments = (frames, [[0]] * 3, q, 1, 0.9, 0.5)
    loss, extra = losses.pixel_control(*arguments, crop_width=(1, None))
    assert_allclose(extra.pseudo_rewards[:, 0, 0], [[1, 1], [0, 0], [2, 2]])
    assert_allclose(loss[:, 0], np.square([3.578, 2.42, 2.3]), 1e-6)
    ends = {"truncated": [[True], [False], [False]], "final_values": np.full((3, 1, 1, 2), 10.0)}
    assert_allclose(losses.pixel_control(*arguments, crop_width=(1, 3), **ends).loss[0], [9.5**2])
    with pytest.raises(ValueError, match=r"pixel_control: `q` must be of shape .*columns=3"):
        losses.pixel_control(*arguments)
