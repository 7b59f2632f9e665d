import numpy as np
import tensorflow.compat.v1 as tf

KEY = np.array([1, 2], np.int32)
Q = np.array([0.5, 0.3, 0.15, 0.05], np.float32)
DRAWS = 20_000


def assert_frequencies(draws, probs):
    """Allows five standard errors, and so no draw at all of an impossible class."""
    draws, probs = np.ravel(draws), np.asarray(probs, np.float64)
    frequencies = np.bincount(draws, minlength=len(probs)) / len(draws)
    allowed = 5 * np.sqrt(probs * (1 - probs) / len(draws))
    assert (np.abs(frequencies - probs) <= allowed).all(), frequencies


def compiled(function, *arguments):
    """The result under XLA, for arguments that it cannot take for constants."""
    function = tf.function(function, jit_compile=True, autograph=False)
    return function(*map(tf.constant, arguments)).numpy()


def value_and_gradients(function, *arguments):
    tensors = [tf.constant(argument) for argument in arguments]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        value = function(*tensors)
    gradients = tape.gradient(value, tensors, unconnected_gradients="zero")
    return [tf.convert_to_tensor(item).numpy() for item in (value, *gradients)]


def assert_same_value_and_gradients(ours, theirs, *arguments):
    results = (value_and_gradients(function, *arguments) for function in (ours, theirs))
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, equal_nan=False, strict=True)
