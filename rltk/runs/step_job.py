"""The base of jobs that make one update for each batch."""

import abc
import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError, not_finite
from rltk.graph import Optimizer, fold_in, make_key, schedule, split_key, state_variable
from rltk.graph.denormals import without_denormals
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.sessions import failed_assertion, flat_callable
from rltk.graph.types import Nest
from rltk.runs.job import Job, Totals, digest
from rltk.settings import Schedule

Metrics = dict[str, tf.Tensor]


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
        self.seed, self.fingerprint = seed, digest(leaves(data))
        self.step = state_variable("step")
        self.start_key, step_key = split_key(make_key(seed))
        self._batch = map_leaves(lambda spec: tf.placeholder(spec.dtype, spec.shape), specs)
        step = self.step.read_value()
        built = self.update(self._batch, fold_in(step_key, step))
        self._phases = [built] if isinstance(built, dict) else built
        self._fetches = []
        for metrics in self._phases:
            with tf.control_dependencies(list(metrics.values())):
                self._fetches.append([tf.identity(self.step.assign(step + 1)), *metrics.values()])

    @abc.abstractmethod
    def update(self, batch: Nest, key: tf.Tensor) -> Metrics | list[Metrics]:
        """Builds one step, once. Returns scalar metrics, whose evaluation takes the step.

        A job with several kinds of step returns the metrics of each, and defines `phase`.
        """

    def phase(self, step: int) -> int:
        """Which kind of step `step` is."""
        return 0

    def adam(
        self, variables: Sequence[tf.Variable], rate: Schedule, max_grad_norm: float = 0.0
    ) -> Optimizer:
        """An optimiser for `update`, whose learning `rate` follows the step."""
        adam = tf.train.AdamOptimizer(lambda: schedule(self.step, rate))
        return Optimizer(adam, variables, max_grad_norm)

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
        feeds = leaves(self._batch)
        self._calls = [without_denormals(flat_callable(session, x, feeds)) for x in self._fetches]
        floats = [v for v in tf.global_variables() + tf.local_variables() if v.dtype.is_floating]
        self._finite = {v.op.name: tf.reduce_all(tf.is_finite(v)) for v in floats}
        if not self._step:
            with self.explaining_faults():
                self.initialize()
            self.check_variables(0)
        self.is_done = self.should_stop()

    def advance(self, until: int) -> tuple[int, Totals]:
        start, totals = self._step, Totals()
        while self._step < until and not self.is_done:
            phase = self.phase(self._step)
            with self.explaining_faults():
                step, *values = self._calls[phase](*leaves(self.batch(self._step)))
            for name, value in zip(self._phases[phase], values, strict=True):
                if not np.isfinite(value):
                    raise not_finite(f"the {name}", self._step, int(step), self.advice)
                total, count = totals.get(name, (0.0, 0))
                totals[name] = total + float(value), count + 1
            self._step, self.is_done = int(step), self.should_stop()
        # Metrics come from before an update, so the last one could still have done harm.
        self.check_variables(start)
        return self._step, totals

    @contextlib.contextmanager
    def explaining_faults(self) -> Iterator[None]:
        """Turns a builder's check that fails inside the block into a `UserError`."""
        try:
            yield
        except tf.errors.InvalidArgumentError as error:
            if not (check := failed_assertion(error)):
                raise
            raise UserError(f"at step {self._step:,}, {check}; {self.advice}") from error

    def check_variables(self, start: int) -> None:
        """Raises `NotFiniteError` if a variable has become NaN or infinite since step `start`."""
        for name, is_finite in self.session.run(self._finite).items():
            if not is_finite:
                raise not_finite(f"the variable {name}", start, self._step, self.advice)
