import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk import losses, networks
from rltk.agents import Cadence, DQNModel
from rltk.graph import maybe_freeze_updates
from tests import support
from tests.support import initialise

X = np.float32([[1, 2], [3, -1]])
BATCH = (X, [0, 1], [1.0, 0.0], [0.9, 0.9], X[::-1])


def table(observation):
    return observation * 0 + tf.get_variable("q", initializer=[1.0, 3.0])


def test_huber():
    assert losses.huber([0.5, -3.0]).numpy().tolist() == [0.125, 2.5]


@pytest.mark.parametrize(
    ("double", "clip", "mask", "discount", "expected"),
    [
        (False, True, None, 0.9, 5.5),
        (True, True, None, 0.9, 2.8),
        (True, True, None, 0.0, 1.0),
        (False, False, None, 0.9, 6.5),
        (True, True, [[True, False]], 0.9, 5.5),
        (False, True, [[False, True]], 0.9, 2.8),
        (False, True, [[False, False]], 0.0, 1.0),
        (False, True, [[False, False]], 0.9, 1.0),
        (True, True, [[False, False]], 0.9, 1.0),
    ],
)
def test_targets(session, double, clip, mask, discount, expected):
    model = DQNModel(table, double, clip_rewards=clip)
    loss, extra = model.loss(X[:1], [0], [2.0], [discount], X[:1], next_action_mask=mask)
    initialise(session)
    session.run(model.target_variables[0].assign([5, 2]))
    assert session.run(extra.target) == pytest.approx([expected])
    assert session.run(loss) == pytest.approx([max(expected - 1.5, 0)])


class ListOfWeights(snt.Module):
    @snt.once
    def _build(self):
        self.weights = []
        for _ in range(2):
            self.weights.append(tf.compat.v2.Variable(tf.random_normal([2, 2])))

    def __call__(self, x):
        self._build()
        return x @ self.weights[0] @ self.weights[1]


def already_built():
    module = snt.Linear(2)
    module(tf.zeros([1, 2]))
    return lambda x: module(x)


NETWORKS = {
    "get_variable": lambda: lambda x: support.plain_network(x, 2),
    "template": lambda: tf.make_template("net", lambda x: support.plain_network(x, 2)),
    "module": lambda: snt.nets.MLP([8, 2]),
    "modules made in a function": lambda: lambda x: support.sonnet_function(x, 2),
    "closure over a built module": already_built,
    "list of weights": ListOfWeights,
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_target_is_a_frozen_saved_copy(session, kind):
    model = DQNModel(NETWORKS[kind]())
    q = model.q_values(X)
    assert not [v for v in tf.global_variables() if "target" in v.name]
    loss, extra = model.loss(*BATCH)
    train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    online, target = model.online_variables, model.target_variables
    assert {v.name for v in tf.global_variables()} == {v.name for v in online + target}
    assert {v.name for v in tf.trainable_variables()} == {v.name for v in model.trainable_variables}
    initialise(session)
    start, start_q = session.run([online, q])
    np.testing.assert_equal(session.run(target), start)
    session.run([train, extra.updates])
    np.testing.assert_equal(session.run(target), start)
    best, targets = session.run([extra.best_action, extra.target])
    np.testing.assert_allclose(targets, [1, 0] + 0.9 * start_q[::-1][[0, 1], best], rtol=1e-5)
    assert not np.allclose(session.run(q), start_q)
    session.run(model.update_target())
    np.testing.assert_equal(session.run(target), session.run(online))


def test_names_follow_scopes_so_models_share_a_graph(session):
    models = [DQNModel(lambda x: snt.Linear(2)(x), name=name) for name in ("a", "b")]
    for model in reversed(models):
        model.loss(*BATCH)
    assert sorted(v.op.name for v in tf.global_variables()) == [
        f"{name}/{role}/linear/{part}"
        for name in "ab"
        for role in ("online", "target")
        for part in "bw"
    ]


def test_a_network_adds_losses_updates_and_metrics_only_when_training(session):
    def network(x, is_training):
        scale = tf.get_variable("scale", initializer=2.0, regularizer=tf.square)
        tf.losses.add_loss(tf.constant(10.0 if is_training else 1000.0))
        return support.plain_network(x, 2) * 0 * scale

    model = DQNModel(network)
    loss, extra = model.loss(*BATCH)
    with maybe_freeze_updates(True):
        model.loss(*BATCH)
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS) == extra.updates
    assert len(extra.updates) == 1
    initialise(session)
    assert session.run(loss).tolist() == [14.5, 14]
    assert session.run(extra.metrics) == {"input_size": 1.75}


def test_weights_that_cannot_be_copied_are_refused(session):
    loose = tf.Variable(1.0, use_resource=True, name="loose")
    with pytest.raises(ValueError, match="cannot follow loose"):
        DQNModel(lambda x: table(x) * loose).q_values(X)
    old = tf.Variable(1.0, use_resource=False, name="old")
    with pytest.raises(ValueError, match="cannot follow old"):
        DQNModel(lambda x: table(x) * old).q_values(X)
    with pytest.raises(ValueError, match="until it is called"):
        DQNModel(table).update_target()


def test_the_model_works_eagerly_and_in_a_function():
    model = DQNModel(snt.nets.MLP([8, 2]))
    traced = tf.function(lambda: model.loss(*BATCH).loss)()
    np.testing.assert_allclose(traced, model.loss(*BATCH).loss, rtol=1e-5)
    np.testing.assert_array_equal(model.target_variables[0], model.online_variables[0])


def test_dueling(session):
    q = networks.dueling([1.0], [[2.0, 4.0, 9.0]])
    shifted = networks.dueling([1.0], [[12.0, 14.0, 19.0]])
    from_model = DQNModel(tf.identity, dueling=True).q_values([[1.0, 2.0, 4.0, 9.0]])
    np.testing.assert_equal(session.run([q, shifted, from_model]), [[[-2, 0, 5]]] * 3)


def test_cadence_counts_rounds_from_the_start_step():
    cadence = Cadence(every=4, updates=3, start=8)
    assert [cadence.updates_by(step) for step in (0, 7, 8, 11, 12, 21)] == [0, 0, 3, 3, 6, 12]
    assert Cadence(every=4).updates_by(3) == 0


def test_double_q_never_selects_an_action_that_is_ruled_out():
    _, extra = losses.double_q_learning([[0.0, 0]], [0], [1], [0.5], [[-np.inf, 2]], [[5, 1]])
    assert extra.target.numpy().tolist() == [2]
