"""Choosing, locking and checking a run folder."""

import contextlib
import itertools
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from rltk.errors import UserError, warn
from rltk.files import (
    remove_file,
    remove_partials,
    require_replaceable,
    user_path,
    write_text,
    writing,
)
from rltk.ownership import RECORD, NotOurs, ledger_of, owning
from rltk.runs.unrecorded import unrecorded_files

SAVED_MODEL_FILES = (
    "variables/variables.data-00000-of-00001",
    "variables/variables.index",
    "saved_model.pb",
)
# People edit these, or save them again from a spreadsheet, and the run must still resume.
_EDITABLE = ("flags.cfg", "metrics.csv", "result.json")
_ADVICE = "choose another --logdir"


@contextlib.contextmanager
def claim_folder(logdir: str, command: str) -> Iterator[Path]:
    """Makes or finds the run folder, keeps other processes out, and guards users' files in it."""
    folder = user_path(logdir) if logdir else _new_folder(command)
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--logdir={logdir} is a file, not a folder")
    path = folder / ".lock"
    lock = filelock.FileLock(path)
    with writing(folder):
        # Locking may empty the file.
        if (had_lock := path.exists()) and path.stat().st_size:
            raise NotOurs(f"rltk did not write {path}; {_ADVICE}")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise UserError(f"another process is using {folder}") from None
    try:
        with owning(folder, _EDITABLE):
            yield folder
    finally:
        # A folder that was refused is left just as it was.
        if not had_lock and not (folder / RECORD).exists():
            with contextlib.suppress(OSError):
                path.unlink()
        lock.release()


def checkpoint_paths(folder: Path) -> list[Path]:
    """The checkpoints in `folder`, newest first."""
    paths = folder.glob("step-*.npz")
    return sorted((p for p in paths if re.fullmatch(r"step-\d{12}", p.stem)), reverse=True)


def require_room(
    folder: Path, products: Sequence[str], *, resuming: bool, may_have_finished: bool = True
) -> None:
    """Refuses a claimed folder in which a run would replace files that rltk did not write.

    A folder from before rltk kept records gets one.

    Args:
        folder: The run folder.
        products: Relative names. One without a suffix is a folder, perhaps of a SavedModel.
        resuming: Whether the folder is known to hold an earlier attempt at this run.
        may_have_finished: False if no earlier attempt can have written the products.
    """
    ledger, files = ledger_of(folder / RECORD), _files_of(folder, products)
    with writing(folder):
        unrecorded = {}
        if "flags.cfg" not in ledger.names():
            finished = files if resuming and may_have_finished else []
            unrecorded = unrecorded_files(folder, finished, resuming)
        files += [folder / name for name in _EDITABLE]
        # A run can do without these two, so they never cost one that has begun.
        if not resuming:
            files += [folder / "curve.png", folder / "failure.txt"]
        parents = {x for path in files for x in path.parents if folder in x.parents}
        in_the_way = [x for x in (*parents, folder / "checkpoints") if not x.is_dir()]
        others = [path for path in (*files, *in_the_way) if path not in unrecorded]
        require_replaceable(others, _ADVICE)
        if unrecorded:
            ledger.record(unrecorded)


def require_unused(folder: Path, products: Sequence[str]) -> None:
    """Refuses to start afresh among others' products, or results that no checkpoint restores."""
    recorded = "flags.cfg" in ledger_of(folder / RECORD).names()
    # A run that was killed before its first checkpoint leaves flags and metrics, but no result.
    with writing(folder):
        has_begun = recorded or folder / "flags.cfg" in unrecorded_files(folder, [], False)
    if (folder / "result.json").exists() or not has_begun:
        require_empty(folder, products, " but no checkpoint")


def require_empty(folder: Path, products: Sequence[str], remark: str = "") -> None:
    """Refuses a folder that holds any of a run's usual files, or of these `products`."""
    names = dict.fromkeys(("metrics.csv", "result.json", "curve.png", *products))
    if found := [name for name in names if os.path.lexists(folder / name)]:
        raise UserError(f"{folder} holds {', '.join(found)}{remark}; {_ADVICE}")


def clear_leftovers(folder: Path) -> None:
    """Removes what an earlier attempt left, and a run that goes on would outdate."""
    names = ledger_of(folder / RECORD).names()
    with writing(folder):
        for parent in {folder, folder / "checkpoints", *((folder / x).parent for x in names)}:
            remove_partials(parent)
    partial = (folder / "checkpoints").glob("step-*.npz.partial")
    for path in (folder / "result.json", folder / "failure.txt", *partial):
        remove_file(path)
    if (folder / "failure.txt").exists():
        warn(f"rltk did not write {folder / 'failure.txt'}, but plot will take it for a failure")


def record_failure(folder: Path, cause: str) -> None:
    """Marks a run as failed, unless it has an earlier result or the user has a failure.txt."""
    if not (folder / "result.json").exists():
        with owning(folder), contextlib.suppress(NotOurs):
            write_text(folder / "failure.txt", f"{cause}\n")


def _files_of(folder: Path, products: Sequence[str]) -> list[Path]:
    files = []
    for path in (folder / name for name in products):
        files += [path] if path.suffix else [path / name for name in SAVED_MODEL_FILES]
    return files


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
