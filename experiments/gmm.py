"""Fit a mixture of diagonal Gaussians to a .csv, .npy or .npz file, by EM.

Example: python -m experiments.gmm --data=points.csv --components=4 --logdir=runs/gmm
"""

import sys

from rltk import clustering
from rltk.settings import Command, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: clustering.train_gmm(*settings),
    [
        RunSettings.with_defaults(steps=1_000, log_every=1, checkpoint_every=100),
        clustering.GMMSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
