"""Every public name has a docstring, for `help` and the manual's API reference."""

import inspect

import pytest

import rltk
from rltk.networks.signatures import as_written


def own_doc(cls, name):
    """Inherits from our classes alone."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("rltk.")]
    return any(as_written(vars(base)[name]).__doc__ for base in ours if name in vars(base))


def undocumented(name, item):
    if inspect.isfunction(item) and not item.__doc__:
        yield name
    if not inspect.isclass(item):
        return
    # Named tuples and dataclasses are given their signature in place of a missing docstring.
    if (vars(item).get("__doc__") or f"{name}(").startswith(f"{name}("):
        yield name
    for key, member in vars(item).items():
        member = inspect.unwrap(as_written(member))
        is_method = inspect.isfunction(member) or isinstance(member, property)
        if is_method and not key.startswith("_") and not own_doc(item, key):
            yield f"{name}.{key}"


@pytest.mark.parametrize("name", rltk.__all__)
def test_every_public_name_has_a_docstring(name):
    package = getattr(rltk, name)
    assert package.__doc__
    assert [x for key in package.__all__ for x in undocumented(key, getattr(package, key))] == []
