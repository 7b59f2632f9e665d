"""Standing between a network and its variables, for the length of one call."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v2 as tf

_WRITERS = ("assign", "assign_add", "assign_sub", "scatter_add", "scatter_sub", "scatter_update")

Reader = Callable[[tf.Module, str, Any], Any]
"""Gives what a module sees in place of the value of its attribute of that name."""


class _Readers(threading.local):
    def __init__(self) -> None:
        self.stack: list[Reader] = []


class _AttributePatch:
    """Replaces `tf.Module.__getattribute__` for as long as any thread has a reader."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._readers = _Readers()
        self._previous: Any = None

    @contextlib.contextmanager
    def reading_through(self, reader: Reader) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._install()
            self._users += 1
        self._readers.stack.append(reader)
        try:
            yield
        finally:
            self._readers.stack.pop()
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._remove()

    def _install(self) -> None:
        self._previous = vars(tf.Module).get("__getattribute__")
        read, readers = tf.Module.__getattribute__, self._readers

        def get_attribute(module: tf.Module, name: str) -> Any:
            value = read(module, name)
            if not name.startswith(("__", "_self_")):
                for reader in readers.stack:
                    value = reader(module, name, value)
            return value

        tf.Module.__getattribute__ = get_attribute

    def _remove(self) -> None:
        if self._previous:
            tf.Module.__getattribute__ = self._previous
        else:
            del tf.Module.__getattribute__


# Sonnet's own `custom_variable_getter` always copies lists, which loses later appends to them.
intercept_module_attributes = _AttributePatch().reading_through


def swap_variables(swap: Callable[[tf.Variable], tf.Variable], value: Any) -> Any:
    """`value` with each variable in it passed through `swap`; the same object if none changes."""
    if isinstance(value, tf.Variable):
        return swap(value)
    # Keras keeps dicts whose keys `tf.nest` cannot sort.
    if not _holds_variable(value):
        return value
    items = tf.nest.flatten(value)
    swapped = [swap(item) if isinstance(item, tf.Variable) else item for item in items]
    same = all(old is new for old, new in zip(items, swapped, strict=True))
    return value if same else tf.nest.pack_sequence_as(value, swapped)


def _holds_variable(value: Any) -> bool:
    if not isinstance(value, list | tuple | dict):
        return isinstance(value, tf.Variable)
    return any(map(_holds_variable, value.values() if isinstance(value, dict) else value))


@contextlib.contextmanager
def ignore_writes(variable: tf.Variable) -> Iterator[None]:
    """Turns assignments to `variable` into reads.

    Dropping an update from `UPDATE_OPS` is not enough: a compiled function runs every assignment.
    """
    patched = [name for name in _WRITERS if name not in vars(variable)]
    for name in patched:
        setattr(variable, name, lambda *_, **__: variable.read_value())
    try:
        yield
    finally:
        for name in patched:
            delattr(variable, name)
