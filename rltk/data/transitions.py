"""The `.npz` format of logged transitions: one array for each column, one row for each step."""

import contextlib
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

from rltk.data.space_records import space_as_record, space_from_record
from rltk.errors import UserError
from rltk.files import PathLike, atomic_file, replacing
from rltk.ownership import keep_copy, ledger_of

FORMAT = 1
MAX_BYTES = 2**33
Columns = dict[str, np.ndarray]

_REQUIRED = ("action", "reward", "terminated")
_FLAGS = ("terminated", "truncated", "first")
_MASKS = ("action_mask", "next_action_mask")
# Not an array, so every reader of format 1 passes over it.
_SPACES = "spaces.json"


def read_transitions(
    path: PathLike,
    *,
    required: Iterable[str] = (),
    min_rows: int = 1,
    actions: range | None = None,
    max_bytes: int = MAX_BYTES,
) -> Columns:
    """Reads and checks a file of transitions, as docs/transitions.md describes it.

    Args:
        path: The `.npz` file.
        required: Further columns that it must have.
        min_rows: The fewest rows that will do.
        actions: For discrete actions, those that exist. `action` then comes back as int64 `[N]`.
        max_bytes: A file whose arrays are larger is refused before they are read.

    Returns:
        Every column by name. `reward` is `[N]`, flags and masks are bool, and `truncated` is
        always there.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            columns = _read_arrays(archive, max_bytes)
        return checked_columns(columns, required, min_rows, actions)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from error
    except MemoryError as error:
        raise UserError(f"{path} does not fit in memory") from error
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged, or is not an .npz file: {error}") from error


def read_spaces(path: PathLike) -> list[Space] | None:
    """The observation and action spaces of a file of transitions, if it states them."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [x for x in archive.namelist() if x.rpartition("/")[2] == _SPACES]
            if not names:
                return None
            records = json.loads(archive.read(names[0]))
        return [space_from_record(records[role]) for role in ("observation", "action")]
    except (
        ValueError,
        KeyError,
        TypeError,
        AssertionError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise UserError(f"{path}: its {_SPACES} is damaged: {error!r}") from error


def write_transitions(
    path: PathLike, columns: Mapping[str, Any], *, spaces: Sequence[Space] | None = None
) -> None:
    """Checks `columns` as `read_transitions` would, and writes them compressed and atomically.

    With the observation and action `spaces`, offline learning needs no environment to know them.
    """
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    for name, array in arrays.items():
        _require_numbers(name, array.dtype)
    arrays = checked_columns(arrays) | {"format": np.array(FORMAT)}
    path = Path(path)
    # Outside a run folder no record is needed, since the content shows who wrote such a file.
    is_owned = ledger_of(path).strict
    with (
        atomic_file(path) if is_owned else replacing(path, lambda _: _keep_other(path)) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        if spaces:
            records = zip(("observation", "action"), map(space_as_record, spaces), strict=True)
            archive.writestr(zipfile.ZipInfo(_SPACES), json.dumps(dict(records)))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def _keep_other(path: Path) -> None:
    """Keeps a copy of any file at `path` that `write_transitions` did not write."""
    if path.is_file():
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if {f"{name}.npy" for name in ("format", *_REQUIRED)} <= set(archive.namelist()):
                return
        keep_copy(path)


def require_rows(name: str, column: np.ndarray, holds: np.ndarray, expected: str) -> None:
    """Raises `UserError` for the first entry of `column` where `holds` is false."""
    if not holds.all():
        place = np.unravel_index(holds.argmin(), holds.shape)
        raise UserError(
            f"column {name}, row {place[0]}: expected {expected}, found {column[place]}"
        )


def observed_names(names: Iterable[str]) -> list[str]:
    """Those of the column `names` that are the observation, or parts of it."""
    return [name for name in names if f"{name}_".startswith("observation_")]


def flat_column(name: str, column: np.ndarray) -> np.ndarray:
    """`column` as `[N]`, or a `UserError` unless each row is one value."""
    if column.size != len(column):
        raise UserError(f"column {name} must have shape [N], not {list(column.shape)}")
    return column.reshape(-1)


def action_column(action: np.ndarray, actions: range) -> np.ndarray:
    """`action` as int64 `[N]`, or a `UserError` unless each row is one of `actions`."""
    action = flat_column("action", action)
    exists = (action >= actions.start) & (action < actions.stop) & (action % 1 == 0)
    require_rows("action", action, exists, f"one of {actions.start} to {actions.stop - 1}")
    return action.astype(np.int64)


def _read_arrays(archive: zipfile.ZipFile, max_bytes: int) -> Columns:
    npy, sizes, entries = np.lib.format, {}, {}
    for entry in archive.namelist():
        folders, _, file_name = entry.rpartition("/")
        # A file that was unpacked and zipped again gains a folder, and the archiver's own files.
        if not file_name.lower().endswith(".npy") or "__MACOSX" in folders:
            continue
        name = file_name[:-4]
        if name in entries:
            raise UserError(f"column {name} appears twice")
        with archive.open(entry) as file:
            is_first_version = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, dtype = read(file)
        _require_numbers(name, dtype)
        entries[name], sizes[name] = entry, abs(math.prod(shape)) * dtype.itemsize
    if sum(sizes.values()) > max_bytes:
        name = max(sizes, key=sizes.__getitem__)
        raise UserError(
            f"its columns take {sum(sizes.values()):,} bytes, {sizes[name]:,} of them in column "
            f"{name}; the limit is {max_bytes:,}"
        )
    columns = {}
    for name, entry in entries.items():
        with archive.open(entry) as file:
            array = npy.read_array(file, allow_pickle=False)
            # Reading to the end is what checks the CRC.
            file.read(1)
        columns[name] = array.astype(array.dtype.newbyteorder("="), copy=False)
    return columns


def _require_numbers(name: str, dtype: np.dtype) -> None:
    if dtype.kind not in "biuf":
        raise UserError(f"column {name} must hold real numbers, not {dtype}")


def checked_columns(
    columns: Columns, required: Iterable[str] = (), min_rows: int = 1, actions: range | None = None
) -> Columns:
    """`columns` as `read_transitions` gives them, or a `UserError` that names the faulty one."""
    version = columns.pop("format", np.array(FORMAT))
    if version.size != 1 or version.item() != FORMAT:
        raise UserError(f"its format is {version}, and this rltk reads format {FORMAT}")
    observed = observed_names(name.removeprefix("next_") for name in columns)
    paired = [*(observed or ["observation"]), *(_MASKS[:1] if columns.keys() & _MASKS else ())]
    for name in (*paired, *(f"next_{name}" for name in paired), *_REQUIRED, *required):
        if name not in columns:
            raise UserError(f"column {name} is missing; it has {', '.join(columns) or 'none'}")
    rows = _count_rows(columns)
    if rows < min_rows:
        raise UserError(f"column action has {rows:,} rows, and at least {min_rows:,} are needed")
    columns.setdefault("truncated", np.zeros(rows, bool))
    for name in paired:
        now, then = columns[name].shape, columns[f"next_{name}"].shape
        if now != then:
            raise UserError(f"column next_{name} has shape {list(then)}, and {name} {list(now)}")
    for name, column in columns.items():
        if column.dtype.kind == "f":
            require_rows(name, column, np.isfinite(column), "a finite number")
        if name in ("reward", *_FLAGS):
            columns[name] = column = flat_column(name, column)
        if name in _FLAGS + _MASKS:
            require_rows(name, column, (column == 0) | (column == 1), "0 or 1")
            columns[name] = column.astype(bool)
    if actions is not None:
        columns["action"] = action_column(columns["action"], actions)
    return columns


def _count_rows(columns: Columns) -> int:
    for name, column in columns.items():
        if column.ndim == 0:
            raise UserError(f"column {name} is one number, and must have a row for each step")
    counts = [len(column) for column in columns.values()]
    rows = max(counts, key=counts.count)
    for name, count in zip(columns, counts, strict=True):
        if count != rows:
            raise UserError(f"column {name} has {count:,} rows, and most others have {rows:,}")
    return rows
