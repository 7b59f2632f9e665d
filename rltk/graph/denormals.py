"""Treating floats under 1e-38 as zero, as TensorFlow's own threads do.

Our sessions run ops in the caller's thread, which does not. Adam's moments for idle weights decay
into that range and stay there, and Intel processors handle such numbers many times more slowly.
"""

import ctypes
import platform
import sys
from collections.abc import Callable
from typing import Any

# On x86-64, C's floating-point environment is eight words, and the last is the MXCSR register.
_Environment = ctypes.c_uint32 * 8
_FLUSH_INPUTS_AND_OUTPUTS = 0x8040


def without_denormals(call: Callable[..., Any]) -> Callable[..., Any]:
    """`call`, with denormal floats as zero while it runs. Only x86-64 Linux is changed."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return call
    library = ctypes.CDLL(None)
    if not hasattr(library, "fesetenv"):
        return call
    usual, flushing = _Environment(), _Environment()
    library.fegetenv(usual)
    library.fegetenv(flushing)
    flushing[7] |= _FLUSH_INPUTS_AND_OUTPUTS

    def flushed(*arguments: Any) -> Any:
        try:
            library.fesetenv(flushing)
            return call(*arguments)
        finally:
            library.fesetenv(usual)

    return flushed
