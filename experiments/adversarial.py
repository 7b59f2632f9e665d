"""Train an image classifier that withstands PGD, and attack it.

Example: python -m experiments.adversarial --flagfile=adversarial_mnist.cfg --logdir=runs/robust
"""

import sys

from rltk import classifiers
from rltk.processor import suits_onednn
from rltk.settings import Command, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: classifiers.train_adversarial(*settings),
    [
        RunSettings.with_defaults(
            steps=1_500, log_every=50, checkpoint_every=500, onednn=suits_onednn()
        ),
        classifiers.AdversarialSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
