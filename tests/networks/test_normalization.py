import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import maybe_freeze_updates, update_target
from rltk.networks import BatchNorm, Network, RunningMoments, TargetNetwork
from tests.support import initialise

BATCH = [[1.0, 10.0], [3.0, 30.0]]


def updates():
    return tf.get_collection(tf.GraphKeys.UPDATE_OPS)


def averages(session, norm):
    return session.run([norm.moving_mean, norm.moving_variance])


@pytest.mark.parametrize("shape", [(6, 3), (4, 5, 3)])
def test_agrees_with_sonnet_in_eager_mode(shape):
    ours, theirs = BatchNorm(decay=0.9), snt.BatchNorm(True, True, decay_rate=0.9)
    batches = np.random.default_rng(0).normal(2, 3, (4, *shape)).astype(np.float32)
    for batch, is_training in zip(tf.unstack(batches), [True, True, True, False], strict=True):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(batch)
            actual, expected = (tf.sin(norm(batch, is_training)) for norm in (ours, theirs))
        np.testing.assert_allclose(actual, expected, atol=1e-5)
        gradients = tape.gradient(actual, batch), tape.gradient(expected, batch)
        np.testing.assert_allclose(*gradients, atol=1e-5)


def test_only_the_update_of_an_unfrozen_training_call_moves_the_averages(session):
    norm, inputs = BatchNorm(), tf.placeholder(tf.float32, [None, 2])
    evaluated = norm(inputs, is_training=False)
    with maybe_freeze_updates(True):
        trained = norm(inputs, is_training=True)
    assert updates() == []
    norm(inputs, is_training=True)
    initialise(session)
    np.testing.assert_allclose(session.run(trained, {inputs: BATCH}), [[-1, -1], [1, 1]], 1e-4)
    np.testing.assert_equal(averages(session, norm), [[0, 0], [1, 1]])
    session.run(updates(), {inputs: BATCH})
    np.testing.assert_allclose(averages(session, norm), [[2, 20], [1, 100]])
    np.testing.assert_allclose(session.run(evaluated, {inputs: [[4, 10]]}), [[2, -1]], 1e-4)
    assert tf.trainable_variables() == [norm.scale, norm.offset]


def test_is_training_may_be_fed(session):
    norm, is_training = BatchNorm(), tf.placeholder(tf.bool, [])
    outputs = norm(np.reshape(BATCH, [1, 2, 1, 2]), is_training)
    initialise(session)
    evaluated, _ = session.run([outputs, updates()], {is_training: False})
    np.testing.assert_allclose(evaluated.reshape(2, 2), BATCH, 1e-4)
    np.testing.assert_equal(averages(session, norm), [[0, 0], [1, 1]])
    trained, _ = session.run([outputs, updates()], {is_training: True})
    np.testing.assert_allclose(trained.reshape(2, 2), [[-1, -1], [1, 1]], 1e-4)
    np.testing.assert_allclose(averages(session, norm), [[2, 20], [1, 100]])


def test_updates_in_a_compiled_loop(session):
    norm = BatchNorm(decay=0.5)
    norm(BATCH, is_training=False)

    def body(step):
        norm(tf.fill([2, 2], step), is_training=True)
        return step + 1

    loop = tf.function(lambda: tf.while_loop(lambda step: step < 3, body, [1.0]), jit_compile=True)
    last_step = loop()
    initialise(session)
    session.run(last_step)
    np.testing.assert_allclose(averages(session, norm)[0], [5 / 3, 5 / 3], 1e-6)


@pytest.mark.parametrize("as_module", [True, False])
def test_a_target_network_has_its_own_averages(session, as_module):
    def function(inputs, is_training):
        return BatchNorm()(inputs, is_training)

    online = Network(BatchNorm() if as_module else function)
    target, inputs = TargetNetwork(online), tf.constant(BATCH)
    learning = online.train(inputs)
    outputs = [online(inputs), target(inputs)]
    assert updates() == learning.updates
    initialise(session)
    session.run(learning.updates)
    np.testing.assert_allclose(session.run(outputs), [[[-1, -1], [1, 1]], BATCH], 1e-4)
    session.run(update_target(target.variables, online.variables))
    np.testing.assert_equal(*session.run(outputs))


@pytest.mark.parametrize("shape", [[2], [None, None], None, [None, 3]])
def test_bad_inputs_are_named(session, shape):
    norm = BatchNorm()
    norm(BATCH, is_training=True)
    with pytest.raises(ValueError, match="BatchNorm: `inputs` must be"):
        norm(tf.placeholder(tf.float32, shape), is_training=True)


@pytest.mark.parametrize(("argument", "value"), [("decay", 1), ("decay", -0.1), ("epsilon", 0)])
def test_bad_settings_are_named(argument, value):
    with pytest.raises(ValueError, match=f"BatchNorm: `{argument}` must be"):
        BatchNorm(**{argument: value})


def test_moments_change_only_after_the_rows_that_they_denormalise(session):
    moments = RunningMoments()
    with tf.control_dependencies([tf.linalg.expm(tf.eye(30))]):
        rows = moments.denormalize(tf.constant([1.0, 3.0]))
    update = moments.update(rows)
    initialise(session)
    assert session.run([rows, update])[0].tolist() == [1, 3]
