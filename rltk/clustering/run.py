"""The mixture and the autoencoder in a run folder.

A job is imported only after its data are read, so that a wrong path need not wait for TensorFlow.
"""

import dataclasses
import sys
from typing import Any

import numpy as np

from rltk import data, runs
from rltk.clustering.gmm_settings import GMMSettings
from rltk.clustering.vq_settings import VQSettings
from rltk.data.builtin import builtin_name, make_clusters, make_shapes
from rltk.data.labelled import default_classes
from rltk.errors import UserError, collecting_warnings
from rltk.files import user_path
from rltk.settings import RunSettings
from rltk.settings.resuming import resumed
from rltk.settings.values import names_in


@collecting_warnings()
def train_gmm(run: RunSettings, settings: GMMSettings) -> dict[str, Any]:
    """Fits a mixture of diagonal Gaussians to `settings.data` by EM. Returns result.json."""
    run, settings = resumed(run, settings)
    points = _load_points(settings)
    from rltk.clustering.gmm_job import GMMJob

    return runs.run_job("gmm", lambda: GMMJob(points, settings, run.seed), run, [settings])


@collecting_warnings()
def train_vq(run: RunSettings, settings: VQSettings) -> dict[str, Any]:
    """Trains a vector-quantised autoencoder on `settings.data`. Returns result.json."""
    run, settings = resumed(run, settings)
    if not settings.data:
        settings = dataclasses.replace(settings, data=default_classes())
        if settings.data == "shapes":
            print('Using drawn shapes, since MNIST needs the "data" extra.', file=sys.stderr)
    images = data.split_rows(_load_images(settings))
    from rltk.clustering.vq_job import VQJob

    return runs.run_job("vq", lambda: VQJob(images, settings, run.seed), run, [settings])


def _load_points(settings: GMMSettings) -> data.Points:
    columns = names_in(settings.columns)
    if settings.data:
        return data.read_points(user_path(settings.data), columns, settings.array)
    if columns or settings.array:
        raise UserError("--columns and --array need a --data file")
    return make_clusters()


def _load_images(settings: VQSettings) -> np.ndarray:
    key = builtin_name(settings.data, ("mnist", "shapes"))
    if key == "mnist":
        return data.load_mnist(settings.image_size or 4 * settings.patch_size)[0]
    if key == "shapes":
        return make_shapes(settings.image_size or 4 * settings.patch_size)
    folder = user_path(settings.data)
    return data.read_images(folder, settings.image_size or 8 * settings.patch_size)
