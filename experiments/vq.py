"""Train a vector-quantised autoencoder on MNIST or on a folder of images.

Example: python -m experiments.vq --flagfile=vq_mnist.cfg --logdir=runs/vq
"""

import dataclasses
import sys
from collections.abc import Sequence

import numpy as np

import rltk
from rltk import data
from rltk.clustering import VQSettings
from rltk.data.builtin import builtin_name, make_shapes
from rltk.data.labelled import default_classes
from rltk.files import user_path
from rltk.settings import RunSettings, run_command

from . import RECIPES


def _load(settings: VQSettings) -> np.ndarray:
    key = builtin_name(settings.data, ("mnist", "shapes"))
    if key == "mnist":
        return data.load_mnist(settings.image_size or 4 * settings.patch_size)[0]
    if key == "shapes":
        return make_shapes(settings.image_size or 4 * settings.patch_size)
    folder = user_path(settings.data)
    return data.read_images(folder, settings.image_size or 8 * settings.patch_size)


def _run(run: RunSettings, settings: VQSettings) -> None:
    if not settings.data:
        settings = dataclasses.replace(settings, data=default_classes())
        if settings.data == "shapes":
            print('Using drawn shapes, since MNIST needs the "data" extra.', file=sys.stderr)
    images = data.split_rows(_load(settings))
    from rltk.clustering.vq_job import VQJob

    rltk.runs.run_job("vq", lambda: VQJob(images, settings, run.seed), run, [settings])


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=2_000, log_every=100, checkpoint_every=1_000)
    return run_command(_run, [run, VQSettings], argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
