"""Train a vector-quantised autoencoder on MNIST or on a folder of images.

Example: python -m experiments.vq --flagfile=vq_mnist.cfg --logdir=runs/vq
"""

import sys

from rltk import clustering
from rltk.settings import Command, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: clustering.train_vq(*settings),
    [
        RunSettings.with_defaults(steps=2_000, log_every=100, checkpoint_every=1_000),
        clustering.VQSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
