"""The memory and the cores that this process may use, and refusing buffers that cannot fit."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from rltk.errors import UserError

_PROC = Path("/proc/self")
# The limit, the use, and the prefix of the cache's entries in memory.stat: cgroups v2, then v1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
# Each gives the microseconds of CPU time that a group may use, and then in how long a period.
_QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def require_memory(what: str, size: int, advice: str) -> None:
    """Raises `UserError` unless this process may take `size` more bytes."""
    if size > (free := free_memory()):
        raise UserError(
            f"{what} needs {size / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB is "
            f"free; {advice}"
        )


def free_memory() -> int:
    """The bytes that this process may still take, within the machine, its cgroups and `ulimit`."""
    return max(0, min([psutil.virtual_memory().available, *_cgroup_room(), *_ulimit_room()]))


def usable_cores() -> int:
    """The cores that this process may keep busy, within its affinity and its cgroups' quotas."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for group in _cgroups("cpu"):
        for names in _QUOTA_FILES:
            # No quota is written "max" or -1.
            with contextlib.suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / x).read_text() for x in names).split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def _cgroup_room() -> Iterator[int]:
    for group in _cgroups("memory"):
        for limit, use, prefix in _MEMORY_FILES:
            if (room := _read_number(group / limit)) is not None:
                used = _read_number(group / use) or 0
                yield room - max(0, used - _file_cache(group, prefix))


def _file_cache(group: Path, prefix: str) -> int:
    """The bytes of cached files, which the kernel drops before it refuses memory."""
    with contextlib.suppress(OSError):
        stat = (group / "memory.stat").read_text()
        return sum(map(int, re.findall(rf"^{prefix}(?:in)?active_file (\d+)", stat, re.MULTILINE)))
    return 0


def _read_number(path: Path) -> int | None:
    with contextlib.suppress(OSError, ValueError):
        return int(path.read_text())
    return None


def _ulimit_room() -> Iterator[int]:
    """What is left of `ulimit -v` and `ulimit -d`, on the systems that enforce them."""
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        use = process.memory_info()
        for kind, used in ((psutil.RLIMIT_AS, use.vms), (psutil.RLIMIT_DATA, use.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups and their ancestors, each of which may set a limit."""
    try:
        memberships = os.fsdecode((_PROC / "cgroup").read_bytes())
        mounts = os.fsdecode((_PROC / "mountinfo").read_bytes())
    except OSError:
        return
    # Version 2 has one hierarchy, which lists no controllers.
    paths = {
        "cgroup" if controllers else "cgroup2": Path(path)
        for controllers, path in re.findall(r"^\d+:([^:]*):(.*)", memberships, re.MULTILINE)
        if not controllers or controller in controllers.split(",")
    }
    pattern = r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)"
    for root, mount, kind, options in re.findall(pattern, mounts, re.MULTILINE):
        if kind in paths and (kind == "cgroup2" or controller in options.split(",")):
            # A container mounts only its own part of the hierarchy.
            path, root = paths[kind], _unescaped(root)
            inside = path.relative_to(root) if path.is_relative_to(root) else Path()
            yield from (_unescaped(mount) / part for part in (inside, *inside.parents))


def _unescaped(field: str) -> Path:
    """A path from mountinfo, which writes spaces and backslashes in octal."""
    return Path(re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field))
