"""Checkpoints: one NumPy `.npz` file each, with every variable and a JSON manifest."""

import contextlib
import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError, warn
from rltk.files import atomic_file, remove_file, writing
from rltk.ownership import file_digest, free_path, ledger_of
from rltk.runs.folder import checkpoint_paths
from rltk.runs.migration import StoredArray, fits, read_arrays
from rltk.runs.variables import SlicedVariable, VariableStore, describe_variables

# A change to variable names or shapes needs a new format, and an entry in `MIGRATIONS`.
FORMAT = 1
KEPT = 2
_MANIFEST = "manifest.json"


class Damaged(Exception):
    """A checkpoint cannot be read whole."""


@contextlib.contextmanager
def open_checkpoint(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, StoredArray]]]:
    """The manifest and arrays, in the current format. Reading them may raise `Damaged`."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > FORMAT:
                raise UserError(
                    f"{path} has format {manifest['format']}, and this rltk reads up to "
                    f"{FORMAT}; upgrade rltk"
                )
            yield manifest, read_arrays(archive, manifest, FORMAT)
    except (UserError, MemoryError, tf.errors.ResourceExhaustedError):
        raise
    except PermissionError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    # Flipped bits surface as almost any exception, from zipfile, json or NumPy.
    except Exception as error:
        raise Damaged(str(error) or type(error).__name__) from error


class Checkpoints:
    """The checkpoints in one folder, of all the default graph's global and local variables."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._restored: Path | None = None
        self._damaged: dict[Path, Exception] = {}
        variables = tf.global_variables() + tf.local_variables()
        self._layout = describe_variables(variables)
        large = [v for v in tf.local_variables() if SlicedVariable.suits(v)]
        self._sliced = {variable.op.name: SlicedVariable(variable) for variable in large}
        self._store = VariableStore([v for v in variables if v.op.name not in self._sliced])

    def save(self, session: tf.Session, step: int, manifest: dict[str, Any]) -> Path:
        """Writes a checkpoint atomically, and only then removes all but the newest two."""
        manifest = {"format": FORMAT, "variables": self._layout} | manifest
        path = self._folder / f"step-{step:012d}.npz"
        if path.is_file() and not ledger_of(path).wrote(path):
            self._set_aside(path, "is not the file that this run wrote")
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))
            for name, value in self._store.read(session).items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, np.asarray(value), allow_pickle=False)
            for name, variable in self._sliced.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    variable.save(session, entry)
        for old in [other for other in checkpoint_paths(self._folder) if other <= path][KEPT:]:
            remove_file(old)
        return path

    def restore(
        self, session: tf.Session, check: Callable[[dict[str, Any]], None]
    ) -> dict[str, Any] | None:
        """Loads the newest whole checkpoint and returns its manifest, or `None` if there is none.

        `check` may refuse a manifest by raising. No file changes until `take_over`.
        """
        for path in checkpoint_paths(self._folder):
            try:
                manifest = self._load(session, path, check)
            except Damaged as error:
                self._damaged[path] = error
                continue
            self._restored = path
            return manifest
        if self._damaged:
            causes = "; ".join(f"{path.name}: {cause}" for path, cause in self._damaged.items())
            raise UserError(
                f"every checkpoint in {self._folder} is damaged ({causes}). Restore a copy, or "
                "start again with another --logdir"
            )
        return None

    def take_over(self) -> None:
        """Goes on from the restored checkpoint, and sets aside the damaged ones after it."""
        if not (path := self._restored):
            return
        for damaged, cause in self._damaged.items():
            self._set_aside(damaged, f"is damaged ({cause}); using {path.name}")
        # It may have come from a backup, but loading showed that rltk wrote it.
        with writing(path):
            if not (ledger := ledger_of(path)).wrote(path):
                ledger.record({path: file_digest(path)})

    def _set_aside(self, path: Path, reason: str) -> None:
        aside = free_path(path.with_suffix(".damaged"))
        warn(f"{path} {reason}. It is kept as {aside.name}")
        with writing(path):
            path.rename(aside)

    def _load(
        self, session: tf.Session, path: Path, check: Callable[[dict[str, Any]], None]
    ) -> dict[str, Any]:
        with open_checkpoint(path) as (manifest, arrays):
            check(manifest)
            self._check_layout(path, manifest["variables"])
            values = {name: arrays[name].read() for name in self._store.names}
            for name, variable in self._sliced.items():
                variable.load(session, arrays[name])
        self._store.write(session, values)
        return manifest

    def _check_layout(self, path: Path, saved: dict[str, str]) -> None:
        for name in sorted(saved.keys() | self._layout.keys()):
            then, now = saved.get(name, "absent"), self._layout.get(name, "absent")
            if not fits(then, now):
                raise UserError(
                    f"{path} does not fit this network and environment: {name} was {then} and is "
                    f"now {now}"
                )
