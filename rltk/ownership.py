"""The record of which files rltk wrote, so that it replaces and deletes no others.

A folder's record is a hidden file of JSON lines, each a relative name and a digest of its content.
Lines are only appended, and always before the file that they describe appears. So a kill at any
moment leaves every file accounted for, and the record holds when the folder is moved or copied.
"""

import contextlib
import functools
import hashlib
import itertools
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from rltk.errors import UserError

RECORD = ".rltk-written"
UNPROVEN = "?"
"""In place of a digest: rltk may have written the file, so it replaces it but keeps a copy."""
_END_BYTES = 2**20
_open_ledgers: list["Ledger"] = []


class NotOurs(UserError):
    """A file that rltk did not write is in the way."""


class Ledger:
    """What rltk wrote in and under `folder`.

    Args:
        folder: Holds the record.
        editable: Names that users may edit. An edited one is copied, and then replaced.
        strict: Whether to refuse to replace anyone else's file. If not, that is copied first.
    """

    def __init__(self, folder: Path, editable: Collection[str] = (), strict: bool = True) -> None:
        self.folder, self.strict = Path(os.path.abspath(folder)), strict
        self._editable = editable

    @functools.cached_property
    def _digests(self) -> dict[str, set[str]]:
        digests: dict[str, set[str]] = {}
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            for line in (self.folder / RECORD).read_bytes().splitlines():
                # A full disk may have cut a line short.
                with contextlib.suppress(ValueError, TypeError):
                    name, digest = json.loads(line)
                    digests.setdefault(name, set()).add(digest)
        return digests

    def names(self) -> list[str]:
        """The relative names of all that rltk has written here, including files now gone."""
        return list(self._digests)

    def record(self, digests: Mapping[Path, str], sync: bool = True) -> None:
        """Notes that rltk wrote, or is about to write, files with these digests."""
        entries = [(self._name(path), digest) for path, digest in digests.items()]
        with (self.folder / RECORD).open("ab") as file:
            file.write("".join(f"\n{json.dumps(entry)}" for entry in entries).encode())
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if "_digests" in vars(self):
            for name, digest in entries:
                self._digests.setdefault(name, set()).add(digest)

    def knows(self, path: Path) -> bool:
        """Whether rltk ever wrote a file at `path`."""
        return self._name(path) in self._digests

    def wrote(self, path: Path) -> bool:
        """Whether `path` is a file that is as rltk wrote it."""
        known = self._digests.get(self._name(path))
        return bool(known and path.is_file() and file_digest(path) in known)

    def may_replace(self, path: Path) -> bool:
        """Whether `make_way` would succeed."""
        if not os.path.lexists(path):
            return True
        try:
            return self._may_copy(path) or self.wrote(path)
        except PermissionError:
            # Another program holds it. `make_way` looks again before anything is replaced.
            return self.knows(path)

    def make_way(self, path: Path) -> None:
        """Makes sure that replacing or deleting `path` loses nothing, or raises `NotOurs`."""
        if not os.path.lexists(path) or self.wrote(path):
            return
        if not self._may_copy(path):
            raise NotOurs(f"rltk did not write {path} as it is now; move it, and try again")
        keep_copy(path)
        self.record({path: file_digest(path)})

    def _may_copy(self, path: Path) -> bool:
        name = self._name(path)
        known = self._digests.get(name, set())
        is_edited = bool(known) and name in self._editable
        return path.is_file() and (is_edited or UNPROVEN in known or not self.strict)

    def _name(self, path: Path) -> str:
        return Path(os.path.abspath(path)).relative_to(self.folder).as_posix()


@contextlib.contextmanager
def owning(folder: Path, editable: Collection[str] = ()) -> Iterator[Ledger]:
    """Inside, `rltk.files` refuses to replace any file under `folder` that rltk did not write."""
    _open_ledgers.append(ledger := Ledger(folder, editable))
    try:
        yield ledger
    finally:
        _open_ledgers.remove(ledger)


def ledger_of(path: Path) -> Ledger:
    """That of the nearest folder that is being owned, or else a lenient one beside `path`."""
    parents = Path(os.path.abspath(path)).parents
    around = [ledger for ledger in reversed(_open_ledgers) if ledger.folder in parents]
    beside = Ledger(path.parent, strict=False)
    return max(around, key=lambda ledger: len(ledger.folder.parts), default=beside)


def file_digest(path: Path) -> str:
    """Of a large archive only the ends are read, since its end holds checksums of the rest."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > 2 * _END_BYTES and file.peek(2).startswith(b"PK"):
            state = hashlib.sha256(file.read(_END_BYTES))
            file.seek(size - _END_BYTES)
            state.update(file.read())
        else:
            state = hashlib.file_digest(file, "sha256")
    return format_digest(size, state.hexdigest())


def format_digest(size: int, sha256: str) -> str:
    """A file's size and hash, as the record gives them."""
    return f"{size}:{sha256[:16]}"


def free_path(path: Path) -> Path:
    """`path`, or else the first of `stem-2.suffix`, `stem-3.suffix` and so on that is unused."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(x for x in itertools.chain([path], numbered) if not os.path.lexists(x))


def keep_copy(path: Path) -> None:
    """Copies a file that is about to be replaced to `stem.kept.suffix`, unless it is empty."""
    if path.stat().st_size:
        copy = shutil.copy2(path, free_path(path.with_stem(f"{path.stem}.kept")))
        print(f"{path} may hold your own work, so it is kept as {copy}.", file=sys.stderr)
