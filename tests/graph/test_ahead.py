"""Which part of a step's graph is computed ahead."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.graph import schedule, state_variable
from rltk.graph.ahead import Ahead
from rltk.graph.programs import compiled_call


@pytest.fixture
def parts(session):
    return tf.placeholder(tf.float32, [2]), tf.placeholder(tf.int32, [2]), state_variable("step")


def test_draws_and_schedules_are_ahead_but_weights_are_not(session, parts):
    seen, key, step = parts
    weight = tf.Variable(3.0, use_resource=True)
    rate, noise = schedule(step, [(0, 0), (10, 1)]), tf.random.stateless_uniform([2], key)
    ahead = Ahead([(seen + noise * weight) * rate], key, step)
    assert {x.name for x in ahead.tensors} == {rate.name, noise.name}
    steps, keys = tf.constant([1, 5, 5], tf.int64), tf.constant([[0, 1], [0, 2], [0, 1]])
    values = session.run(compiled_call(ahead.for_steps, steps, keys))
    found = {x.name: rows for x, rows in zip(ahead.tensors, values, strict=True)}
    np.testing.assert_allclose(found[rate.name], [0.1, 0.5, 0.5])
    first, second, again = found[noise.name].tolist()
    assert first == again != second


def test_a_stateful_draw_stays_in_each_step(parts):
    seen, key, step = parts
    assert Ahead([seen + tf.random_normal([2])], key, step).tensors == []


def test_a_step_that_is_read_in_a_branch_or_a_large_draw_prevents_the_cut(parts):
    seen, key, step = parts
    branch = tf.cond(seen[0] > 0, step.read_value, lambda: tf.zeros([], tf.int64))
    large = seen[0] * tf.random.stateless_uniform([2000], key)
    assert Ahead([branch], key, step).tensors is None
    assert Ahead([large], key, step).tensors is None
