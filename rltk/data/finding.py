"""Finding the user's files under a folder."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from rltk.errors import UserError, warn


def find_files(
    folder: Path, suffixes: Sequence[str], note: Callable[[str], None] = warn
) -> list[Path]:
    """The files with those `suffixes` in and under `folder`, sorted. Links are followed.

    Hidden files are left out, and so are run folders, whose products would change the data.
    """
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    paths, seen = [], set[str]()
    walk = os.walk(folder, onerror=lambda error: note(f"skipped: {error}"), followlinks=True)
    for parent, folders, names in walk:
        real = os.path.realpath(parent)
        if real in seen or (seen and "flags.cfg" in names):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in paths if path.suffix.lower() in suffixes)
