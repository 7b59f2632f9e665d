"""Search for an image classifier among architectures that share their weights.

Example: python -m experiments.enas --flagfile=enas_mnist.cfg --logdir=runs/enas
"""

import dataclasses
import sys
from collections.abc import Sequence

import rltk
from rltk.classifiers import ENASSettings
from rltk.data.labelled import default_classes, load_classes
from rltk.settings import RunSettings, run_command

from . import RECIPES


def _run(run: RunSettings, settings: ENASSettings) -> None:
    settings = dataclasses.replace(settings, data=settings.data or default_classes())
    data = load_classes(settings.data, settings.image_size)
    from rltk.classifiers.enas_job import ENASJob

    rltk.runs.run_job("enas", lambda: ENASJob(data, settings, run.seed), run, [settings])


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=1_500, log_every=50, checkpoint_every=500)
    return run_command(_run, [run, ENASSettings], argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
