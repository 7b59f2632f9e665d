"""Recognising the files of a run from version 0.1, which kept no record of what it wrote."""

import re
from collections.abc import Iterable
from pathlib import Path

from rltk.ownership import UNPROVEN, file_digest

_FLAGS = rb"(?=(.*\n)*--log_every=)(--\w+=.*\n)+\Z"
_METRICS = rb"step.*\n[-+.,\deinfa\n]*\Z"
_RESULT = rb'(?s)\{\n  "(steps.*"versions|strokes.*"seconds)": '
_FIGURE = rb"(?s).{,99}Matplotlib"
_CHECKPOINT = rb"(?s)PK.{28}manifest\.json"
_MOST_BYTES = 2**20


def unrecorded_files(folder: Path, products: Iterable[Path], has_run: bool) -> dict[Path, str]:
    """A digest for each file that rltk wrote in `folder`, or `UNPROVEN` where it cannot tell.

    Args:
        folder: A run folder without a record.
        products: The files that its run writes on finishing, if it may have come that far.
        has_run: Whether something else, such as a checkpoint, shows that rltk ran here.
    """
    flags, result = folder / "flags.cfg", folder / "result.json"
    has_run = has_run or (_matches(flags, _FLAGS) and bool(attempts_in(folder)))
    found = {}
    # A sweep may have marked a trial as failed before it began.
    if (has_run or (folder / ".trial.cfg").exists()) and not result.exists():
        found[folder / "failure.txt"] = False
    if has_run:
        # A damaged checkpoint is left out. It is never deleted, only renamed.
        saved = folder.glob(f"checkpoints/step-{'[0-9]' * 12}.npz*")
        whole = (path for path in saved if path.suffix in (".npz", ".partial"))
        found |= {path: True for path in whole if _matches(path, _CHECKPOINT)}
        is_finished = _matches(result, _RESULT)
        for path in products:
            if path.suffix != ".png" or path.stem == "painting" or _matches(path, _FIGURE):
                # Nothing shows whether text was edited.
                found[path] = is_finished and path.suffix not in (".txt", ".csv")
        if _matches(folder / "curve.png", _FIGURE):
            found[folder / "curve.png"] = True
        found[result] = is_finished
        found[folder / "metrics.csv"] = _matches(folder / "metrics.csv", _METRICS)
        # Last, because a record that names it counts as complete.
        found[flags] = _matches(flags, _FLAGS)
    return {
        path: file_digest(path) if is_proven else UNPROVEN
        for path, is_proven in found.items()
        if path.is_file()
    }


def attempts_in(folder: Path) -> int:
    """How often a run was started in `folder`, going by its files of TensorBoard events."""
    names = (path.name for path in folder.glob("events.out.tfevents.*"))
    return sum(bool(re.fullmatch(r"\D+\d+\.\d{6}\.\d+", name)) for name in names)


def _matches(path: Path, pattern: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(_MOST_BYTES)))
