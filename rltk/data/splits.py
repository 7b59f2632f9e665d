"""Which rows are held out, and which make up each batch."""

import functools
from typing import NamedTuple

import numpy as np

from rltk.errors import UserError


class Splits(NamedTuple):
    """Rows to learn from, rows to tune on, and held-out rows for the final score."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_rows(rows: np.ndarray) -> Splits:
    """Shuffles `rows` into 70%, 10% and 20%. The order depends on their number alone."""
    if len(rows) < 3:
        raise UserError(
            f"training, validation and testing need at least 3 examples, but found {len(rows)}"
        )
    test, validation = max(len(rows) // 5, 1), max(len(rows) // 10, 1)
    # Unlike NumPy's newer generators, this one keeps its stream in every version.
    order = np.random.RandomState(0).permutation(len(rows))
    parts = np.split(order, [test, test + validation])
    return Splits(*(rows[part] for part in reversed(parts)))


def batch_rows(count: int, batch_size: int, seed: int, step: int) -> np.ndarray:
    """The indices, below `count`, of the batch for `step`, counted from 0.

    Batches run through one shuffled epoch after another, so every row is used equally often.
    """
    epoch, start = divmod(step * batch_size, count)
    parts, missing = [], batch_size
    while missing:
        parts.append(_order(count, seed, epoch)[start : start + missing])
        epoch, start, missing = epoch + 1, 0, missing - len(parts[-1])
    return np.concatenate(parts)


@functools.lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.RandomState([seed, epoch]).permutation(count)
