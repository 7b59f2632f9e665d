"""Moving the values of variables out of and into a session."""

import math
from typing import IO

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.runs.migration import StoredArray

_SLICE_BYTES = 2**24


def describe_variables(variables: list[tf.Variable]) -> dict[str, str]:
    """Each variable's dtype and shape, by name."""
    return {v.op.name: f"{v.dtype.base_dtype.name}{v.shape.as_list()}" for v in variables}


class VariableStore:
    """Reads and writes `variables` whole, by name."""

    def __init__(self, variables: list[tf.Variable]) -> None:
        named = {variable.op.name: variable for variable in variables}
        self.names = list(named)
        self._reads = {name: v.read_value() for name, v in named.items()}
        self._feeds = {
            name: tf.placeholder(v.dtype.base_dtype, v.shape) for name, v in named.items()
        }
        self._assign = tf.group([v.assign(self._feeds[name]).op for name, v in named.items()])

    def read(self, session: tf.Session) -> dict[str, np.ndarray]:
        return session.run(self._reads)

    def write(self, session: tf.Session, values: dict[str, np.ndarray]) -> None:
        session.run(self._assign, {feed: values[name] for name, feed in self._feeds.items()})


class SlicedVariable:
    """Streams a large variable to and from a `.npy` file, so that memory never holds it twice."""

    def __init__(self, variable: tf.Variable) -> None:
        self._shape = tuple(variable.shape.as_list())
        self._dtype = np.dtype(variable.dtype.base_dtype.as_numpy_dtype)
        self._row_bytes = math.prod(self._shape[1:]) * self._dtype.itemsize
        self._rows = tf.placeholder(tf.int64, [None])
        self._values = tf.placeholder(variable.dtype.base_dtype, [None, *self._shape[1:]])
        self._read = tf.gather(variable, self._rows)
        self._write = tf.scatter_update(variable, self._rows, self._values).op
        self._allocate, self._is_allocated = variable.initializer, False

    @staticmethod
    def suits(variable: tf.Variable) -> bool:
        return variable.shape.num_elements() * variable.dtype.size > _SLICE_BYTES

    def save(self, session: tf.Session, file: IO[bytes]) -> None:
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": self._shape}
        np.lib.format.write_array_header_1_0(file, header)
        for rows in self._slices():
            file.write(session.run(self._read, {self._rows: rows}).data)

    def load(self, session: tf.Session, array: StoredArray) -> None:
        # After a damaged file, a second allocation would briefly sit beside the first.
        if not self._is_allocated:
            session.run(self._allocate)
            self._is_allocated = True
        slices, row_shape = self._slices(), self._shape[1:]
        pieces = array.pieces([len(rows) * math.prod(row_shape) for rows in slices])
        for rows, values in zip(slices, pieces, strict=True):
            feeds = {self._rows: rows, self._values: values.reshape(len(rows), *row_shape)}
            session.run(self._write, feeds)

    def _slices(self) -> list[np.ndarray]:
        count = min(self._shape[0], -(-self._shape[0] * self._row_bytes // _SLICE_BYTES))
        return np.array_split(np.arange(self._shape[0]), count)
