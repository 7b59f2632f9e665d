import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.losses import maml


def squared_error(weights, target):
    return tf.square(weights["w"] - target) / 2


@pytest.mark.parametrize(("first_order", "gradient"), [(False, -2.25), (True, -3.0)])
def test_the_query_loss_follows_adaptation_on_the_support(session, first_order, gradient):
    # A step of 1/4 from 0 towards 4 and 8 reaches 1 and 2, with a slope of 3/4 in the start.
    weight = tf.constant(0.0)
    loss, extra = maml(
        squared_error,
        {"w": weight},
        np.float32([4, 8]),
        np.float32([2, 4]),
        0.25,
        first_order=first_order,
    )
    values = session.run([loss, extra.weights, tf.gradients(loss, weight)])
    assert values[0].tolist() == [0.5, 2]
    assert values[1:] == [[{"w": 1}, {"w": 2}], [gradient]]


def test_parts_may_differ_in_all_but_the_number_of_tasks(session):
    def error(weights, part):
        inputs, targets = part
        return tf.reduce_sum(tf.square(tf.linalg.matvec(inputs, weights) - targets))

    support, query = ((tf.ones([2, rows, 3]), tf.ones([2, rows])) for rows in (1, 4))
    assert session.run(maml(error, tf.zeros(3), support, query, 0.25).loss).tolist() == [1, 1]


def test_tasks_must_be_counted_and_losses_scalar(session):
    weights, two = {"w": tf.constant(0.0)}, tf.zeros(2)
    unknown = tf.placeholder(tf.float32, [None])
    with pytest.raises(ValueError, match="known number of tasks"):
        maml(squared_error, weights, unknown, unknown, 0.1)
    with pytest.raises(ValueError, match="`query` must be"):
        maml(squared_error, weights, two, tf.zeros(3), 0.1)
    with pytest.raises(ValueError, match="`loss` must be"):
        maml(squared_error, weights, tf.zeros([2, 3]), tf.zeros([2, 3]), 0.1)
