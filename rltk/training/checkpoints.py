"""Checkpoints: one NumPy `.npz` file each, with every variable and a JSON manifest."""

import json
import re
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.files import atomic_file, writing

FORMAT = 1
KEPT = 2
_MANIFEST = "manifest.json"


class _Damaged(Exception):
    pass


class VariableStore:
    """Moves the values of `variables` out of and into a session, by name."""

    def __init__(self, variables: list[tf.Variable]) -> None:
        named = {variable.name.removesuffix(":0"): variable for variable in variables}
        self.layout = {
            name: f"{v.dtype.base_dtype.name}{v.shape.as_list()}" for name, v in named.items()
        }
        self._reads = {name: v.read_value() for name, v in named.items()}
        self._feeds = {
            name: tf.placeholder(v.dtype.base_dtype, v.shape) for name, v in named.items()
        }
        self._assign = tf.group([v.assign(self._feeds[name]).op for name, v in named.items()])

    def read(self, session: tf.Session) -> dict[str, np.ndarray]:
        return session.run(self._reads)

    def write(self, session: tf.Session, values: dict[str, np.ndarray]) -> None:
        session.run(self._assign, {feed: values[name] for name, feed in self._feeds.items()})


class Checkpoints:
    """The checkpoints in one folder, of all the default graph's global and local variables."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._store = VariableStore(tf.global_variables() + tf.local_variables())

    def save(self, session: tf.Session, step: int, manifest: dict[str, Any]) -> None:
        """Writes a checkpoint atomically, and only then removes all but the newest two."""
        manifest = {"format": FORMAT, "variables": self._store.layout} | manifest
        path = self._folder / f"step-{step:012d}.npz"
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))
            for name, value in self._store.read(session).items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, np.asarray(value), allow_pickle=False)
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
                manifest, values = self._read(path, check)
            except _Damaged as error:
                damaged[path] = error
                continue
            self._store.write(session, values)
            for bad, cause in damaged.items():
                print(f"warning: {bad} is damaged ({cause}); using {path.name}", file=sys.stderr)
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

    def _read(self, path: Path, check: Callable[[dict[str, Any]], None]) -> tuple[Any, Any]:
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
                return manifest, {name: _read_array(archive, name) for name in self._store.layout}
        except (UserError, MemoryError):
            raise
        except PermissionError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from error
        # Flipped bits surface as almost any exception, from zipfile, json or NumPy.
        except Exception as error:
            raise _Damaged(str(error) or type(error).__name__) from error

    def _check_layout(self, path: Path, saved: dict[str, str]) -> None:
        for name in sorted(saved.keys() | self._store.layout.keys()):
            then, now = saved.get(name, "absent"), self._store.layout.get(name, "absent")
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
