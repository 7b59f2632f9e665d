"""The modes that a case runs in. Each gives `{batch size: [arrays]}`.

As a command, this runs every case after `disable_v2_behavior()` and saves the results in a file.
"""

import collections
import sys
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

from tests.conformance.harness import BATCH_SIZES, DTYPES, all_cases

# XLA compiles anew for each batch size, which is most of the suite's cost.
XLA_BATCH_SIZES = {"float32": (1,), "float64": (5,)}

stateless_uniform = tf.random.stateless_uniform


def portable_uniform(shape, seed, minval=0, maxval=None, dtype=tf.float32):
    """XLA draws the same integers for a key as TensorFlow does, but makes other floats of them."""
    if dtype.is_integer:
        return stateless_uniform(shape, seed, minval, maxval, dtype)
    unit = tf.cast(stateless_uniform(shape, seed, 1, 2**20, tf.int32), dtype) / 2**20
    return minval + unit * ((1 if maxval is None else maxval) - minval)


def portable_normal(shape, seed, dtype=tf.float32):
    """Any noise will do for comparing modes, and this compiles quickly."""
    return portable_uniform(shape, seed, -2, 2, dtype)


def results_of(case, tensors):
    """The case's outputs, followed by gradients for each float64 input."""
    sources = [tensor for tensor in tensors.values() if tensor.dtype == tf.float64]
    noise = {"stateless_uniform": portable_uniform, "stateless_normal": portable_normal}
    with mock.patch.multiple(tf.random, **noise), tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = case.build(tensors)
        # Not a plain sum, which is constant for probabilities.
        scores = [tf.tanh(output) for output in outputs if output.dtype == tf.float64]
    if not (sources and scores):
        return outputs
    gradients = tape.gradient(scores, sources, unconnected_gradients="zero")
    return [*outputs, *map(tf.convert_to_tensor, gradients)]


def run_eagerly(case, dtype):
    """The reference, in which every size is known."""

    def function(arrays):
        return results_of(case, tf.nest.map_structure(tf.constant, arrays))

    return feed(function, case, dtype)


def run_in_graph(case, dtype):
    with tf.Graph().as_default(), tf.Session() as session:
        specs = case.specs(dtype)
        inputs = {name: tf.placeholder(spec.dtype, spec.shape) for name, spec in specs.items()}
        function = session.make_callable(results_of(case, inputs), list(inputs.values()))
        return feed(lambda arrays: function(*arrays.values()), case, dtype)


def run_as_function(case, dtype):
    return feed(traced(case, dtype, jit_compile=False), case, dtype)


def run_with_xla(case, dtype):
    return feed(traced(case, dtype, jit_compile=True), case, dtype, XLA_BATCH_SIZES[dtype])


def traced(case, dtype, jit_compile):
    return tf.function(
        lambda tensors: results_of(case, tensors), [case.specs(dtype)], jit_compile=jit_compile
    )


def feed(function, case, dtype, batch_sizes=BATCH_SIZES):
    return {
        batch: [np.asarray(result) for result in function(case.arrays(dtype, batch))]
        for batch in batch_sizes
    }


def save_without_v2_behaviour(path):
    tf.disable_v2_behavior()
    saved = {}
    for case in all_cases():
        for dtype in DTYPES:
            print(case, dtype, file=sys.stderr)
            for batch, arrays in run_in_graph(case, dtype).items():
                saved |= {f"{case}|{dtype}|{batch}|{i}": array for i, array in enumerate(arrays)}
    np.savez(path, **saved)


def load(path):
    """What was saved, as `{(label, dtype): {batch size: [arrays]}}`."""
    results = collections.defaultdict(dict)
    with np.load(path) as saved:
        for name, array in saved.items():
            label, dtype, batch, _ = name.split("|")
            results[label, dtype].setdefault(int(batch), []).append(array)
    return results


if __name__ == "__main__":
    save_without_v2_behaviour(sys.argv[1])
