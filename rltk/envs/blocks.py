"""Stacking the rows of single steps into a block. `rltk.envs.recording` defines both."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import Transition
from rltk.graph.nests import leaves, pack_leaves
from rltk.graph.types import Nest

PLAIN_FIELDS = ("reward", "terminated", "truncated")
"""The fields of a row that hold one `[B]` sequence, and not a list of leaves."""


class Stacker:
    """A function from rows to a block with the structure and dtypes of `specs`."""

    def __init__(self, specs: Transition) -> None:
        self._stacks = [
            functools.partial(np.array, dtype=spec.dtype.as_numpy_dtype)
            if name in PLAIN_FIELDS
            else _nest_stacker(spec)
            for name, spec in specs._asdict().items()
        ]

    def __call__(self, rows: Sequence[Transition]) -> Transition:
        fields = zip(self._stacks, zip(*rows, strict=True), strict=True)
        return Transition._make([stack(values) for stack, values in fields])


def _nest_stacker(specs: Nest) -> Callable[[Sequence[Any]], Nest]:
    pack, dtypes = _packer(specs), [spec.dtype.as_numpy_dtype for spec in leaves(specs)]
    return lambda values: pack(map(np.array, zip(*values, strict=True), dtypes))


def _packer(structure: Nest) -> Callable[[Iterator[Any]], Nest]:
    """`pack_leaves` for one `structure`. Walking it for each small block would slow training."""
    if structure is None:
        return lambda items: None
    if not tf.nest.is_nested(structure):
        return next
    if isinstance(structure, dict):
        named = [(key, _packer(structure[key])) for key in sorted(structure)]
        return lambda items: {key: pack(items) for key, pack in named}
    if isinstance(structure, tuple):
        make, packs = getattr(structure, "_make", tuple), list(map(_packer, structure))
        return lambda items: make([pack(items) for pack in packs])
    return functools.partial(pack_leaves, structure)
