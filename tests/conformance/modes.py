"""The modes that a case runs in. Each gives `{batch size: Results}`."""

import collections
import contextlib
import functools
import sys
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

from tests.conformance.harness import BATCH_SIZES, all_cases

stateless_uniform = tf.random.stateless_uniform


def portable_uniform(shape, seed, minval=0, maxval=None, dtype=tf.float32):
    """XLA's draws equal TensorFlow's only for int32, and a key without negative words."""
    bits = tf.cast(stateless_uniform(shape, tf.abs(seed), 1, 2**20, tf.int32), dtype)
    width = (1 if maxval is None else maxval) - minval
    return minval + (bits % width if dtype.is_integer else bits / 2**20 * width)


def portable_normal(shape, seed, dtype=tf.float32):
    """Any noise will do for comparing modes, and this compiles quickly."""
    return portable_uniform(shape, seed, -2, 2, dtype)


class Results(NamedTuple):
    """A builder's outputs, and the gradients for its float inputs if they were asked for."""

    outputs: list
    gradients: list


class Setting(NamedTuple):
    """How a case is run."""

    mode: Callable
    dtype: str
    gradients: bool = False
    batch_sizes: tuple[int, ...] = BATCH_SIZES

    def __str__(self):
        return f"{self.mode.__name__}-{self.dtype}"

    def run(self, case):
        function = self.mode(lambda tensors: self._build(case, tensors), case.specs(self.dtype))
        return {
            batch: tf.nest.map_structure(np.asarray, function(case.arrays(self.dtype, batch)))
            for batch in self.batch_sizes
        }

    def _build(self, case, tensors):
        sources = [item for item in tensors.values() if self.gradients and item.dtype.is_floating]
        noise = {"stateless_uniform": portable_uniform, "stateless_normal": portable_normal}
        # A tape cannot follow v1 control flow.
        tape = tf.GradientTape() if tf.executing_eagerly() else None
        with mock.patch.multiple(tf.random, **noise), tape or contextlib.nullcontext():
            if tape:
                tape.watch(sources)
            outputs = case.build(tensors)
            # Not a plain sum, which is constant for probabilities.
            scores = [tf.tanh(output) for output in outputs if output.dtype.is_floating]
        if not (sources and scores):
            return Results(outputs, [])
        differentiate = tape.gradient if tape else tf.gradients
        gradients = differentiate(scores, sources, unconnected_gradients="zero")
        return Results(outputs, list(map(tf.convert_to_tensor, gradients)))


def eager(build, specs):
    """The reference, in which every size is known."""
    return lambda arrays: build(tf.nest.map_structure(tf.constant, arrays))


def graph(build, specs):
    with tf.Graph().as_default():
        inputs = {name: tf.placeholder(spec.dtype, spec.shape) for name, spec in specs.items()}
        call = tf.Session().make_callable(build(inputs), list(inputs.values()))
    return lambda arrays: call(*arrays.values())


def function(build, specs):
    return tf.function(build, [specs])


def xla(build, specs):
    # AutoGraph acts before XLA does, and `function` covers it.
    return tf.function(build, [specs], autograph=False, jit_compile=True)


@functools.cache
def reference(title, dtype):
    """The eager results, which every mode is compared with."""
    return Setting(eager, dtype, gradients=True).run(all_cases()[title])


# Sessions and tracing each see both dtypes, and so does XLA, which has kernels of its own. It
# compiles anew for each batch size.
V1_SETTING = Setting(graph, "float32", gradients=True)
SETTINGS = [Setting(graph, "float64", gradients=True), Setting(function, "float32")]
XLA_SETTINGS = [
    Setting(xla, "float32", gradients=True, batch_sizes=BATCH_SIZES[:1]),
    Setting(xla, "float64", batch_sizes=BATCH_SIZES[1:]),
]


def save_without_v2_behaviour(path):
    """Needs a process of its own. Its standard error has each title, then what that case logged."""
    tf.disable_v2_behavior()
    saved = {}
    for title, case in all_cases().items():
        print(title, file=sys.stderr)
        for batch, results in V1_SETTING.run(case).items():
            for part, arrays in results._asdict().items():
                saved |= {f"{title}|{batch}|{part}|{i}": item for i, item in enumerate(arrays)}
    np.savez(path, **saved)


def load(path):
    """What was saved, as `{title: {batch size: Results}}`."""
    results = collections.defaultdict(dict)
    with np.load(path) as saved:
        for name, array in saved.items():
            title, batch, part, _ = name.split("|")
            getattr(results[title].setdefault(int(batch), Results([], [])), part).append(array)
    return results
