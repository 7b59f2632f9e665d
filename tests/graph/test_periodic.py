import pytest
import tensorflow.compat.v1 as tf

from rltk import graph
from tests.support import initialise


@pytest.mark.parametrize(
    ("period", "expected"), [(3, [0, 3, 6]), (1, range(7)), (0, []), (None, [])]
)
def test_body_runs_first_and_then_every_period(session, period, expected):
    runs = graph.state_variable("runs")
    ran = graph.periodically(lambda: runs.assign_add(1), period)
    initialise(session)
    assert [call for call in range(7) if session.run(ran)] == list(expected)
    assert session.run(runs) == len(expected)
    assert tf.trainable_variables() == []


def test_targets_move_periodically_under_xla():
    target, online, counter = tf.Variable(0.0), tf.Variable(8.0), tf.Variable(0)
    update = tf.function(
        lambda: graph.periodic_target_update([target], [online], 2, 0.5, counter=counter),
        jit_compile=True,
    )
    history = [(update().numpy(), target.numpy()) for _ in range(4)]
    assert history == [(True, 4), (False, 4), (True, 6), (False, 6)]


def test_eager_mode_needs_a_counter_that_lasts():
    with pytest.raises(ValueError, match="periodically: `counter` must be a variable"):
        graph.periodically(tf.no_op, 2)
    counter = tf.Variable(0)
    assert [graph.periodically(tf.no_op, 2, counter).numpy() for _ in range(3)] == [1, 0, 1]


def test_mistakes_are_named(session):
    with pytest.raises(ValueError, match="`body` must be a function"):
        graph.periodically(tf.no_op(), 2)
    with pytest.raises(ValueError, match="`period` must be at least 0"):
        graph.periodically(tf.no_op, -1)
