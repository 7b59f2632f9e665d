"""Choosing, locking and checking a run folder."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from rltk.errors import UserError
from rltk.files import PARTIAL_SUFFIX, user_path, write_text, writing
from rltk.settings import Settings
from rltk.settings.values import format_value

_PRODUCTS = ("metrics.csv", "result.json", "curve.png", "policy")


@contextlib.contextmanager
def claim_folder(logdir: str, command: str) -> Iterator[Path]:
    """Makes or finds the run folder, and keeps other processes out of it."""
    folder = user_path(logdir) if logdir else _new_folder(command)
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--logdir={logdir} is a file, not a folder")
    lock = filelock.FileLock(folder / ".lock")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise UserError(f"another process is using {folder}") from None
    try:
        yield folder
    finally:
        lock.release()


def require_unused(folder: Path, products: Sequence[str] = ()) -> None:
    """Refuses to start afresh over results that no checkpoint could bring back."""
    # A run that was killed before its first checkpoint leaves flags and metrics, but no result.
    if (folder / "result.json").exists() or not (folder / "flags.cfg").exists():
        require_empty(folder, products, " but no checkpoint")


def require_empty(folder: Path, products: Sequence[str], remark: str = "") -> None:
    """Refuses a folder that holds any of a run's usual files, or of these `products`."""
    if found := [name for name in (*_PRODUCTS, *products) if (folder / name).exists()]:
        raise UserError(f"{folder} holds {', '.join(found)}{remark}; choose another --logdir")


def clear_leftovers(folder: Path) -> None:
    """Removes what an earlier attempt left, and a run that goes on would outdate."""
    partial = (folder / "checkpoints").glob(f"*{PARTIAL_SUFFIX}")
    with writing(folder):
        for path in (folder / "failure.txt", folder / "result.json", *partial):
            path.unlink(missing_ok=True)


def record_failure(folder: Path, cause: str) -> None:
    """Marks a run as failed, unless the result of an earlier attempt is still there."""
    if not (folder / "result.json").exists():
        write_text(folder / "failure.txt", f"{cause}\n")


def flag_texts(settings: Sequence[Settings]) -> dict[str, str]:
    """Each setting as text, by name."""
    return {
        field.name: format_value(getattr(group, field.name))
        for group in settings
        for field in dataclasses.fields(group)
        if field.name != "logdir"
    }


def require_same_flags(folder: Path, saved: dict[str, str], settings: Sequence[Settings]) -> None:
    """Refuses settings that would turn a resumed run into a different one."""
    current, changes = flag_texts(settings), []
    for field in itertools.chain.from_iterable(map(dataclasses.fields, settings)):
        # A flag added since the run began counts as having had its default.
        before = saved.get(field.name, format_value(field.metadata["default"]))
        if not field.metadata["may_change"] and before != current[field.name]:
            changes.append(f"--{field.name} was {before or 'empty'}, not {current[field.name]}")
    if changes:
        raise UserError(
            f"the flags do not fit the run in {folder}: {'; '.join(changes)}. Resume it with "
            f"--flagfile={folder / 'flags.cfg'}, or choose another --logdir"
        )


def _new_folder(command: str) -> Path:
    stem = f"{command}-{time.strftime('%Y%m%d-%H%M%S')}"
    folder = Path("runs", stem)
    with writing(folder):
        for number in itertools.count(2):
            with contextlib.suppress(FileExistsError):
                folder.mkdir(parents=True)
                break
            if not folder.is_dir():
                raise UserError(f"cannot make {folder}; give a --logdir")
            folder = folder.with_name(f"{stem}-{number}")
    return folder
