import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.graph import make_key
from rltk.replay import Replay
from tests.support import initialise


def test_replay_samples_the_newest_items_uniformly(session):
    replay = Replay({"x": tf.TensorSpec([], tf.int32), "mask": None}, capacity=5, num_envs=2)
    block = tf.placeholder(tf.int32, [None, 2])
    add, sample = replay.add({"x": block, "mask": None}), replay.sample(6000, make_key(0))["x"]
    initialise(session)
    assert not tf.global_variables()
    written = 0
    for rows in (1, 1, 2, 7, 1):
        session.run(add, {block: np.arange(written, written + 2 * rows).reshape(rows, 2)})
        written += 2 * rows
        items, counts = np.unique(session.run(sample), return_counts=True)
        assert items.tolist() == list(range(max(0, written - 6), written))
        np.testing.assert_allclose(counts / 6000, 1 / len(items), atol=0.03)


def test_a_replay_larger_than_memory_is_refused(session):
    with pytest.raises(UserError, match="GiB of memory"):
        Replay(tf.TensorSpec([84, 84], tf.uint8), 10**12)
