"""Train SeqGAN on the oracle task, or on a file of token sequences.

Example: python -m experiments.seqgan --flagfile=seqgan_oracle.cfg --logdir=runs/seqgan
"""

import sys
from collections.abc import Sequence

import rltk
from rltk.data import read_corpus
from rltk.files import user_paths
from rltk.sequences import SeqGANSettings
from rltk.settings import RunSettings, run_command

from . import RECIPES


def _run(run: RunSettings, settings: SeqGANSettings) -> None:
    lines = None
    if paths := user_paths(settings.data):
        text = read_corpus(paths, settings.encoding)
        lines = [words for line in text.split("\n") if (words := line.split())]
    from rltk.sequences.seqgan_job import SeqGANJob

    rltk.runs.run_job("seqgan", lambda: SeqGANJob(lines, settings, run.seed), run, [settings])


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=2_900, log_every=50, checkpoint_every=500)
    return run_command(_run, [run, SeqGANSettings], argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
