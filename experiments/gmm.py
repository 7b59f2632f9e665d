"""Fit a mixture of diagonal Gaussians to a .csv, .npy or .npz file, by EM.

Example: python -m experiments.gmm --data=points.csv --components=4 --logdir=runs/gmm
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import rltk
from rltk import data
from rltk.errors import UserError
from rltk.settings import GMMSettings, RunSettings, run_command

from . import RECIPES


def _load(settings: GMMSettings) -> data.Points:
    columns = [name.strip() for name in settings.columns.split(",") if name.strip()]
    if settings.data:
        return data.read_points(Path(settings.data).expanduser(), columns, settings.array)
    if columns or settings.array:
        raise UserError("--columns and --array need a --data file")
    return data.make_clusters()


def _run(run: RunSettings, settings: GMMSettings) -> None:
    points = _load(settings)
    training = rltk.training
    training.run_job("gmm", lambda: training.GMMJob(points, settings, run.seed), run, [settings])


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=1_000, log_every=1, checkpoint_every=100)
    return run_command(_run, [run, GMMSettings], argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
