"""Text files, as characters or as lines of tokens."""

import collections
import importlib
import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rltk.data.finding import find_files
from rltk.errors import UserError
from rltk.files import PathLike
from rltk.text import read_text

MAX_BYTES = 2**28
_SUFFIXES = (".txt", ".md", ".rst", ".text")


class Vocabulary:
    """The commonest `symbols`, numbered from 1. Token 0 stands for any other."""

    def __init__(self, symbols: Iterable[str], limit: int) -> None:
        common = collections.Counter(symbols).most_common(limit - 1)
        self.symbols = ["\N{REPLACEMENT CHARACTER}", *sorted(symbol for symbol, _ in common)]
        self._tokens = {symbol: token for token, symbol in enumerate(self.symbols) if token}

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, symbols: Sequence[str]) -> np.ndarray:
        """Int32 `[len(symbols)]`."""
        return np.fromiter((self._tokens.get(x, 0) for x in symbols), np.int32, len(symbols))

    def decode(self, tokens: Iterable[int]) -> list[str]:
        """The symbol of each token."""
        return [self.symbols[token] for token in tokens]


def read_corpus(paths: PathLike | Sequence[PathLike], encoding: str = "") -> str:
    """The text of files, and of the .txt, .md and .rst files under folders, one after another.

    Without an `encoding`, that of each file is detected. Accents are composed.
    """
    named = map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths)
    files = [file for path in named for file in (_find_texts(path) if path.is_dir() else [path])]
    if sum(file.stat().st_size for file in files if file.exists()) > MAX_BYTES:
        raise UserError(f"the text is larger than the limit of {MAX_BYTES:,} bytes")
    texts = [read_text(file, MAX_BYTES, encoding, prose=True).strip("\n") for file in files]
    return unicodedata.normalize("NFC", "".join(f"{text}\n" for text in texts))


def python_manual() -> str:
    """The parts of the Python Language Reference that Python's `help` shows, without repeats."""
    topics = importlib.import_module("pydoc_data.topics").topics
    paragraphs = (
        part.strip("\n") for name in sorted(topics) for part in topics[name].split("\n\n")
    )
    return "\n\n".join(dict.fromkeys(paragraphs))


def _find_texts(folder: Path) -> list[Path]:
    if not (texts := find_files(folder, _SUFFIXES)):
        raise UserError(f"{folder} holds no text file ({', '.join(_SUFFIXES)})")
    return texts
