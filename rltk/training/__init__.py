"""Drivers, the run loop and the run folder. This package owns every `Session`."""

import os
from pathlib import Path

import lazy_loader

# Lets XLA turn a small loop into one kernel instead of dispatching its ops one by one.
_LOOP_FUSION = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"


def _add_loop_fusion() -> None:
    flags = os.environ.get("XLA_FLAGS", "").strip()
    # XLA takes a value that starts without a dash for the name of a file of flags.
    if flags and not flags.startswith("-"):
        try:
            flags = os.fsdecode(Path(flags).read_bytes())
        except OSError:
            return  # XLA reports it.
    if "xla_backend_extra_options" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_LOOP_FUSION}".strip()


# TensorFlow reads both variables once, when it first makes a device. Without the second, every
# session shares one pool of all cores, and XLA spends a third of a small update changing threads.
_add_loop_fusion()
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")

# The stub beside this file lists the public names. They load on first use, so a command imports
# only its own method, and a sweep leaves TensorFlow to its trials.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
