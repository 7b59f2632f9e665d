"""Train MAML to learn new classes from a few images of each.

Example: python -m experiments.few_shot --data=omniglot/ --invert --logdir=runs/maml
"""

import sys

from rltk import classifiers
from rltk.settings import Command, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: classifiers.train_few_shot(*settings),
    [
        RunSettings.with_defaults(steps=1_500, log_every=50, checkpoint_every=500),
        classifiers.FewShotSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
