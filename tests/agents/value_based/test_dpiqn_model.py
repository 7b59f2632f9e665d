import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.agents import DPIQNModel
from rltk.networks import PolicyFeatureNetwork, step_core
from tests.support import initialise

FRAMES = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)


def build(weights, steps=1, real=None, **options):
    players, rows = len(weights), 2 * steps
    core = "gru" if steps > 1 else "none"
    network = PolicyFeatureNetwork(snt.Linear(16), 5, players, 5, core=core, steps=steps)
    model = DPIQNModel(network, steps=steps, player_weights=weights, **options)
    step = np.arange(rows) % 5, np.float32(np.arange(rows)), np.full(rows, 0.9, np.float32)
    others = np.ones((rows, players), np.int32)
    return model, *model.joint_loss(FRAMES, *step, FRAMES[::-1], others, real=real)


def heads(model, player=""):
    return [v for v in model.trainable_variables if f"player_{player}" in v.name]


@pytest.mark.parametrize(("players", "loss", "weight"), [(1, 1.6094, 0.7882), (3, 4.8283, 0.4551)])
def test_zero_logits(session, players, loss, weight):
    model, _, extra = build([1.0] * players)
    initialise(session)
    session.run([v.assign(tf.zeros_like(v)) for v in heads(model)])
    np.testing.assert_allclose(session.run(extra.policy_loss), loss, atol=1e-4)
    assert session.run(extra.q_weight) == pytest.approx(weight, abs=1e-4)


def test_gradients(session):
    model, loss, extra = build([0.0, 1.0, 1.0])
    variables = model.trainable_variables
    whole, of_q, of_policy = (
        tf.gradients(part, variables, unconnected_gradients="zero")
        for part in (loss, extra.q_loss, extra.policy_loss)
    )
    initialise(session)
    weight, *found = session.run([extra.q_weight, whole, of_q, of_policy])
    for variable, both, q, policy in zip(variables, *found, strict=True):
        np.testing.assert_allclose(both, weight * q + policy, atol=1e-5)
        assert both.any() == ("player_0" not in variable.name)
        if "linear/w" in variable.name:
            # The Q loss trains both branches, and the predictions only the second.
            assert q[:, :8].any() and q[:, 8:].any() and not policy[:, :8].any()


def test_the_weight_is_bounded_and_optional(session):
    bounded, plain = build([1e-9], max_q_weight=3.0)[2], build([1.0], adaptive=False)[2]
    initialise(session)
    assert session.run([bounded.q_weight, plain.q_weight]) == pytest.approx([3, 1])
    with pytest.raises(ValueError, match="one must be above 0"):
        build([0.0])


def test_padded_steps_enter_no_loss(session):
    real = np.array([False, True, True, True])
    model, loss, extra = build([1.0], steps=2, real=real)
    last = model.predict(FRAMES)
    initialise(session)
    loss, policy_loss, weight = session.run([loss, extra.policy_loss, extra.q_weight])
    assert ((loss > 0) == real).all()
    assert weight == pytest.approx(policy_loss[real].mean() ** -0.5)
    np.testing.assert_allclose(*session.run([last.values, extra.dqn.q_values[1::2]]), atol=1e-6)
    np.testing.assert_allclose(*session.run([last.logits, extra.logits[1::2]]), atol=1e-6)
    with pytest.raises(ValueError, match="with a core"):
        PolicyFeatureNetwork(snt.Linear(2), 5, steps=2)


def test_unrolling_a_window_equals_stepping_it():
    torso = snt.Linear(16)
    network = PolicyFeatureNetwork(torso, 5, 1, 5, core="lstm", steps=3)
    output = network(tf.constant(FRAMES))
    modules = {module.name: module for module in network.submodules}
    cores = modules["q_core"], modules["policy_core"]
    states = [core.initial_state(2) for core in cores]
    for time in range(3):
        inputs = tf.split(tf.nn.relu(torso(tf.constant(FRAMES[:, time]))), 2, 1)
        (q, policy), states = zip(*map(step_core, cores, inputs, states), strict=True)
        values, logits = modules["q_head"](q * policy), modules["player_0"](policy)
        np.testing.assert_allclose(output.values[time::3], values, atol=1e-6)
        np.testing.assert_allclose(output.logits[time::3, 0], logits, atol=1e-6)
    np.testing.assert_allclose(output.states, states, atol=1e-6)


@pytest.mark.parametrize("core", ["none", "gru"])
@pytest.mark.parametrize("layer_norm", [False, True])
def test_layer_norm_removes_each_branchs_own_scale(session, core, layer_norm):
    linear, scale = snt.Linear(16), tf.placeholder(tf.float32, [16])
    network = PolicyFeatureNetwork(
        lambda x: scale * linear(x), 5, 1, 5, core=core, layer_norm=layer_norm
    )
    values = network(tf.constant(FRAMES)).values
    initialise(session)
    plain, scaled = (session.run(values, {scale: np.repeat(x, 8)}) for x in ([2, 2], [3, 9]))
    assert np.allclose(plain, scaled, atol=1e-3) == layer_norm
