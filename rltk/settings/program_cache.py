"""XLA's cache of compiled programs, which spares later runs most of their compiling.

It holds machine code. So it is private to the user, and apart for each processor, version of
TensorFlow and set of XLA's options, none of which XLA's own keys cover.
"""

import contextlib
import hashlib
import importlib.util
import os
import re
import shutil
from pathlib import Path

from rltk.memory import usable_cores
from rltk.processor import describe_processor

VARIABLE = "RLTK_CACHE"
_OPTION = "--tf_xla_persistent_cache_directory"
_ONLY_CPU = "--tf_xla_persistent_cache_device_types=CPU"
_OWN_OPTIONS = re.compile(f'{_OPTION}="([^"]*)" {_ONLY_CPU}')
_ENTRIES = "xla_compile_cache__*.pb"
_MOST_BYTES = 2**29
_LEAST_FREE_BYTES = 2**28


def use_program_cache(xla_flags: str) -> None:
    """Points XLA at the cache, unless it is turned off, unusable or chosen already."""
    # A parent process may have chosen a folder, which need not suit this one.
    if inherited := _OWN_OPTIONS.search(options := os.environ.get("TF_XLA_FLAGS", "").strip()):
        os.environ["TF_XLA_FLAGS"] = options = options.replace(inherited[0], "").strip()
    place = os.environ.get(VARIABLE, "")
    # A value without a dash names a file of options.
    if place.lower() == "off" or _OPTION in options or options[:1] not in ("", "-"):
        return
    with contextlib.suppress(OSError, RuntimeError):
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        root = (Path(place).expanduser() if place else home / "rltk").absolute() / "programs"
        folder = root / _fingerprint(xla_flags)
        for path in (root.parent, root, folder):
            path.mkdir(0o700, parents=True, exist_ok=True)
        if not all(map(_is_private, (root.parent, root, folder))) or '"' in str(folder):
            return
        _prune(root)
        if shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES:
            own = f'{_OPTION}="{folder.as_posix()}" {_ONLY_CPU}'
            os.environ["TF_XLA_FLAGS"] = f"{options} {own}".strip()


def empty_program_cache() -> None:
    """Removes the programs in the folder that this process uses."""
    chosen = _OWN_OPTIONS.search(os.environ.get("TF_XLA_FLAGS", ""))
    for path in Path(chosen[1]).glob(_ENTRIES) if chosen else ():
        path.unlink(missing_ok=True)


def _fingerprint(xla_flags: str) -> str:
    spec = importlib.util.find_spec("tensorflow")
    installed = Path(spec.origin).stat() if spec and spec.origin else None
    build = installed and (installed.st_size, installed.st_mtime_ns)
    parts = describe_processor(), usable_cores(), spec and spec.origin, build, xla_flags
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _is_private(folder: Path) -> bool:
    status = folder.stat()
    is_own = os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    return is_own and os.access(folder, os.W_OK)


def _prune(root: Path) -> None:
    """Removes the oldest programs that are over the limit."""
    entries, total = [(path.stat(), path) for path in root.glob(f"*/{_ENTRIES}")], 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if (total := total + status.st_size) > _MOST_BYTES:
            path.unlink(missing_ok=True)
