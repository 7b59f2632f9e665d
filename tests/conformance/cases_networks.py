import tensorflow.compat.v1 as tf

from rltk import networks
from tests.conformance.harness import Case


class LeakyCore:
    """A core without variables, whose initial state takes the dtype of the other."""

    def __init__(self, dtype):
        self.dtype = dtype

    def __call__(self, inputs, state):
        state = tf.tanh(inputs + state / 2)
        return 2 * state, state

    def initial_state(self, batch_size):
        return tf.ones([batch_size, 3], self.dtype)


def with_core(builder):
    def wrapper(inputs, state, first, name=None):
        return builder(LeakyCore(state.dtype), inputs, state, first=first, name=name)

    wrapper.__name__ = builder.__name__
    return wrapper


def sequence(*time):
    return lambda rng, batch: {
        "inputs": rng.normal(size=(*time, batch, 3)),
        "state": rng.normal(size=(batch, 3)),
        "first": rng.random((*time, batch)) < 0.3,
    }


def value_and_advantages(rng, batch):
    return {"value": rng.normal(size=batch), "advantages": rng.normal(size=(batch, 3))}


def frames(rng, batch):
    return {"frames": rng.normal(size=(batch, 2, 3, 4, 2))}


CASES = [
    Case(networks.stack_frames, frames, any_rank=("frames",)),
    Case(networks.dueling, value_and_advantages),
    Case(with_core(networks.step_core), sequence(), any_rank=("inputs", "state")),
    Case(with_core(networks.unroll), sequence(4), any_rank=("inputs", "state")),
]
