"""What has to be settled before TensorFlow is imported."""

import contextlib
import gc
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from rltk.errors import warn
from rltk.settings.program_cache import use_program_cache

ONEDNN_VARIABLE = "TF_ENABLE_ONEDNN_OPTS"
_OWN_POOLS = "TF_OVERRIDE_GLOBAL_THREADPOOL"
# Lets XLA turn a small loop into one kernel instead of dispatching its ops one by one.
_LOOP_FUSION = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
# TensorFlow imports Keras 3 through this module if it can, and otherwise on first use.
_KERAS_ENTRY = "keras.src.optimizers"
# Set by the first call of `tune_tensorflow`.
_was_late: bool | None = None


def tune_tensorflow() -> None:
    """Sets variables for small graphs. TensorFlow reads them when it first makes a device."""
    global _was_late
    before = dict(os.environ)
    # Otherwise all sessions share one pool of all cores, and XLA spends a third of a small update
    # changing threads.
    os.environ.setdefault(_OWN_POOLS, "1")
    flags = os.environ.get("XLA_FLAGS", "").strip()
    # XLA takes a value that starts without a dash for the name of a file of flags, and itself
    # reports one that it cannot read.
    with contextlib.suppress(OSError):
        if flags and not flags.startswith("-"):
            flags = os.fsdecode(Path(flags).read_bytes())
        if "xla_backend_extra_options" not in flags:
            os.environ["XLA_FLAGS"] = flags = f"{flags} {_LOOP_FUSION}".strip()
    is_late = _has_made_a_device()
    if _was_late is None:
        _was_late = is_late and os.environ != before
    if not is_late:
        use_program_cache(flags)


def warn_if_tuned_late() -> None:
    """Warns if TensorFlow had read its settings before `tune_tensorflow` made them."""
    if _was_late:
        warn(
            "TensorFlow was used before rltk could set it up, so training may be much "
            "slower. Import rltk.training before the first session or eager op"
        )


def _has_made_a_device() -> bool:
    context = sys.modules.get("tensorflow.python.eager.context")
    sessions = sys.modules.get("tensorflow.python.client.session")
    if not (context and sessions):
        return False
    is_eager = getattr(context.context_safe(), "_initialized", False)
    return bool(is_eager or sessions._python_session_create_counter.get_cell().value())


def choose_kernels(wants_onednn: bool) -> None:
    """Turns oneDNN on or off. Left to itself, TensorFlow turns it on for some processors only."""
    if "tensorflow" in sys.modules:
        return
    if not wants_onednn:
        os.environ.setdefault(ONEDNN_VARIABLE, "0")
        return
    os.environ[ONEDNN_VARIABLE] = "1"
    # It announces oneDNN while it is imported, whatever the log level.
    with _silenced():
        load_tensorflow()


def load_tensorflow() -> None:
    """Imports TensorFlow in half the usual time, for a program that is rltk's own."""
    if "tensorflow" in sys.modules:
        return
    # Its modules never die, so looking among them for garbage is wasted, now and later.
    was_collecting = gc.isenabled()
    gc.disable()
    defers_keras = "keras" not in sys.modules
    if defers_keras:
        sys.modules[_KERAS_ENTRY] = None  # type: ignore[assignment]
    try:
        import tensorflow  # noqa: F401
    finally:
        if defers_keras:
            del sys.modules[_KERAS_ENTRY]
        gc.freeze()
        if was_collecting:
            gc.enable()


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


def quieten_tensorflow() -> None:
    """Hides TensorFlow's notices, unless the user has set its log level."""
    # absl.app would otherwise show TensorFlow's INFO records too.
    least = logging.WARNING if "TF_CPP_MIN_LOG_LEVEL" in os.environ else logging.ERROR
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # A filter, because TensorFlow resets the level when it is imported.
    if not (logger := logging.getLogger("tensorflow")).filters:
        logger.addFilter(lambda record: record.levelno >= least)
