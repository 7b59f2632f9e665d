"""The base of jobs that make one update for each batch."""

import abc
import collections
import contextlib
import hashlib
import re
from collections.abc import Iterator

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.data import batch_rows
from rltk.errors import UserError
from rltk.graph import fold_in, make_key, split_key, state_variable
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest
from rltk.training.denormals import without_denormals
from rltk.training.driver import not_finite
from rltk.training.job import Job, Totals
from rltk.training.sessions import flat_callable


class StepJob(Job):
    """A `Job` whose step is one session call, on a batch that `batch` makes.

    Keys follow from the seed and the step alone. If batches do too, a resumed run equals an
    unbroken one. NaN in a metric or a variable ends the run unsaved, and changed data are refused.

    A subclass makes its modules, calls this constructor, and defines `update` and `finish`, and
    `batch` if it is fed.

    Args:
        specs: A nest of `tf.TensorSpec`: what `batch` returns.
        seed: Of the keys.
        data: Any arrays that must not change while the run lasts.

    Attributes:
        step: An int64 variable: the number of updates so far.
        start_key: A stateless key for `initialize`.
        session: Set by `start`.
        advice: What to tell the user when learning breaks down.
    """

    advice = "try a lower --learning_rate"

    def __init__(self, specs: Nest, seed: int, *, data: Nest = ()) -> None:
        self.fingerprint = _digest(leaves(data))
        self.step = state_variable("step")
        self.start_key, step_key = split_key(make_key(seed))
        self._batch = map_leaves(lambda spec: tf.placeholder(spec.dtype, spec.shape), specs)
        step = self.step.read_value()
        self._metrics = self.update(self._batch, fold_in(step_key, step))
        with tf.control_dependencies(list(self._metrics.values())):
            self._next_step = tf.identity(self.step.assign(step + 1))

    @abc.abstractmethod
    def update(self, batch: Nest, key: tf.Tensor) -> dict[str, tf.Tensor]:
        """Builds one step, once. Returns scalar metrics, whose evaluation takes the step."""

    def batch(self, step: int) -> Nest:
        """The arrays for `step`, counted from 0, of exactly the dtypes of `specs`."""
        return ()

    def initialize(self) -> None:
        """Runs any ops that set variables from the data. Called only at step 0."""
        return None

    def should_stop(self) -> bool:
        """Whether to end the run early. Asked before each step, and answered from variables."""
        return False

    def start(self, session: tf.Session) -> None:
        self.session, self._step = session, int(session.run(self.step))
        fetches = [self._next_step, *self._metrics.values()]
        self._take_step = without_denormals(flat_callable(session, fetches, leaves(self._batch)))
        floats = [v for v in tf.global_variables() + tf.local_variables() if v.dtype.is_floating]
        self._finite = {v.op.name: tf.reduce_all(tf.is_finite(v)) for v in floats}
        if not self._step:
            with self.explaining_faults():
                self.initialize()
            self.check_variables(0)
        self.is_done = self.should_stop()

    def advance(self, until: int) -> tuple[int, Totals]:
        start, sums = self._step, collections.defaultdict[str, float](float)
        while self._step < until and not self.is_done:
            with self.explaining_faults():
                step, *values = self._take_step(*leaves(self.batch(self._step)))
            for name, value in zip(self._metrics, values, strict=True):
                if not np.isfinite(value):
                    raise not_finite(f"the {name}", self._step, int(step), self.advice)
                sums[name] += float(value)
            self._step, self.is_done = int(step), self.should_stop()
        # Metrics come from before an update, so the last one could still have done harm.
        self.check_variables(start)
        return self._step, {name: (total, self._step - start) for name, total in sums.items()}

    @contextlib.contextmanager
    def explaining_faults(self) -> Iterator[None]:
        """Turns a builder's check that fails inside the block into a `UserError`."""
        try:
            yield
        except tf.errors.InvalidArgumentError as error:
            if not (check := re.search(r"assertion failed: \[(.*)\]", error.message)):
                raise
            raise UserError(f"at step {self._step:,}, {check[1]}; {self.advice}") from error

    def check_variables(self, start: int) -> None:
        """Raises `NotFiniteError` if a variable has become NaN or infinite since step `start`."""
        for name, is_finite in self.session.run(self._finite).items():
            if not is_finite:
                raise not_finite(f"the variable {name}", start, self._step, self.advice)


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
        self._count, self._batch_size, self._seed = lengths[0], batch_size, seed
        rows = batch_size or self._count
        specs = map_leaves(lambda x: tf.TensorSpec([rows, *x.shape[1:]], x.dtype), self._examples)
        super().__init__(specs, seed, data=(self._examples, held_out))

    def batch(self, step: int) -> Nest:
        if self._batch_size is None:
            return self._examples
        rows = batch_rows(self._count, self._batch_size, self._seed, step)
        return map_leaves(lambda array: array[rows], self._examples)


def _digest(arrays: list[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
