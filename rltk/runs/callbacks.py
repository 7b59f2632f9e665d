"""Callbacks: a user's code, called by the run loop between stretches of training."""

import contextlib
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError, describe_failure, warn
from rltk.settings import load_callable


class LiveRun:
    """What a `Callback` can see of a run, and do to it.

    Attributes:
        job: The `Job`. An agent's has its `policy`, `learner` and environment `spec`.
        folder: The run folder.
        flags: The value of every setting, by name.
        session: The run's session. It does not exist yet during `Callback.build`.
        step: The step reached.
    """

    session: tf.Session

    def __init__(self, job: Any, folder: Path, flags: dict[str, Any]) -> None:
        self.job, self.folder, self.flags, self.step = job, folder, flags, 0
        self._logged: dict[str, float] = {}
        self._stopping = False

    def log(self, values: Mapping[str, float]) -> None:
        """Adds numbers to the next row of metrics, or during `on_end` to result.json."""
        if "step" in values:
            raise ValueError("`step` cannot be logged")
        self._logged |= {str(name): float(value) for name, value in values.items()}

    def stop(self) -> None:
        """Ends training here. The run is then saved, exported and scored as usual."""
        self._stopping = True


class Callback:
    """Override the methods that you need. None is called while an update is under way."""

    @property
    def name(self) -> str:
        """A run that it stopped stays stopped while a callback has this name."""
        return type(self).__qualname__

    def build(self, run: LiveRun) -> None:
        """Adds ops to the default graph, which is then finalised.

        Variables made here are initialised whenever the run starts or resumes, and are not saved.
        """

    def on_log(self, run: LiveRun, metrics: Mapping[str, float]) -> None:
        """Gets each row of metrics just before it is written, with what earlier callbacks added."""

    def on_evaluation(self, run: LiveRun, scores: Mapping[str, float]) -> None:
        """Gets the scores of each validation. A row of metrics follows."""

    def on_checkpoint(self, run: LiveRun, path: Path) -> None:
        """Gets each checkpoint once it is whole. The run keeps only the last two."""

    def on_end(self, run: LiveRun, result: Mapping[str, Any]) -> None:
        """Gets the result of a finished run, after its export and before result.json is written."""

    def close(self) -> None:
        """Releases what the callback holds, also after an error or Ctrl-C."""


class CallbackError(UserError):
    """A callback raised. The run's own state is sound, so it can be saved."""


class Callbacks:
    """Calls several callbacks in order, for the loop. `stack` closes them."""

    def __init__(
        self, callbacks: Sequence[Callback], run: LiveRun, stack: contextlib.ExitStack
    ) -> None:
        self.run, self.names, self._callbacks = run, [x.name for x in callbacks], callbacks
        for callback in callbacks:
            stack.callback(_close, callback)
        known = {variable.ref() for variable in tf.global_variables() + tf.local_variables()}
        self.call("build")
        variables = tf.global_variables() + tf.local_variables()
        self.initializer = tf.variables_initializer([v for v in variables if v.ref() not in known])

    def call(self, event: str, *details: Any) -> str:
        """Returns the name of a callback that stopped the run, or an empty string.

        A dict among the `details` is passed as a copy, with the values logged so far.
        """
        run, stopper = self.run, ""
        for callback in self._callbacks:
            seen = [x | run._logged if isinstance(x, dict) else x for x in details]
            try:
                getattr(callback, event)(run, *seen)
            except Exception as error:
                cause = describe_failure(error)
                raise CallbackError(f"{callback.name}.{event} failed: {cause}") from error
            if run._stopping:
                run._stopping, stopper = False, stopper or callback.name
        return stopper

    def take_logged(self) -> dict[str, float]:
        """What callbacks have logged since the last call."""
        logged, self.run._logged = self.run._logged, {}
        return logged


def load_callback(reference: str) -> Callback:
    """Makes the callback that `--callback=module:name` points to."""
    make = load_callable("callback", reference)
    expected = "a subclass of rltk.runs.Callback, or a function that returns a callback"
    try:
        inspect.signature(make).bind()
    except TypeError:
        raise UserError(f"--callback={reference}: expected {expected}, without arguments") from None
    try:
        callback = make()
    except Exception as error:
        raise UserError(f"--callback={reference}: {describe_failure(error)}") from error
    if not isinstance(callback, Callback):
        raise UserError(f"--callback={reference}: expected {expected}, but got {callback!r}")
    return callback


def _close(callback: Callback) -> None:
    try:
        callback.close()
    except Exception as error:
        warn(f"{callback.name}.close failed: {describe_failure(error)}")
