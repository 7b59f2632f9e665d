"""Finding the Python objects that `module:name` flags point to."""

import importlib
from types import ModuleType
from typing import Any

from rltk.errors import UserError


def load_module(flag: str, reference: str) -> ModuleType:
    """Imports the module of a `module:name` reference that was given as `--flag`."""
    module, _, name = reference.partition(":")
    if not (module and name):
        raise UserError(f"--{flag}={reference}: expected module:name")
    try:
        return importlib.import_module(module.removesuffix(".py").replace("/", "."))
    except Exception as error:
        raise UserError(
            f"--{flag}={reference}: cannot import {module}: {type(error).__name__}: {error}"
        ) from error


def load_callable(flag: str, reference: str) -> Any:
    """The function or class that a `module:name` reference, given as `--flag`, points to."""
    module, name = load_module(flag, reference), reference.partition(":")[2]
    found = getattr(module, name, None)
    if not callable(found):
        raise UserError(f"--{flag}={reference}: {module.__name__} has no function or class {name}")
    return found
