"""Fit a mixture of diagonal Gaussians to a .csv, .npy or .npz file, by EM.

Example: python -m experiments.gmm --data=points.csv --components=4 --logdir=runs/gmm
"""

import sys
from collections.abc import Sequence

import rltk
from rltk import data
from rltk.clustering import GMMSettings
from rltk.data.builtin import make_clusters
from rltk.errors import UserError
from rltk.files import user_path
from rltk.settings import RunSettings, run_command
from rltk.settings.values import names_in

from . import RECIPES


def _load(settings: GMMSettings) -> data.Points:
    columns = names_in(settings.columns)
    if settings.data:
        return data.read_points(user_path(settings.data), columns, settings.array)
    if columns or settings.array:
        raise UserError("--columns and --array need a --data file")
    return make_clusters()


def _run(run: RunSettings, settings: GMMSettings) -> None:
    points = _load(settings)
    from rltk.clustering.gmm_job import GMMJob

    rltk.runs.run_job("gmm", lambda: GMMJob(points, settings, run.seed), run, [settings])


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=1_000, log_every=1, checkpoint_every=100)
    return run_command(_run, [run, GMMSettings], argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
