"""Argument checks for builders: at build time where possible, and at run time otherwise."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.nests import map_leaves
from rltk.graph.precision import is_half, widened, working_dtype
from rltk.graph.types import Nest, TensorLike


class ArgumentChecker:
    """Converts one builder's arguments to tensors and holds them to shared sizes.

    A shape is written as words, such as `"T B A"`. A name must have the same size in every
    argument, a number is that size, `"..."` is any run of axes (the same in every argument) and
    `""` is a scalar. Always use the returned tensor: it carries the run-time checks.

    With `widen`, `floats` gives bfloat16 and float16 arguments as float32, and notes their dtype in
    `half_dtype`. The builder passes its results through `narrow`.
    """

    def __init__(self, function: str, *, widen: bool = False) -> None:
        self.function, self._widen = function, widen
        self.dtype: tf.DType | None = None
        self.half_dtype: tf.DType | None = None
        # For each name: the first tensor that had it, and the axes it stood for there.
        self._first: dict[str, tuple[tf.Tensor, slice]] = {}
        self._static: dict[str, tf.TensorShape] = {}

    def error(self, argument: str, expected: str, actual: object) -> ValueError:
        """The error for an `argument` that is not as `expected`."""
        return ValueError(f"{self.function}: `{argument}` must be {expected}, got {actual}")

    def floats(
        self,
        argument: str,
        value: TensorLike,
        shape: str,
        *,
        minimum: float | None = None,
        above: float | None = None,
        maximum: float | None = None,
        like: TensorLike = None,
    ) -> tf.Tensor:
        """A float tensor of the same dtype as the earlier ones, within the given bounds.

        Python and NumPy values take that dtype; the first of them takes the dtype of `like`.
        """
        hint = self.dtype or (like.dtype.base_dtype if like is not None else None)
        if not (hint and hint.is_floating):
            hint = None if isinstance(value, np.ndarray | np.generic) else tf.float32
        elif self._widen:
            hint = working_dtype(hint)
        tensor = self._convert(argument, value, hint)
        given = tensor.dtype.base_dtype
        if self._widen and is_half(given) and given == (self.half_dtype or given):
            self.half_dtype, tensor = given, widened(tensor)
        dtype = tensor.dtype.base_dtype
        if not dtype.is_floating or dtype != (self.dtype or dtype):
            raise self.error(argument, self.dtype.name if self.dtype else "a float", given.name)
        self.dtype = dtype
        return self._bounded(
            argument, self.tensor(argument, tensor, shape), minimum, above, maximum
        )

    def scalar_or(self, argument: str, value: TensorLike, shape: str, **bounds: float) -> tf.Tensor:
        """`floats` for an argument that may be a scalar instead of having `shape`."""
        tensor = self._convert(argument, value, self.dtype or tf.float32)
        if tensor.shape.rank is None:
            # A placeholder of unknown shape may be fed either way.
            parts = [tf.shape(self._first[word][0])[self._first[word][1]] for word in shape.split()]
            sizes = tf.concat(parts, 0)
            whole = tf.equal(tf.rank(tensor), 0) | tf.equal(tf.rank(tensor), tf.size(sizes))
            tensor = self.require(argument, tensor, whole, f"a scalar or of shape [{shape}]")
            tensor = tf.broadcast_to(tensor, sizes)
        return self.floats(argument, tensor, "" if tensor.shape.rank == 0 else shape, **bounds)

    def integers(
        self,
        argument: str,
        value: TensorLike,
        shape: str,
        *,
        minimum: int | None = None,
        maximum: int | None = None,
    ) -> tf.Tensor:
        """An integer tensor of any width, within the given bounds."""
        tensor = self._convert(argument, value)
        if not tensor.dtype.is_integer:
            raise self.error(argument, "an integer", tensor.dtype.name)
        return self._bounded(argument, self.tensor(argument, tensor, shape), minimum, None, maximum)

    def bools(self, argument: str, value: TensorLike, shape: str) -> tf.Tensor:
        """A bool tensor."""
        tensor = self._convert(argument, value)
        if not tensor.dtype.is_bool:
            raise self.error(argument, "bool", tensor.dtype.name)
        return self.tensor(argument, tensor, shape)

    def tensor(self, argument: str, value: TensorLike, shape: str) -> tf.Tensor:
        """A tensor of any dtype."""
        tensor = self._convert(argument, value)
        words = shape.split()
        expected, actual = f"of shape {self._describe(words)}", tensor.shape
        if actual.rank is None:
            tensor = self._with_rank(argument, tensor, words, expected)
        elif actual.rank != len(words) and ("..." not in words or actual.rank < len(words) - 1):
            raise self.error(argument, expected, actual.as_list())
        for word, axes in zip(words, _axes(words), strict=True):
            own = tensor.shape[axes] if tensor.shape.rank is not None else tf.TensorShape(None)
            known = tf.TensorShape([int(word)]) if word.isdigit() else self._static.get(word)
            if known is None:
                self._first[word], self._static[word] = (tensor, axes), own
                continue
            if not known.is_compatible_with(own):
                raise self.error(argument, expected, actual.as_list())
            if not (known.is_fully_defined() and own.is_fully_defined()):
                tensor = self._with_sizes(argument, tensor, word, axes, expected)
            self._static[word] = known.merge_with(own)
        return tensor

    def require(self, argument: str, tensor: tf.Tensor, holds: tf.Tensor, expected: str) -> Any:
        """`tensor`, which fails at run time unless all of `holds` is true. XLA drops this check."""
        message = f"{self.function}: `{argument}` must be {expected}"
        holds = holds if tf.convert_to_tensor(holds).shape.rank == 0 else tf.reduce_all(holds)
        with tf.control_dependencies([tf.Assert(holds, [message])]):
            return tf.identity(tensor)

    def narrow(self, results: Nest) -> Nest:
        """`results`, with their floats rounded to the dtype of any argument that was widened."""
        if self.half_dtype is None:
            return results
        return map_leaves(
            lambda x: tf.cast(x, self.half_dtype) if x.dtype.is_floating else x, results
        )

    def _convert(self, argument: str, value: TensorLike, hint: tf.DType = None) -> tf.Tensor:
        try:
            return tf.convert_to_tensor(value, dtype_hint=hint)
        except (TypeError, ValueError) as error:
            raise self.error(argument, "a tensor", repr(value)[:80]) from error

    def _describe(self, words: list[str]) -> str:
        parts = []
        for word in words:
            known = self._static.get(word)
            sizes = known.as_list() if known is not None and known.rank is not None else [None]
            parts.append(
                word if sizes == [None] else f"{word}={sizes if word == '...' else sizes[0]}"
            )
        return f"[{', '.join(parts)}]"

    def _with_rank(self, argument: str, tensor: tf.Tensor, words: list[str], expected: str) -> Any:
        if "..." in words:
            return self.require(argument, tensor, tf.rank(tensor) >= len(words) - 1, expected)
        tensor = self.require(argument, tensor, tf.equal(tf.rank(tensor), len(words)), expected)
        tensor.set_shape([None] * len(words))
        return tensor

    def _with_sizes(
        self, argument: str, tensor: tf.Tensor, word: str, axes: slice, expected: str
    ) -> tf.Tensor:
        if word.isdigit():
            sizes = tf.constant([int(word)])
        else:
            first, first_axes = self._first[word]
            sizes = tf.shape(first)[first_axes]
        shape = tf.shape(tensor)
        # Padding to a common length compares runs of axes whose ranks differ.
        own = shape[axes]
        same = tf.equal(
            tf.concat([own, -tf.ones_like(sizes)], 0), tf.concat([sizes, -tf.ones_like(own)], 0)
        )
        checked = self.require(argument, tensor, same, expected)
        # XLA drops the assertion, but refuses to compile a reshape to another size.
        after = shape[axes.stop :] if axes.stop is not None else shape[:0]
        reshaped = tf.reshape(checked, tf.concat([shape[: axes.start], sizes, after], 0))
        reshaped.set_shape(tensor.shape)
        return reshaped

    def _bounded(
        self,
        argument: str,
        tensor: tf.Tensor,
        minimum: float | None,
        above: float | None,
        maximum: float | None,
    ) -> tf.Tensor:
        if minimum is None and above is None and maximum is None:
            return tensor
        constant = tf.get_static_value(tensor)
        value = tensor if constant is None else constant
        tests = [
            (f"at least {minimum}", None if minimum is None else value >= minimum),
            (f"above {above}", None if above is None else value > above),
            (f"at most {maximum}", None if maximum is None else value <= maximum),
        ]
        tests = [test for test in tests if test[1] is not None]
        expected = " and ".join(words for words, _ in tests)
        holds: list[Any] = [result for _, result in tests]
        if constant is None:
            return self.require(argument, tensor, functools.reduce(tf.logical_and, holds), expected)
        if not np.all(holds):
            raise self.error(argument, expected, constant)
        return tensor


def _axes(words: list[str]) -> list[slice]:
    """The axes that each word stands for; those after "..." count from the end."""
    split = words.index("...") if "..." in words else len(words)
    ends = [index + 1 if index < split else index + 1 - len(words) for index in range(len(words))]
    return [slice(start, end or None) for start, end in zip([0, *ends], ends, strict=False)]


@contextlib.contextmanager
def checked_arguments(
    function: str, name: str | None = None, *, widen: bool = False
) -> Iterator[ArgumentChecker]:
    """Opens a builder's name scope, and gives the `ArgumentChecker` for its arguments."""
    with tf.name_scope(name or function):
        yield ArgumentChecker(function, widen=widen)
