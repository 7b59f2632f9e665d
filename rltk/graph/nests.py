"""Nests in which some entries, such as an absent action mask, are `None`."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.graph.types import Nest


def map_leaves(function: Callable[..., Any], *nests: Nest) -> Nest:
    """`tf.nest.map_structure` that leaves `None` alone."""
    return tf.nest.map_structure(
        lambda *items: None if items[0] is None else function(*items), *nests, check_types=False
    )


def leaves(nest: Nest) -> list[Any]:
    """The entries of `nest` that are not `None`, in `tf.nest` order."""
    return [item for item in tf.nest.flatten(nest) if item is not None]


def pack_leaves(structure: Nest, items: Iterable[Any]) -> Nest:
    """The inverse of `leaves`: `items` in the shape of `structure`."""
    remaining = iter(items)
    return map_leaves(lambda _: next(remaining), structure)


def name_leaves(name: str, nest: Nest) -> dict[str, Any]:
    """The `leaves` of `nest`, each under `name` followed by its path: `name_key_0`."""
    if nest is None:
        return {}
    if not tf.nest.is_nested(nest):
        return {name: nest}
    if hasattr(nest, "_fields"):
        children = list(zip(nest._fields, nest, strict=True))
    else:
        children = sorted(nest.items()) if hasattr(nest, "items") else list(enumerate(nest))
    named: dict[str, Any] = {}
    for key, child in children:
        for path, leaf in name_leaves(
            re.sub(r"\W", "_", f"{name}_{key}", flags=re.A), child
        ).items():
            while path in named:
                path += "_"
            named[path] = leaf
    return named


def as_tensors(nest: Nest) -> Nest:
    """`nest` with tensors for leaves. A list of Python or NumPy values is one tensor."""
    if isinstance(nest, list) and not any(map(tf.is_tensor, nest)):
        return tf.convert_to_tensor(nest)
    return map_leaves(tf.convert_to_tensor, nest)
