import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import update_target
from rltk.networks import GRU, LSTM, Network, TargetNetwork, step_core, unroll
from tests.support import initialise

INPUTS = np.random.default_rng(0).normal(size=(4, 2, 3)).astype(np.float32)
FIRST = np.array([[False, False], [False, False], [True, False], [False, False]])

every_core = pytest.mark.parametrize("kind", [LSTM, GRU])


def from_the_start(core, inputs, first=None):
    return unroll(core, inputs, core.initial_state(tf.shape(inputs)[1]), first=first)


@every_core
def test_unroll_equals_single_steps_in_value_and_gradient(session, kind):
    core, inputs = kind(5), tf.placeholder(tf.float32, [None, None, 3])
    looped, last_state = from_the_start(core, inputs, tf.placeholder_with_default(FIRST, None))
    assert looped.shape.as_list() == [None, None, 5]
    state, stepped = core.initial_state(2), []
    for time, first in enumerate(FIRST):
        output, state = step_core(core, inputs[time], state, first=first)
        stepped.append(output)
    sources = [inputs, *core.trainable_variables]
    results = [
        tf.nest.flatten([outputs, final, tf.gradients(outputs**2, sources)])
        for outputs, final in [(looped, last_state), (tf.stack(stepped), state)]
    ]
    initialise(session)
    for actual, expected in zip(*session.run(results, {inputs: INPUTS}), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@every_core
def test_a_reset_starts_its_own_row_afresh(session, kind):
    # As many units as rows, so that a select along the wrong axis would still run.
    core, inputs = kind(2), tf.constant(INPUTS)
    outputs = [from_the_start(core, *call)[0] for call in [(inputs, FIRST), [inputs], [inputs[2:]]]]
    assert outputs[0].shape.as_list() == [4, 2, 2]
    gradient = tf.gradients(outputs[0][-1], inputs)[0]
    initialise(session)
    (reset, unbroken, fresh), gradient = session.run([outputs, gradient])
    np.testing.assert_allclose(reset[2:, 0], fresh[:, 0], atol=1e-6)
    np.testing.assert_allclose(reset[:, 1], unbroken[:, 1], atol=1e-6)
    assert gradient.any(axis=-1).T.tolist() == [[False, False, True, True], [True] * 4]


def test_nests_in_and_out():
    def core(inputs, total):
        total += inputs["value"] * tf.cast(inputs["weight"], tf.float32)[:, None]
        return {"total": total, "weight": inputs["weight"]}, total

    inputs = {"value": INPUTS, "weight": np.full((4, 2), 2)}
    outputs, total = unroll(core, inputs, tf.zeros([2, 3]))
    np.testing.assert_allclose(outputs["total"], 2 * INPUTS.cumsum(axis=0), atol=1e-6)
    np.testing.assert_array_equal(outputs["weight"], inputs["weight"])
    np.testing.assert_array_equal(total, outputs["total"][-1])


def test_cores_stack_in_float64():
    core = snt.DeepRNN([LSTM(4, dtype=tf.float64), GRU(2, dtype=tf.float64)])
    outputs, _ = from_the_start(core, INPUTS.astype(np.float64), FIRST)
    fresh, _ = from_the_start(core, INPUTS[2:].astype(np.float64))
    np.testing.assert_allclose(outputs[2:, 0], fresh[:, 0], atol=1e-12)


@pytest.mark.parametrize(("kind", "length"), [(LSTM, 4), (GRU, 1)])
def test_learns_inside_a_compiled_loop(session, kind, length):
    core, inputs = kind(2), tf.placeholder(tf.float32, [None, None, 3])

    def loss_of(inputs):
        outputs, _ = from_the_start(core, inputs, inputs[..., 0] > 1)
        return tf.reduce_mean((outputs - 0.5) ** 2)

    @tf.function(jit_compile=True)
    def train(inputs):
        def body(step):
            optimizer = tf.train.GradientDescentOptimizer(1.0)
            with tf.control_dependencies([optimizer.minimize(loss_of(inputs), None, variables)]):
                return step + 1

        return tf.while_loop(lambda step: step < 100, body, [0])

    loss, variables = loss_of(inputs), core.trainable_variables
    feed = {inputs: INPUTS[:length]}
    initialise(session)
    before = session.run(loss, feed)
    session.run(train(inputs), feed)
    assert session.run(loss, feed) < before / 10


@every_core
def test_a_target_network_has_its_own_weights(session, kind):
    online = Network(lambda inputs: from_the_start(kind(2), inputs, FIRST)[0])
    target, inputs = TargetNetwork(online), tf.constant(INPUTS)
    train = tf.train.GradientDescentOptimizer(0.1).minimize(online.train(inputs).value)
    outputs = [online(inputs), target(inputs)]
    assert len(tf.trainable_variables()) == len(target.variables) == 3
    initialise(session)
    start, _ = session.run(outputs)
    session.run(train)
    moved, frozen = session.run(outputs)
    np.testing.assert_array_equal(frozen, start)
    assert moved.sum() < start.sum()
    session.run(update_target(target.variables, online.variables))
    np.testing.assert_array_equal(*session.run(outputs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda core: unroll(core, tf.zeros([4]), tf.zeros([2, 5])), "unroll: `inputs`"),
        (lambda core: unroll(core, INPUTS[:0], tf.zeros([2, 5])), "unroll: `inputs`"),
        (lambda core: unroll(core, INPUTS, tf.zeros([1, 5])), "unroll: `state`"),
        (lambda core: unroll(core, INPUTS, tf.zeros([2, 5]), first=FIRST.T), "unroll: `first`"),
        (lambda core: step_core(core, INPUTS[0], tf.zeros([1, 5])), "step_core: `state`"),
        (lambda core: core(INPUTS, tf.zeros([2, 5])), "GRU: `inputs`"),
        (lambda core: core(tf.zeros([2, 3], tf.float64), tf.zeros([2, 5])), "GRU: `inputs`"),
        (lambda core: core(tf.placeholder(tf.float32), tf.zeros([2, 5])), "GRU: `inputs`"),
        (lambda core: LSTM(0), "LSTM: `hidden_size`"),
    ],
)
def test_bad_arguments_are_named(session, call, message):
    with pytest.raises(ValueError, match=message):
        call(GRU(5))
