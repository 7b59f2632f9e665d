"""Learn to write from text files, one character at a time, and continue a prompt.

Example: python -m experiments.char_rnn --data=book.txt --prompt="It was" --logdir=runs/book
"""

import sys
from collections.abc import Sequence

import rltk
from rltk.data.text import python_manual, read_corpus
from rltk.files import user_paths
from rltk.sequences import CharRNNSettings
from rltk.settings import RunSettings, run_command

from . import RECIPES


def _run(run: RunSettings, settings: CharRNNSettings) -> None:
    paths = user_paths(settings.data)
    text = read_corpus(paths, settings.encoding) if paths else python_manual()
    from rltk.sequences.char_rnn_job import CharRNNJob

    rltk.runs.run_job("char_rnn", lambda: CharRNNJob(text, settings, run.seed), run, [settings])


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=2_000, log_every=50, checkpoint_every=500)
    return run_command(_run, [run, CharRNNSettings], argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
