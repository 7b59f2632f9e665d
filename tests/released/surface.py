"""Describes the public surface: names, signatures, members, flags and recipes.

Each `surface-VERSION.json` beside this file is that description of a release, and is never
rewritten. `python -m tests.released.surface` writes the one for a new version.
"""

import ast
import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import textwrap
from pathlib import Path

import rltk
from experiments import RECIPES
from rltk.__main__ import COMMANDS
from rltk.networks.signatures import as_written

FOLDER = Path(__file__).parent
_LIMITS = ("minimum", "above", "maximum", "choices", "may_change")


def public_modules():
    """The modules that have an `__all__`, or a stub in its place."""
    root = Path(rltk.__file__).parent
    for path in sorted(root.rglob("*.py")):
        if "__all__" in path.read_text("utf-8"):
            parts = path.relative_to(root.parent).with_suffix("").parts
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
            if hasattr(module, "__all__"):
                yield module


def describe(item):
    if inspect.ismodule(item):
        return {"kind": "module"}
    if inspect.isclass(item):
        return _describe_class(item)
    if inspect.isfunction(item):
        return {"kind": "function", "parameters": _parameters(item)}
    return {"kind": "constant"}


def dry_run(command, words=()):
    """The flagfile lines that a command prints for `words`, which it must accept."""
    main = importlib.import_module(f"experiments.{command}").main
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main([*words, "--dry_run"]) == 0, words
    return printed.getvalue().splitlines()


def _parameters(function):
    """One `name kind` for each parameter, with ` optional` if it has a default."""
    return [
        f"{p.name} {p.kind.name.lower()}{'' if p.default is p.empty else ' optional'}"
        for p in inspect.signature(function).parameters.values()
    ]


def _describe_class(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("rltk.")]
    constructor = as_written(cls.__new__ if issubclass(cls, tuple) else cls.__init__)
    members = {name: None for base in ours for name in _attributes(base)}
    for base in reversed(ours):
        for name, member in vars(base).items():
            member = inspect.unwrap(as_written(member))
            members[name] = _parameters(member)[1:] if inspect.isfunction(member) else None
    description = {
        "kind": "class",
        "parameters": _parameters(constructor)[1:] if inspect.isfunction(constructor) else None,
        "bases": sorted(base.__name__ for base in cls.__mro__[1:] if _is_public(base)),
        "abstract": sorted(getattr(cls, "__abstractmethods__", ())),
        "members": {k: v for k, v in members.items() if k[0] != "_" or k == "__call__"},
    }
    if issubclass(cls, tuple):
        description["tuple_fields"] = list(cls._fields)
    if issubclass(cls, rltk.settings.Settings):
        description["settings"] = {
            field.name: {name: field.metadata[name] for name in _LIMITS}
            for field in dataclasses.fields(cls)
        }
    return description


def _is_public(base):
    package = ".".join(base.__module__.split(".")[:2])
    if not package.startswith("rltk."):
        return package == "builtins" or base.__name__ in ("Env", "Module", "RNNCore")
    return base.__name__ in getattr(importlib.import_module(package), "__all__", ())


def _attributes(cls):
    """The names that `cls` annotates, or assigns to `self`."""
    yield from vars(cls).get("__annotations__", ())
    for member in vars(cls).values():
        member = inspect.unwrap(as_written(member))
        if inspect.isfunction(member) and Path(member.__code__.co_filename).exists():
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(member)))):
                match node:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()):
                        yield name


def _record():
    names = {
        f"{module.__name__}.{name}": describe(getattr(module, name))
        for module in public_modules()
        for name in sorted(module.__all__)
    }
    flags = {command: dry_run(command) for command in COMMANDS}
    recipes = {
        path.name: max((name for name in COMMANDS if path.name.startswith(f"{name}_")), key=len)
        for path in sorted(RECIPES.glob("*.cfg"))
    }
    # One entry a line keeps the file easy to search.
    parts = [
        f'"{title}": {{\n'
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in part.items())
        + "\n}"
        for title, part in (("names", names), ("flags", flags), ("recipes", recipes))
    ]
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    text = _record()
    with (FOLDER / f"surface-{rltk.__version__}.json").open("x", encoding="utf-8") as file:
        file.write(text)
