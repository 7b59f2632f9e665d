"""Reading text as people save it, and writing files that are whole or absent."""

import codecs
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from rltk.errors import UserError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF8,), "utf-8-sig"),
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def user_path(text: str) -> Path:
    """A path from a flag, where the shell leaves `~` alone. `~name` of no user stays as it is."""
    return Path(os.path.expanduser(text))


def user_paths(text: str) -> list[Path]:
    """The paths in a flag, parted by commas, unless the whole of it names one."""
    parts = [text] if os.path.exists(user_path(text)) else text.split(",")
    return [user_path(part.strip()) for part in parts if part.strip()]


def read_text(path: Path, max_bytes: int, encoding: str | Callable[[Path, bytes], str] = "") -> str:
    """Reads UTF-8, marked UTF-16 or UTF-32, or Windows-1252 text; every line ends in `\\n`.

    `encoding` names that of an unmarked file, or is asked for it if the file is not UTF-8.
    """
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes")
            data = file.read(max_bytes)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    marked = [name for marks, name in _BYTE_ORDER_MARKS if data.startswith(marks)]
    named = [encoding] if encoding and isinstance(encoding, str) else []
    guesses: list[str | Callable[[Path, bytes], str]] = ["utf-8", encoding or "cp1252"]
    for choice in marked or named or guesses:
        try:
            text = data.decode(choice if isinstance(choice, str) else choice(path, data))
        except LookupError:
            raise UserError(f"{choice} is not a known text encoding") from None
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise UserError(
        f"{path} is not a text file{f' in {encoding}' if named else ''}; save it as UTF-8"
    )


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
