"""Drivers, the run loop and the run folder. This package owns every `Session`."""

import os

import lazy_loader

# Lets XLA turn a small loop into one kernel instead of dispatching its ops one by one.
_LOOP_FUSION = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"

# TensorFlow reads both variables once, when it first makes a device. Without the second, every
# session shares one pool of all cores, and XLA spends a third of a small update changing threads.
if "xla_backend_extra_options" not in os.environ.get("XLA_FLAGS", ""):
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {_LOOP_FUSION}".strip()
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")

# The stub beside this file lists the public names. They load on first use, so a command imports
# only its own method, and a sweep leaves TensorFlow to its trials.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
