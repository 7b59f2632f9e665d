"""Stacking the rows of single steps into a block. `rltk.envs.recording` defines both."""

from collections.abc import Sequence

import numpy as np

from rltk.envs.reading import Arrays
from rltk.graph import Transition
from rltk.graph.nests import leaves, pack_leaves

PLAIN_FIELDS = ("reward", "terminated", "truncated")
"""The fields of a row that hold one `[B]` sequence, and not a list of leaves."""


class Stacker:
    """A function from rows to a block with the structure and dtypes of `specs`."""

    def __init__(self, specs: Transition) -> None:
        self.specs = specs
        self._fields = [
            (name in PLAIN_FIELDS, [spec.dtype.as_numpy_dtype for spec in leaves(field)])
            for name, field in specs._asdict().items()
        ]

    def __call__(self, rows: Sequence[Transition]) -> Transition:
        return pack_leaves(self.specs, self.leaves(rows))

    def leaves(self, rows: Sequence[Transition]) -> Arrays:
        """The block's leaves. Walking a nest for each small block would slow training."""
        block: Arrays = []
        for (is_plain, dtypes), values in zip(self._fields, zip(*rows, strict=True), strict=True):
            if dtypes:
                block += map(np.array, [values] if is_plain else zip(*values, strict=True), dtypes)
        return block
