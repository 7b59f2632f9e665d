"""Checkpoints: one NumPy `.npz` file each, with every variable and a JSON manifest."""

import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError, warn
from rltk.files import atomic_file, writing
from rltk.training.stores import SlicedVariable, VariableStore, describe_variables

FORMAT = 1
KEPT = 2
_MANIFEST = "manifest.json"


class _Damaged(Exception):
    pass


class Checkpoints:
    """The checkpoints in one folder, of all the default graph's global and local variables."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        variables = tf.global_variables() + tf.local_variables()
        self._layout = describe_variables(variables)
        large = [v for v in tf.local_variables() if SlicedVariable.suits(v)]
        self._sliced = {variable.op.name: SlicedVariable(variable) for variable in large}
        self._store = VariableStore([v for v in variables if v.op.name not in self._sliced])

    def save(self, session: tf.Session, step: int, manifest: dict[str, Any]) -> None:
        """Writes a checkpoint atomically, and only then removes all but the newest two."""
        manifest = {"format": FORMAT, "variables": self._layout} | manifest
        path = self._folder / f"step-{step:012d}.npz"
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))
            for name, value in self._store.read(session).items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, np.asarray(value), allow_pickle=False)
            for name, variable in self._sliced.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    variable.save(session, entry)
        with writing(path):
            for old in self._paths()[KEPT:]:
                old.unlink()

    def restore(
        self, session: tf.Session, check: Callable[[dict[str, Any]], None]
    ) -> dict[str, Any] | None:
        """Loads the newest whole checkpoint and returns its manifest, or `None` if there is none.

        `check` may refuse a manifest by raising. Damaged files are set aside only if an older one
        loads, so a refusal changes nothing.
        """
        damaged: dict[Path, Exception] = {}
        for path in self._paths():
            try:
                manifest = self._load(session, path, check)
            except _Damaged as error:
                damaged[path] = error
                continue
            for bad, cause in damaged.items():
                warn(f"{bad} is damaged ({cause}); using {path.name}")
                with writing(bad):
                    bad.replace(bad.with_suffix(".damaged"))
            return manifest
        if damaged:
            causes = "; ".join(f"{path.name}: {cause}" for path, cause in damaged.items())
            raise UserError(
                f"every checkpoint in {self._folder} is damaged ({causes}). Restore a copy, or "
                "start again with another --logdir"
            )
        return None

    def _paths(self) -> list[Path]:
        """Newest first."""
        paths = self._folder.glob("step-*.npz")
        return sorted((p for p in paths if re.fullmatch(r"step-\d+", p.stem)), reverse=True)

    def _load(
        self, session: tf.Session, path: Path, check: Callable[[dict[str, Any]], None]
    ) -> dict[str, Any]:
        try:
            with zipfile.ZipFile(path) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format"] > FORMAT:
                    raise UserError(
                        f"{path} has format {manifest['format']}, and this rltk reads up to "
                        f"{FORMAT}; upgrade rltk"
                    )
                check(manifest)
                self._check_layout(path, manifest["variables"])
                values = {name: _read_array(archive, name) for name in self._store.names}
                for name, variable in self._sliced.items():
                    with archive.open(f"{name}.npy") as entry:
                        variable.load(session, entry)
        except (UserError, MemoryError, tf.errors.ResourceExhaustedError):
            raise
        except PermissionError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from error
        # Flipped bits surface as almost any exception, from zipfile, json or NumPy.
        except Exception as error:
            raise _Damaged(str(error) or type(error).__name__) from error
        self._store.write(session, values)
        return manifest

    def _check_layout(self, path: Path, saved: dict[str, str]) -> None:
        for name in sorted(saved.keys() | self._layout.keys()):
            then, now = saved.get(name, "absent"), self._layout.get(name, "absent")
            if then != now:
                raise UserError(
                    f"{path} does not fit this network and environment: {name} was {then} and is "
                    f"now {now}"
                )


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as entry:
        array = np.lib.format.read_array(entry, allow_pickle=False)
        # Reading to the end is what checks the CRC.
        entry.read()
    return array
