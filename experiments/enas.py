"""Search for an image classifier among architectures that share their weights.

Example: python -m experiments.enas --flagfile=enas_mnist.cfg --logdir=runs/enas
"""

import sys

from rltk import classifiers
from rltk.processor import suits_onednn
from rltk.settings import Command, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: classifiers.train_enas(*settings),
    [
        RunSettings.with_defaults(
            steps=1_500, log_every=50, checkpoint_every=500, onednn=suits_onednn()
        ),
        classifiers.ENASSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
