"""Paths from flags, and writing files that are whole or absent."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from rltk.errors import UserError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"


def user_path(text: str) -> Path:
    """A path from a flag, where the shell leaves `~` alone. `~name` of no user stays as it is."""
    return Path(os.path.expanduser(text))


def user_paths(text: str) -> list[Path]:
    """The paths in a flag, parted by commas, unless the whole of it names one."""
    parts = [text] if os.path.exists(user_path(text)) else text.split(",")
    return [user_path(part.strip()) for part in parts if part.strip()]


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Reports a failed write, such as a full disk, as a `UserError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` only once all of it is on disk."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replaces `path` with UTF-8 `text`, atomically."""
    with atomic_file(path) as file:
        file.write(text.encode())


def policy_folder(path: Path) -> Path:
    """The exported policy that `path` means: the folder itself, or that of the run in it."""
    return path if (path / "saved_model.pb").exists() else path / "policy"
