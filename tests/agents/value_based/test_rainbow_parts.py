import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.agents import CategoricalHead, DQNModel, QuantileHead
from rltk.agents.user_networks import bind_network
from rltk.errors import UserError
from rltk.graph import MovingSummaries
from rltk.networks import Network, NoisyLinear, stack_frames
from tests.support import initialise, plain_network

X = np.zeros((1, 1), np.float32)


def constant(values):
    return lambda x: x + tf.get_variable("outputs", initializer=np.float32(values).ravel())


def test_c51_projects_the_best_next_distribution(session):
    probs = np.array([[0.5, 0.25, 0.25], [0.25, 0.25, 0.5]])
    model = DQNModel(constant(np.log(probs)), head=CategoricalHead(3, 0, 2))
    outputs = model.loss(X, [0], [0.5], [0.5], X)
    initialise(session)
    loss, extra = session.run(tf.nest.map_structure(tf.convert_to_tensor, outputs))
    # The second action's atoms move to 0.5, 1 and 1.5.
    target = np.array([0.125, 0.625, 0.25])
    np.testing.assert_allclose(extra.q_values, [[0.75, 1.25]], rtol=1e-5)
    np.testing.assert_allclose([extra.target, extra.td_error], [[1.125], [0.375]], rtol=1e-5)
    assert loss == pytest.approx(-target @ np.log(probs[0]))
    assert extra.surprise == pytest.approx(target @ np.log(target / probs[0]), rel=1e-5)


def test_dueling_quantiles_share_a_value_for_each_quantile(session):
    head = QuantileHead(2, huber_delta=None)
    model = DQNModel(constant([[1, 3], [0, 0], [2, 4]]), dueling=True, head=head)
    loss, extra = model.loss(X, [0], [1.0], [0.5], X, next_action_mask=[[True, False]])
    initialise(session)
    # The actions' quantiles are (0, 1) and (2, 5), and the targets (1, 1.5).
    assert session.run(extra.q_values).tolist() == [[0.5, 3.5]]
    assert session.run(loss) == pytest.approx(0.25 * 1.25 + 0.75 * 0.25)


def test_an_output_that_does_not_fit_the_head_is_refused(session):
    with pytest.raises(ValueError, match="a multiple of 4 wide, got 6"):
        DQNModel(constant(np.zeros(6)), head=QuantileHead(4)).q_values(X)


def test_noisy_weights_are_their_means_plus_factorised_noise(session):
    layer, key = NoisyLinear(3), tf.placeholder(tf.int32, [2])
    network = Network(layer)
    inputs = np.float32(np.vstack([np.zeros(4), np.eye(4)]))
    noisy, plain = network(inputs, key=key), network(inputs)
    gradients = tf.gradients(noisy, network.trainable_variables)
    initialise(session)
    w, b, means = session.run([layer.w, layer.b, plain])
    np.testing.assert_allclose(means, inputs @ w + b, atol=1e-6)
    noise = np.array([session.run(noisy, {key: [0, i]}) - means for i in range(600)]) / 0.25
    bias, weights = noise[:, 0], noise[:, 1:] - noise[:, :1]
    # Each factor is sign(x) * sqrt(|x|) of a normal x, whose variance is sqrt(2 / pi).
    assert (bias.var(), weights.var()) == pytest.approx((0.798, 0.637), rel=0.08)
    assert abs(weights.mean()) < 0.05
    assert np.linalg.matrix_rank(np.vstack([bias[0], weights[0]]), tol=1e-4) == 1
    assert [part.any() for part in session.run(gradients, {key: [0, 0]})] == [True] * 4


def test_noisy_is_refused_for_a_network_that_would_ignore_it():
    with pytest.raises(UserError, match="plain_network has none"):
        bind_network(plain_network, 2, noisy=True)
    with pytest.raises(UserError, match="needs a `key` parameter"):
        bind_network(lambda x, size, noisy: NoisyLinear(size)(x), 2, noisy=True)


def test_frames_stack_on_the_channel_axis():
    colour = np.arange(2 * 3 * 4 * 5 * 3).reshape(2, 3, 4, 5, 3)
    by_frame = list(np.moveaxis(colour, 1, 0))
    np.testing.assert_array_equal(stack_frames(colour), np.concatenate(by_frame, -1))
    np.testing.assert_array_equal(stack_frames(colour[..., 0]), np.stack(by_frame, -1)[..., 0, :])
    assert stack_frames([[[1, 2], [3, 4]]]).numpy().tolist() == [[1, 2, 3, 4]]


def test_moving_summaries_are_bias_corrected(session):
    averages = MovingSummaries(["cost", "other"], decay=0.5)
    initialise(session)
    assert not tf.Summary.FromString(session.run(averages.summary)).value
    assert session.run(averages.update([3.0, 0.0])).tolist() == [3, 0]
    session.run(averages.update([3.0, 3.0]))
    logged = tf.Summary.FromString(session.run(averages.summary)).value
    assert {item.tag: item.simple_value for item in logged} == {"cost": 3, "other": 2}
