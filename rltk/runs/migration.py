"""Reading a checkpoint of an older format as one of the current format.

A migration edits the manifest and a dictionary of `StoredArray`s in place, for example:

    arrays["online/kernel"] = arrays.pop("online/w").reshape(4, 2)

No values are read until the arrays are loaded, and the file is never changed.
"""

import dataclasses
import functools
import math
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import numpy.typing as npt
import tensorflow.compat.v1 as tf


@dataclasses.dataclass(frozen=True)
class StoredArray:
    """An array that is read in pieces, so that memory never has to hold all of a large one.

    Attributes:
        dtype: Of its elements.
        shape: Of the whole.
        pieces: Given sizes that add up to the whole, yields that many elements in turn, flat.
    """

    dtype: np.dtype
    shape: tuple[int, ...]
    pieces: Callable[[Sequence[int]], Iterator[np.ndarray]]

    @classmethod
    def of(cls, values: np.ndarray) -> "StoredArray":
        """Wraps `values`. For a large new variable, pass the result of `np.broadcast_to`."""

        def pieces(sizes: Sequence[int]) -> Iterator[np.ndarray]:
            for end, size in zip(np.cumsum(sizes), sizes, strict=True):
                yield values.flat[end - size : end]

        return cls(values.dtype, values.shape, pieces)

    def reshape(self, *shape: int) -> "StoredArray":
        """The same elements in the same order, with another shape."""
        if math.prod(shape) != math.prod(self.shape):
            raise ValueError(f"cannot reshape {list(self.shape)} to {list(shape)}")
        return dataclasses.replace(self, shape=shape)

    def map(
        self, function: Callable[[np.ndarray], np.ndarray], dtype: npt.DTypeLike
    ) -> "StoredArray":
        """An elementwise `function` of this array, cast to `dtype`."""

        def pieces(sizes: Sequence[int]) -> Iterator[np.ndarray]:
            return (function(piece).astype(dtype) for piece in self.pieces(sizes))

        return StoredArray(np.dtype(dtype), self.shape, pieces)

    def read(self) -> np.ndarray:
        """All of it at once."""
        [values] = self.pieces([math.prod(self.shape)])
        return values.reshape(self.shape)

    def describe(self) -> str:
        """Its dtype and shape, as a manifest gives them."""
        return f"{self.dtype.name}{list(self.shape)}"


Migration = Callable[[dict[str, Any], dict[str, StoredArray]], None]
MIGRATIONS: dict[int, Migration] = {}
"""For each format but the newest, what turns it into the next."""


def read_arrays(
    archive: zipfile.ZipFile, manifest: dict[str, Any], wanted_format: int
) -> dict[str, StoredArray]:
    """A checkpoint's arrays by name, in `wanted_format`, to which `manifest` is brought too."""
    arrays = {}
    for name, description in manifest["variables"].items():
        # NumPy stores a dtype that it does not know, such as bfloat16, as raw bytes.
        dtype = np.dtype(tf.as_dtype(description.partition("[")[0]).as_numpy_dtype)
        with archive.open(f"{name}.npy") as entry:
            shape = _read_header(entry, dtype)
        # A flipped bit in the header must count as damage, not as another network.
        if not fits(f"{dtype.name}{list(shape)}", description):
            raise ValueError(f"{name} does not match the manifest")
        pieces = functools.partial(_pieces, archive, name, dtype)
        arrays[name] = StoredArray(dtype, shape, pieces)
    for older in range(manifest["format"], wanted_format):
        MIGRATIONS[older](manifest, arrays)
    manifest["format"] = wanted_format
    manifest["variables"] = {name: array.describe() for name, array in arrays.items()}
    return arrays


def fits(array: str, variable: str) -> bool:
    """Whether one dtype and shape, as text, suits another, in which a size may be `None`."""
    return bool(re.fullmatch(re.escape(variable).replace("None", r"\d+"), array))


def _read_header(entry: IO[bytes], dtype: np.dtype) -> tuple[int, ...]:
    """Moves past the header of a `.npy` file of `dtype`, and returns its shape."""
    np.lib.format.read_magic(entry)
    shape, is_transposed, found = np.lib.format.read_array_header_1_0(entry)
    if is_transposed or (found != dtype and found.kind != "V"):
        raise ValueError("an array does not match the manifest")
    return shape


def _pieces(
    archive: zipfile.ZipFile, name: str, dtype: np.dtype, sizes: Sequence[int]
) -> Iterator[np.ndarray]:
    with archive.open(f"{name}.npy") as entry:
        _read_header(entry, dtype)
        for size in sizes:
            yield np.frombuffer(entry.read(size * dtype.itemsize), dtype, size)
        # Reading to the end is what checks the CRC.
        entry.read()
