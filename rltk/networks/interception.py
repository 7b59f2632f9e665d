"""Standing between a network and its variables, for the length of one call."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v2 as tf

_WRITERS = ("assign", "assign_add", "assign_sub", "scatter_add", "scatter_sub", "scatter_update")


@contextlib.contextmanager
def intercept_module_variables(swap: Callable[[tf.Variable], tf.Variable]) -> Iterator[None]:
    """Passes every variable that a module reads from its attributes through `swap`.

    Sonnet's own `custom_variable_getter` always copies lists, which loses later appends to them.
    """
    previous = tf.Module.__dict__.get("__getattribute__")
    read = tf.Module.__getattribute__

    def get_attribute(module: tf.Module, name: str) -> Any:
        value = read(module, name)
        if isinstance(value, tf.Variable):
            return swap(value)
        if name.startswith(("__", "_self_")) or not isinstance(value, list | tuple | dict):
            return value
        items = tf.nest.flatten(value)
        swapped = [swap(item) if isinstance(item, tf.Variable) else item for item in items]
        same = all(old is new for old, new in zip(items, swapped, strict=True))
        return value if same else tf.nest.pack_sequence_as(value, swapped)

    tf.Module.__getattribute__ = get_attribute
    try:
        yield
    finally:
        if previous:
            tf.Module.__getattribute__ = previous
        else:
            del tf.Module.__getattribute__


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
