"""Paint a picture in brush strokes, or train a painter.

Examples: python -m experiments.paint --image=photo.jpg --logdir=runs/photo
          python -m experiments.paint --flagfile=paint_mnist.cfg --logdir=runs/digits
"""

import sys

import rltk
from rltk.errors import UserError
from rltk.painting import PaintSettings, PictureSettings
from rltk.settings import Command, RunSettings, format_flags

from . import RECIPES


def _run(run: RunSettings, picture: PictureSettings, settings: PaintSettings) -> None:
    if not picture.image:
        rltk.painting.train_painter(run, settings, picture)
        return
    usual = format_flags(PaintSettings(saliency_weights=settings.saliency_weights)).splitlines()
    if unused := [line for line in format_flags(settings).splitlines() if line not in usual]:
        raise UserError(f"{unused[0]} is for training; with --image, the --actor decides it")
    rltk.painting.paint_file(run, picture, settings.saliency_weights)


main = Command(
    _run,
    [
        RunSettings.with_defaults(steps=3_000, log_every=100, checkpoint_every=1_000),
        PictureSettings,
        PaintSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
