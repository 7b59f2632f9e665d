"""What kind of processor this is."""

import contextlib
import functools
import platform
from pathlib import Path

_FIELDS = ("model name", "flags", "Features", "CPU part")


@functools.cache
def describe_processor() -> str:
    """Its architecture and name, and on Linux the instructions that it has."""
    with contextlib.suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text("utf-8").splitlines()
        return "\n".join(sorted({x for x in lines if x.startswith(_FIELDS)} | {platform.machine()}))
    return f"{platform.machine()} {platform.processor()} {platform.node()}"


def suits_onednn() -> bool:
    """oneDNN's convolutions beat TensorFlow's own with AVX-512, and can be far slower without."""
    return "avx512f" in describe_processor().split()
