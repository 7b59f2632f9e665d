import platform
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.graph.denormals import without_denormals
from rltk.graph.sessions import flat_callable, open_session


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="x86-64 only")
def test_denormals_are_zero_inside_the_call_and_nowhere_else():
    small = np.array(1e-30, np.float32)
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [])
        product = x * 1e-10
        with open_session() as session:
            assert without_denormals(flat_callable(session, [product], [x]))(small)[0] == 0
    assert small * np.float32(1e-10) > 0
