"""Learn to write from text files, one character at a time, and continue a prompt.

Example: python -m experiments.char_rnn --data=book.txt --prompt="It was" --logdir=runs/book
"""

import sys

from rltk import sequences
from rltk.settings import Command, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: sequences.train_char_rnn(*settings),
    [
        RunSettings.with_defaults(steps=2_000, log_every=50, checkpoint_every=500),
        sequences.CharRNNSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
