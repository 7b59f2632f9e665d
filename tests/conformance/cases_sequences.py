import tensorflow.compat.v1 as tf

from rltk import sequences
from tests.conformance.harness import Case


def counting(tokens, state):
    return 50 * tf.one_hot((tokens + 1) % 3, 3), None


def tokens(name):
    return lambda rng, batch: {name: rng.integers(3, size=(batch, 2))}


CASES = [
    Case(sequences.decode, tokens("prompt"), {"model": counting, "length": 3}),
    Case(sequences.sequence_log_probs, tokens("tokens"), {"model": counting}),
]
