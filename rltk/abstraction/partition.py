"""Approximate bisimulation by splitting blocks (Dean, Givan and Leach, 1997)."""

import numpy as np

from rltk.abstraction.mdp import TabularMDP

# Sums of the same probabilities in another order must not split a block.
_ROUNDING = 1e-9


def refine_partition(mdp: TabularMDP, epsilon: float = 0.5) -> np.ndarray:
    """Each state's block, `[K]`, numbered from 0.

    For every action, a block's states differ by at most `epsilon` in reward, and in the
    probabilities of ending and of entering each block. With 0 that is the coarsest bisimulation.
    """
    blocks = np.zeros(len(mdp.rewards), int)
    while True:
        count = blocks.max() + 1
        entering = mdp.expected(np.eye(count)[blocks]).reshape(len(blocks), -1)
        features, refined = np.hstack([mdp.rewards, mdp.endings, entering]), blocks.copy()
        for block in range(count):
            members = blocks == block
            parts = _split(features[members], epsilon + _ROUNDING)
            refined[members] = np.where(parts, parts + refined.max(), block)
        if refined.max() < count:
            return blocks
        blocks = refined


def _split(features: np.ndarray, epsilon: float) -> np.ndarray:
    """Puts each row in the first group that then still spans at most `epsilon` in every column."""
    features = features[:, np.ptp(features, axis=0) > epsilon]
    lows, highs = features.copy(), features.copy()
    groups, count = np.zeros(len(features), int), 0
    for index, row in enumerate(features):
        low, high = np.minimum(lows[:count], row), np.maximum(highs[:count], row)
        fitting = np.flatnonzero((high - low <= epsilon).all(1))
        if len(fitting):
            groups[index] = group = fitting[0]
            lows[group], highs[group] = low[group], high[group]
        else:
            groups[index], lows[count], highs[count] = count, row, row
            count += 1
    return groups
