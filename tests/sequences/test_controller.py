import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.sequences import ChildNetwork, Controller
from tests.support import initialise


def test_zero_output_weights_give_a_uniform_choice_and_true_log_probabilities(session):
    controller = Controller()
    drawn = controller.sample(3)
    assert not any(tf.gradients(drawn.hidden, controller.trainable_variables))
    initialise(session)
    session.run(controller.output.w.assign(np.zeros((32, 8))))
    drawn = session.run(drawn)
    assert drawn.hidden.shape == (3, 24, 32)
    np.testing.assert_allclose(drawn.perplexity, 8, rtol=1e-5)
    np.testing.assert_allclose([-drawn.log_probs, drawn.entropy], np.log(8), rtol=1e-5)


def test_the_tanh_constant_bounds_every_probability(session):
    controller = Controller(1, 1, 4, hidden=2, temperature=5.0, tanh_constant=2.5)
    logits = controller.logits(tf.constant([[[1e4, 0.0], [1.0, 0.0]]]))[0]
    session.run(controller.output.w.assign([[1, -1, -1, -1], [0, 0, 0, 0]]))
    assert session.run(tf.nn.softmax(logits))[0, 0] == pytest.approx(0.980187, abs=1e-6)
    assert session.run(logits)[1, 0] == pytest.approx(2.5 * np.tanh(1 / 5))


def test_a_decision_sees_more_than_the_last_choice(session):
    scored = Controller(3, 1, 4).score([[0, 1, 2], [3, 1, 2]])
    initialise(session)
    first, second = session.run(scored.log_probs)
    assert abs(first[2] - second[2]) > 1e-4


def test_the_loss_reads_the_baseline_before_moving_it(session):
    controller = Controller(2, 1, 3, decay=0.9)
    drawn = controller.score([[0, 1]])
    loss, extra = controller.loss(drawn, [2.0], entropy_weight=0.1)
    initialise(session)
    for share in (0, 0.1, 0.19):
        value, seen, _ = session.run([loss, drawn, extra.update])
        reward = 2 + 0.1 * seen.entropy.sum()
        assert value[0] == pytest.approx(-seen.log_probs.sum() * reward * (1 - share), rel=1e-5)


@pytest.mark.parametrize("critic", [False, True])
def test_rewarding_one_sequence_raises_its_probability(session, critic):
    controller, target = Controller(3, 1, 3, decay=0.9, critic=critic), [[2, 0, 1]]
    drawn = controller.sample(32, seed=0)
    reward = tf.cast(tf.reduce_all(tf.equal(drawn.choices, target), 1), tf.float32)
    loss, extra = controller.loss(drawn, reward)
    train = [tf.train.AdamOptimizer(0.01).minimize(tf.reduce_mean(loss)), extra.update]
    chance = tf.exp(tf.reduce_sum(controller.score(target).log_probs))
    initialise(session)
    assert session.run(chance) < 0.1
    for _ in range(100):
        session.run(train)
    assert session.run(chance) > 0.7


def test_a_child_trains_only_the_weights_that_were_chosen(session):
    child = ChildNetwork(3, layers=2, width=2)
    logits = child(np.random.RandomState(0).rand(2, 8, 8, 1).astype(np.float32), [2, 5])
    gradients = tf.gradients(logits[:, 0], child.variables)
    initialise(session)
    pairs = zip(child.variables, session.run(gradients), strict=True)
    assert {v.name.split("/")[-2] for v, x in pairs if x.any()} == {"stem", "conv3_0", "output"}
