"""Freezing and reading graph collections."""

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager

import tensorflow.compat.v1 as tf


@contextlib.contextmanager
def freeze_collection(*keys: str) -> Iterator[None]:
    """Undoes whatever the body does to the collections named by `keys`, even if it raises."""
    graph = tf.get_default_graph()
    saved = {key: list(graph.get_collection_ref(key)) for key in keys}
    try:
        yield
    finally:
        for key, items in saved.items():
            graph.get_collection_ref(key)[:] = items


def maybe_freeze_updates(enabled: bool) -> AbstractContextManager[None]:
    """Freezes `UPDATE_OPS` if `enabled`, so that only one replica updates its statistics."""
    return freeze_collection(tf.GraphKeys.UPDATE_OPS) if enabled else contextlib.nullcontext()


def scope_variables(
    scope: str | tf.VariableScope, *, collection: str = tf.GraphKeys.GLOBAL_VARIABLES
) -> list[tf.Variable]:
    """The variables under `scope`, sorted by name, so that twin scopes line up.

    The scope "target" does not match "target_2". Raises `ValueError` if it has no variables.
    """
    name = (scope if isinstance(scope, str) else scope.name).rstrip("/")
    prefix = f"{name}/" if name else ""
    found = [item for item in tf.get_collection(collection) if item.name.startswith(prefix)]
    if not found:
        raise ValueError(f"scope_variables: scope {name!r} has no variables in {collection!r}")
    return sorted(found, key=lambda variable: variable.name)
