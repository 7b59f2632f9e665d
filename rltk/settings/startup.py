"""What has to be settled before TensorFlow is imported."""

import logging
import os
import sys
from pathlib import Path

ONEDNN_VARIABLE = "TF_ENABLE_ONEDNN_OPTS"
# Lets XLA turn a small loop into one kernel instead of dispatching its ops one by one.
_LOOP_FUSION = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"


def tune_tensorflow() -> None:
    """Sets two variables for small graphs. TensorFlow reads them when it first makes a device."""
    # Otherwise all sessions share one pool of all cores, and XLA spends a third of a small update
    # changing threads.
    os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
    flags = os.environ.get("XLA_FLAGS", "").strip()
    # XLA takes a value that starts without a dash for the name of a file of flags.
    if flags and not flags.startswith("-"):
        try:
            flags = os.fsdecode(Path(flags).read_bytes())
        except OSError:
            return  # XLA reports it.
    if "xla_backend_extra_options" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_LOOP_FUSION}".strip()


def choose_kernels(wants_onednn: bool) -> None:
    """Turns oneDNN on or off. Left to itself, TensorFlow turns it on for some processors only."""
    if "tensorflow" in sys.modules:
        return
    if not wants_onednn:
        os.environ.setdefault(ONEDNN_VARIABLE, "0")
        return
    os.environ[ONEDNN_VARIABLE] = "1"
    # It announces oneDNN while it is imported, whatever the log level.
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            import tensorflow  # noqa: F401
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
