"""Jobs that go through a fixed set of examples."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.data.splits import batch_rows
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest
from rltk.runs.step_job import StepJob


class SupervisedJob(StepJob):
    """A `StepJob` that runs through a fixed set of examples, one shuffled epoch after another.

    Args:
        examples: A nest of numeric arrays `[N, ...]`. They stay out of the graph and checkpoints.
        batch_size: Examples in one step; `None` for all of them, in order.
        seed: Of the batches and keys.
        held_out: Any other arrays that must not change while the run lasts.
    """

    def __init__(
        self, examples: Nest, batch_size: int | None, seed: int, *, held_out: Nest = ()
    ) -> None:
        self._examples = map_leaves(np.ascontiguousarray, examples)
        lengths = sorted({len(array) for array in leaves(examples)})
        if len(lengths) != 1 or not lengths[0]:
            raise ValueError(
                f"SupervisedJob: `examples` must have one length above 0, got {lengths}"
            )
        self._count, self._batch_size = lengths[0], batch_size
        rows = batch_size or self._count
        specs = map_leaves(lambda x: tf.TensorSpec([rows, *x.shape[1:]], x.dtype), self._examples)
        super().__init__(specs, seed, data=(self._examples, held_out))

    def batch(self, step: int) -> Nest:
        if self._batch_size is None:
            return self._examples
        rows = batch_rows(self._count, self._batch_size, self.seed, step)
        return map_leaves(lambda array: array[rows], self._examples)
