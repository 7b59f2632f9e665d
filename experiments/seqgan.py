"""Train SeqGAN on the oracle task, or on a file of token sequences.

Example: python -m experiments.seqgan --flagfile=seqgan_oracle.cfg --logdir=runs/seqgan
"""

import sys

from rltk import sequences
from rltk.settings import Command, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: sequences.train_seqgan(*settings),
    [
        RunSettings.with_defaults(steps=2_900, log_every=50, checkpoint_every=500),
        sequences.SeqGANSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
