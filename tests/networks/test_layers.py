"""tf.layers, rnn_cell and legacy Keras keep every promise of a `Network`."""

import concurrent.futures
import threading

import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf
import tf_keras

from rltk.agents import DQNModel
from rltk.agents.user_networks import bind_network
from rltk.errors import UserError
from rltk.graph import make_key
from rltk.networks import FeedForward, Network, TargetNetwork
from tests.fresh import run_script
from tests.networks import tf1_networks as examples
from tests.networks.tf1_networks import PENALTY, penalty
from tests.support import initialise

BATCH = np.random.default_rng(0).normal(3, 1, (8, 4)).astype(np.float32)
KINDS = ["tf_layers", "sequential", "shaped_sequential", "functional", "Subclass"]


def bound(kind):
    if kind == "instance":
        return tf_keras.Sequential(examples._stack(2, input_shape=[4]))
    return bind_network(getattr(examples, kind), 2)


def compiled(function):
    return tf.function(function, jit_compile=True, autograph=False)


@pytest.mark.parametrize("wrap", [lambda function: function, compiled], ids=["session", "xla"])
@pytest.mark.parametrize("kind", [*KINDS, "instance"])
def test_only_training_moves_statistics_and_never_the_target(session, kind, wrap):
    online, inputs, key = Network(bound(kind)), tf.constant(BATCH), tf.placeholder(tf.int32, [2])
    target = TargetNetwork(online)
    online(inputs), target(inputs)

    def train(key):
        output = online.train(inputs, key=key)
        with tf.control_dependencies(output.updates):
            return tf.identity(output.value), tf.add_n(output.losses)

    trained, acted = wrap(train)(key), wrap(lambda: (online(inputs), target(inputs)))()
    assert (len(online.variables), len(online.trainable_variables)) == (8, 6)
    (mean,) = [variable for variable in online.variables if "moving_mean" in variable.name]
    initialise(session)
    start = session.run(acted)
    np.testing.assert_array_equal(*start)
    assert not session.run(mean).any()

    first, loss = session.run(trained, {key: [0, 1]})
    kernel = next(variable for variable in online.variables if variable.shape == [4, 16])
    expected = 0.01 * (BATCH @ session.run(kernel)).mean(0) * (1 + (kind == "functional"))
    np.testing.assert_allclose(session.run(mean), expected, atol=1e-5)
    assert loss == PENALTY
    np.testing.assert_array_equal(session.run(trained, {key: [0, 1]})[0], first)
    assert not np.allclose(session.run(trained, {key: [0, 2]})[0], first)

    session.run(kernel.assign(2 * kernel))
    now = session.run(acted)
    assert not np.allclose(now[0], start[0])
    np.testing.assert_array_equal(now[1], start[1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_the_same_names_and_weights_whatever_was_built_before(kind):
    def weights(seed, layers_before):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.set_random_seed(seed)
            for _ in range(layers_before):
                tf_keras.layers.Dense(1)
            network = Network(bound(kind))
            network(tf.constant(BATCH))
            initialise(session)
            return session.run({variable.name: variable for variable in network.variables})

    first, other = weights(1, 0), weights(2, 0)
    np.testing.assert_equal(weights(1, 3), first)
    assert not any(np.allclose(first[name], other[name]) for name in first if "kernel" in name)


@pytest.mark.parametrize("kind", ["sequential", "functional", "Subclass"])
def test_keras_works_with_eager_mode_outside(kind):
    online = Network(bound(kind))
    target, inputs = TargetNetwork(online), tf.constant(BATCH)
    start = online(inputs)
    target(inputs)
    losses = tf.function(lambda: online.train(inputs, key=make_key(0)).losses, autograph=False)()
    assert losses == [PENALTY] and len(online.trainable_variables) == 6
    np.testing.assert_array_equal(target(inputs), start)
    assert not np.allclose(online(inputs), start)


@pytest.mark.parametrize("wrap", [lambda function: function, compiled], ids=["session", "xla"])
def test_each_step_of_a_loop_and_each_network_draws_its_own_mask(session, wrap):
    def masks(inputs):
        return tf.map_fn(lambda row: tf.nn.dropout(row, rate=0.5), inputs)

    twins, key = [Network(masks), Network(masks)], tf.placeholder(tf.int32, [2])
    drawn = wrap(lambda key: tf.concat([twin(tf.ones([3, 64]), key=key) for twin in twins], 0))(key)
    first, again, other = (session.run(drawn, {key: [0, count]}) for count in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert len(np.unique([*first, *other], axis=0)) == 12


def test_shared_weights_are_regularised_once_and_activity_on_each_use(session):
    def twice(inputs):
        options = {"kernel_regularizer": penalty, "activity_regularizer": lambda _: 8.0}
        hidden = tf.layers.dense(inputs, 4, name="shared", **options)
        return tf.layers.dense(hidden, 4, name="shared", reuse=True, **options)

    network = Network(twice)
    for _ in range(2):
        assert sorted(session.run(network.train(tf.constant(BATCH)).losses)) == [PENALTY, 1, 1]
    assert len(network.variables) == 2


def test_a_frozen_keras_layer_is_not_trained(session):
    frozen, free = tf_keras.layers.Dense(3, trainable=False), tf_keras.layers.Dense(2)
    network = Network(tf_keras.Sequential([frozen, free]))
    network(tf.constant(BATCH))
    assert {v.name for v in network.trainable_variables} == {v.name for v in free.weights}


class Mistaken(tf_keras.Model):
    def __init__(self, num_outputs):
        super().__init__()

    def call(self, observation):
        return self.missing(observation)


class Sizeless(snt.Module):
    def __init__(self):
        super().__init__()


def preloaded(observation, num_outputs):
    return tf_keras.layers.Dense(2, use_bias=False, weights=[np.ones((4, 2))])(observation)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda observation: observation, "positional argument.*Expected a function"),
        (Sizeless, "positional argument.*Expected a function"),
        (lambda x, size: tf.layers.dense(x), "missing 1 required positional argument: 'units'"),
        (Mistaken, "no attribute 'missing'"),
        (preloaded, "would be lost"),
        (examples.keras_3, "import tf_keras as keras"),
        (examples.Keras3Subclass, "import tf_keras as keras"),
    ],
)
def test_a_failure_names_its_cause_and_blames_the_signature_only_for_that(
    session, network, message
):
    with pytest.raises(UserError, match=message) as failure:
        DQNModel(bind_network(network, 2)).loss(BATCH, [0] * 8, BATCH[:, 0], BATCH[:, 0], BATCH)
    assert ("Expected" in str(failure.value)) == ("Expected" in message)


def test_named_keras_3_layers_still_share_their_weights_with_a_warning(session, capsys):
    model = DQNModel(bound("named_keras_3"))
    model.loss(BATCH, [0] * 8, BATCH[:, 0], BATCH[:, 0], BATCH)
    assert len(model.online_variables) == 2
    assert capsys.readouterr().err.count("import tf_keras as keras") == 1


def test_weights_that_cannot_be_trained_are_refused_before_they_exist(session):
    network = Network(bind_network(lambda x, size: FeedForward(size, [2**20] * 3)(x), 2))
    with pytest.raises(UserError, match=r"training the network needs 40,960\.\d GiB"):
        network.train(tf.constant(BATCH))


def test_threads_build_models_at_once_and_leave_nothing_patched():
    together = threading.Barrier(2, timeout=60)

    def build(_):
        with tf.Graph().as_default():
            mlp = snt.nets.MLP([8, 2])

            def network(observation):
                together.wait()
                return mlp(observation), together.wait()

            model = DQNModel(network)
            model.loss(BATCH, [0] * 8, BATCH[:, 0], BATCH[:, 0], BATCH)
            return len(model.online_variables), len(tf.global_variables())

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(build, range(2))) == [(4, 8)] * 2
    assert "__getattribute__" not in vars(tf.Module)


def test_layers_load_on_first_use_and_leave_keras_3_alone(tmp_path):
    source = """
import sys
import tensorflow, tensorflow.compat.v1 as tf
import rltk
rltk.networks.enable_layers()
from tensorflow.compat.v1.nn import rnn_cell
with tf.Graph().as_default():
    rltk.networks.Network(rltk.networks.FeedForward(2))(tf.ones([1, 3]))
    assert "tf_keras" not in sys.modules
    rltk.networks.Network(lambda x: tf.layers.dense(x, 2))(tf.ones([1, 3]))
    tensorflow.compat.v1.layers.dense(tf.ones([1, 3]), 2)
    assert tf.nn.rnn_cell.GRUCell is rnn_cell.GRUCell
import keras
assert tensorflow.keras.Model is tf.keras.Model is keras.Model and keras.__version__ >= "3"
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(tf.ones([2, 3]), tf.ones([2, 1]), verbose=0)
"""
    assert "tf.layers.dense` is deprecated" not in run_script(source, tmp_path)[1]
