"""Paths from flags, and writing files that are whole or absent and never cost a user's own."""

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from rltk.errors import UserError
from rltk.ownership import Ledger, NotOurs, file_digest, format_digest, ledger_of

PathLike = str | os.PathLike[str]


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


def partial_path(folder: Path) -> Path:
    """A name in `folder` for unfinished work. It is random, so that no user's file has it."""
    return folder / f".rltk-{uuid.uuid4().hex}.partial"


def remove_partials(folder: Path) -> None:
    """Removes the unfinished work that a killed process left in `folder`."""
    for path in folder.glob(f".rltk-{'[0-9a-f]' * 32}.partial"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextlib.contextmanager
def replacing(path: Path, prepare: Callable[[Path], None]) -> Iterator[BinaryIO]:
    """`atomic_file` without the record. `prepare` gets the whole new file, and may refuse."""
    partial = partial_path(path.parent)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            prepare(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def atomic_file(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    """Opens a file that replaces `path` only once all of it is on disk, and records it as rltk's.

    Someone else's file at `path` is never lost. In a folder that a command owns it raises
    `NotOurs`. Elsewhere the caller chose the path, so the file is copied and then replaced.
    """

    def prepare(partial: Path) -> None:
        ledger, digest = ledger_of(path), file_digest(partial)
        if not (path.is_file() and file_digest(path) == digest):
            ledger.make_way(path)
        ledger.record({path: digest})

    return replacing(path, prepare)


def remove_file(path: Path) -> None:
    """Deletes `path` if rltk wrote it, and otherwise leaves it."""
    with writing(path), contextlib.suppress(NotOurs):
        ledger = ledger_of(path)
        if path.is_file() and ledger.knows(path):
            ledger.make_way(path)
            path.unlink()


def require_replaceable(paths: Iterable[Path], advice: str) -> None:
    """Raises `NotOurs` if any of `paths` is someone else's. Call it before the work starts."""
    found = []
    for path in paths:
        ledger = ledger_of(path)
        with writing(path):
            if not (ledger if ledger.strict else Ledger(ledger.folder)).may_replace(path):
                found.append(str(path))
    if found:
        raise NotOurs(
            f"this would replace {', '.join(found)}, which rltk did not write or which changed "
            f"since; {advice}"
        )


def write_text(path: Path, text: str) -> None:
    """Replaces `path` with UTF-8 `text`, atomically."""
    with atomic_file(path) as file:
        file.write(text.encode())


class GrowingFile:
    """A file that starts as `data`, and that the record follows as it is appended to."""

    def __init__(self, path: Path, data: bytes) -> None:
        with atomic_file(path) as file:
            file.write(data)
        self._path, self._size, self._hash = path, len(data), hashlib.sha256(data)
        self._ledger = ledger_of(path)

    def append(self, data: bytes) -> bool:
        """Adds `data`, and returns True; or returns False if someone else has changed the file."""
        with writing(self._path):
            if not self._path.is_file() or self._path.stat().st_size != self._size:
                return False
            with self._path.open("ab") as file:
                self._size += len(data)
                self._hash.update(data)
                digest = format_digest(self._size, self._hash.hexdigest())
                self._ledger.record({self._path: digest}, sync=False)
                file.write(data)
        return True


def policy_folder(path: Path) -> Path:
    """The exported policy that `path` means: the folder itself, or that of the run in it."""
    return path if (path / "saved_model.pb").exists() else path / "policy"
