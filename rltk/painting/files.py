"""Files of weights: an `.npz` of arrays, with the `PainterSettings` as JSON."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rltk.errors import UserError
from rltk.files import atomic_file
from rltk.painting.settings import PainterSettings

FORMAT = 1
SHIPPED_ACTOR = Path(__file__).with_name("actor.npz")
_MAX_BYTES = 2**31


def painter_values(settings: PainterSettings) -> dict[str, Any]:
    """The settings that a file records, by name."""
    return {x.name: getattr(settings, x.name) for x in dataclasses.fields(PainterSettings)}


def save_weights(
    path: Path, kind: str, settings: PainterSettings, weights: dict[str, np.ndarray]
) -> None:
    """Writes the weights of one `kind` of network: "actor" or "renderer"."""
    manifest = {"format": FORMAT, "kind": kind, "settings": painter_values(settings)}
    arrays = {"manifest": np.array(json.dumps(manifest))} | weights
    with atomic_file(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load_weights(path: Path, kind: str) -> tuple[PainterSettings, dict[str, np.ndarray]]:
    """Reads such a file, or the one in a run folder."""
    path = path / f"{kind}.npz" if path.is_dir() else path
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
                raise ValueError(f"it is past the limit of {_MAX_BYTES // 2**30} GiB")
        with np.load(path, allow_pickle=False) as file:
            weights = dict(file)
        manifest = json.loads(str(weights.pop("manifest")))
        if manifest["format"] > FORMAT:
            raise ValueError(f"it has format {manifest['format']}; upgrade rltk")
        if manifest["kind"] != kind:
            raise ValueError(f"it holds the weights of the {manifest['kind']}")
        if not all(np.isfinite(weight).all() for weight in weights.values()):
            raise ValueError("its weights are not all finite")
        saved = manifest["settings"]
        return PainterSettings(**saved | {"widths": tuple(saved["widths"])}), weights
    # Damage surfaces as almost any exception, from zipfile, json or NumPy.
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read the {kind} in {path}: {cause}") from error
