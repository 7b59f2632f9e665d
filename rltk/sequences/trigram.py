"""The baseline that a character model must beat."""

import numpy as np


def trigram_bits(
    train: np.ndarray, held_out: np.ndarray, vocabulary: int, discount: float
) -> float:
    """Bits a token of `held_out` after its first, with interpolated Kneser-Ney smoothing."""
    grams, counts = np.unique(_codes(train, vocabulary)[2:], return_counts=True)
    tables = [(grams, counts)]
    for order in (2, 1):
        # A lower order counts the different contexts that an n-gram follows.
        tables.append(np.unique(tables[-1][0] % vocabulary**order, return_counts=True))
    asked = _codes(held_out, vocabulary)[1:]
    prob = np.full(len(asked), 1 / vocabulary)
    for order, (grams, counts) in enumerate(reversed(tables), 1):
        wanted, contexts = asked % vocabulary**order, grams // vocabulary
        total = _sums(contexts, counts, wanted // vocabulary)
        kinds = _sums(contexts, np.ones_like(counts), wanted // vocabulary)
        mass = np.maximum(_sums(grams, counts, wanted) - discount, 0) + discount * kinds * prob
        prob = np.where(total > 0, mass / np.maximum(total, 1), prob)
    return float(-np.log2(prob).mean())


def _codes(tokens: np.ndarray, vocabulary: int) -> np.ndarray:
    padded = np.concatenate([[0, 0], tokens]).astype(np.int64)
    return (padded[:-2] * vocabulary + padded[1:-1]) * vocabulary + padded[2:]


def _sums(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each of `wanted`, the sum of the `values` of the sorted `keys` that equal it."""
    running = np.concatenate([[0], np.cumsum(values)])
    return running[np.searchsorted(keys, wanted, "right")] - running[np.searchsorted(keys, wanted)]
