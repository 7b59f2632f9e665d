"""The generators in a run folder.

A job is imported only after its data are read, so that a wrong path need not wait for TensorFlow.
"""

from typing import Any

from rltk import runs
from rltk.data.text import python_manual, read_corpus
from rltk.errors import collecting_warnings
from rltk.files import user_paths
from rltk.sequences.settings import CharRNNSettings, SeqGANSettings
from rltk.settings import RunSettings
from rltk.settings.resuming import resumed


@collecting_warnings()
def train_char_rnn(run: RunSettings, settings: CharRNNSettings) -> dict[str, Any]:
    """Learns the text of `settings.data`, and continues a prompt. Returns result.json."""
    run, settings = resumed(run, settings)
    paths = user_paths(settings.data)
    text = read_corpus(paths, settings.encoding) if paths else python_manual()
    from rltk.sequences.char_rnn_job import CharRNNJob

    return runs.run_job("char_rnn", lambda: CharRNNJob(text, settings, run.seed), run, [settings])


@collecting_warnings()
def train_seqgan(run: RunSettings, settings: SeqGANSettings) -> dict[str, Any]:
    """Trains SeqGAN on the lines of `settings.data`, or else on an oracle. Returns result.json."""
    run, settings = resumed(run, settings)
    lines = None
    if paths := user_paths(settings.data):
        text = read_corpus(paths, settings.encoding)
        lines = [words for line in text.split("\n") if (words := line.split())]
    from rltk.sequences.seqgan_job import SeqGANJob

    return runs.run_job("seqgan", lambda: SeqGANJob(lines, settings, run.seed), run, [settings])
