import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk import graph


def test_known_sizes_are_ints_and_the_rest_tensors(session):
    x = tf.placeholder(tf.float32, [None, 0, 3])
    batch, *known = graph.best_effort_shape(x)
    assert known == [0, 3]
    assert session.run(batch, {x: np.zeros((2, 0, 3))}) == 2


def test_an_unknown_rank_must_be_given(session):
    x = tf.placeholder(tf.float32)
    assert session.run(graph.best_effort_shape(x, 2), {x: np.zeros((2, 3))}) == [2, 3]
    with pytest.raises(ValueError, match="best_effort_shape: `rank` must be given"):
        graph.best_effort_shape(x)
