import numpy as np
import tensorflow.compat.v1 as tf

from rltk import graph
from tests.conformance.harness import Case


def key(rng, batch):
    return {"key": np.int32([1, 2])}


def positive_definite_product(vector):
    return 3 * vector + tf.reverse(vector, [0]) + tf.reduce_sum(vector)


CASES = [
    Case(graph.as_key, lambda rng, batch: {"seed": np.int64([1, 2])}),
    Case(
        graph.fold_in,
        lambda rng, batch: key(rng, batch) | {"data": np.arange(batch)},
        any_rank=("data",),
    ),
    Case(graph.split_key, key),
    Case(
        graph.batched_index,
        lambda rng, batch: {
            "values": rng.normal(size=(batch, 3)),
            "indices": rng.integers(3, size=batch),
        },
    ),
    Case(graph.schedule, lambda rng, batch: {"step": 3}, {"points": [(0, 1.0), (10, 0.0)]}),
    Case(
        graph.clip_gradient,
        lambda rng, batch: {"x": rng.normal(size=(batch, 3)), "limit": 0.3},
        any_rank=("x",),
    ),
    Case(
        graph.conjugate_gradients,
        lambda rng, batch: {"b": rng.normal(size=batch)},
        {"product": positive_definite_product},
    ),
]
