"""Runs a builder in every mode that rltk supports. Each `cases_<package>.py` lists its `CASES`."""

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

BATCH_SIZES = (5, 1)


@dataclasses.dataclass(frozen=True)
class Case:
    """One way to call a builder.

    Attributes:
        builder: The builder, or a wrapper with the same `__name__` that passes `name` on. It is
            given a stateless key if it has a `seed` parameter.
        inputs: `(rng, batch) -> {argument: array}`, with floats as float64. The axes whose size
            follows `batch` are unknown when a graph is built.
        options: Further keyword arguments, passed as they are.
        label: Tells apart several cases of one builder.
        any_rank: The inputs for which no rank is wrong.
        read: `(result, key) -> tensors`, for a builder that returns an object.
    """

    builder: Callable
    inputs: Callable
    options: dict = dataclasses.field(default_factory=dict)
    label: str = ""
    any_rank: tuple[str, ...] = ()
    read: Callable = lambda result, key: result

    def arrays(self, dtype, batch):
        """The inputs, which are the same in every process."""
        arrays = self.inputs(np.random.default_rng(0), batch)
        arrays = {argument: np.asarray(array) for argument, array in arrays.items()}
        return {
            argument: array.astype(dtype) if array.dtype.kind == "f" else array
            for argument, array in arrays.items()
        }

    def specs(self, dtype):
        """A `TensorSpec` for each input, with the batch size unknown."""
        many, one = (self.arrays(dtype, batch) for batch in BATCH_SIZES)
        return {
            argument: tf.TensorSpec(array.shape, array.dtype).most_specific_common_supertype(
                [tf.TensorSpec(one[argument].shape, array.dtype)]
            )
            for argument, array in many.items()
        }

    def build(self, tensors, **options):
        """The tensors in the builder's result, as a flat list."""
        key = tf.constant([3, 4])
        if "seed" in inspect.signature(self.builder).parameters and "seed" not in tensors:
            options["seed"] = key
        result = self.read(self.builder(**tensors, **options | self.options), key)
        outputs = [item for item in tf.nest.flatten(result) if tf.is_tensor(item)]
        assert outputs, f"{self.builder.__name__} gave no tensor to check"
        return outputs


@functools.cache
def all_cases():
    """The cases of every package, by titles such as "sampling.categorical-several"."""
    cases = {}
    for file in sorted(Path(__file__).parent.glob("cases_*.py")):
        package = file.stem.removeprefix("cases_")
        for case in importlib.import_module(f"tests.conformance.{file.stem}").CASES:
            title = f"{package}.{case.builder.__name__}-{case.label}".removesuffix("-")
            assert title not in cases, f"{title} needs a label"
            cases[title] = case
    assert cases, "no cases_*.py file was found"
    return cases
