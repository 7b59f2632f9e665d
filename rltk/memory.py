"""Refusing buffers that cannot fit."""

import contextlib
from pathlib import Path

import psutil

from rltk.errors import UserError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(what: str, size: int, advice: str) -> None:
    """Raises `UserError` unless `size` bytes are free, in the machine and in its container."""
    free = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            free = min(free, int(Path(limit).read_text()))
    if size > free:
        raise UserError(
            f"{what} needs {size / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB is "
            f"free; {advice}"
        )
