import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

# Imported first, since it sets options that TensorFlow reads only once.
import tensorflow.compat.v1 as tf

import rltk.training  # noqa: F401


@pytest.fixture
def session():
    """A session on a fresh default graph."""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        yield session
