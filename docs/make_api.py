"""Writes api.md from the docstrings of the public names: `python docs/make_api.py`."""

import ast
import dataclasses
import importlib
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from absl.flags import FLAGS

import rltk
from rltk.moved import MOVED
from rltk.networks.signatures import as_written

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Made from the docstrings by `python docs/make_api.py`. [rltk in your own graph](guide.md) gives the
conventions that all builders share."""


class Entry(NamedTuple):
    """A public name, with what its section shows. `parameters` is `None` unless it is callable."""

    name: str
    parameters: list[str] | None
    doc: str
    level: int = 3


def packages() -> list[ModuleType]:
    return [importlib.import_module(f"rltk.{name}") for name in rltk.__all__]


def entries(package: ModuleType) -> Iterator[Entry]:
    """Each name in `__all__`, and after a class its public methods and properties."""
    homes, public = MOVED.get(package.__name__, {}), {item.__name__ for item in packages()}
    for name in sorted(package.__all__, key=str.lower):
        if homes.get(name) in public:
            continue
        item, title = getattr(package, name), f"{package.__name__.removeprefix('rltk.')}.{name}"
        if inspect.isclass(item):
            yield Entry(title, _constructor_parameters(item), _class_doc(item))
            yield from _members(name, item)
        elif inspect.isfunction(item):
            yield Entry(title, _parameters(item), inspect.getdoc(item) or "")
        else:
            yield Entry(title, None, _constant_doc(package, name))


def render() -> str:
    """The whole page."""
    links = [f"- [`{item.__name__}`](#{item.__name__.replace('.', '')})" for item in packages()]
    parts = [INTRODUCTION, "\n".join(links)]
    for package in packages():
        parts += [f"## `{package.__name__}`", _markdown(inspect.getdoc(package) or "")]
        parts.append(_moved_names(package))
        for entry in entries(package):
            parts += [f"{'#' * entry.level} `{entry.name}`", _call(entry), _markdown(entry.doc)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _moved_names(package: ModuleType) -> str:
    listed = {entry.name.rpartition(".")[2] for entry in entries(package)}
    moved = MOVED.get(package.__name__, {}).items()
    names = ", ".join(f"`{home}.{name}`" for name, home in moved if name not in listed)
    return names and textwrap.fill(f"These can be imported from here too: {names}.", 100)


def _members(class_name: str, cls: type) -> Iterator[Entry]:
    for name, member in vars(cls).items():
        member = inspect.unwrap(as_written(member))
        # A class may describe its call in its own docstring instead.
        if name.startswith("_") and not (name == "__call__" and member.__doc__):
            continue
        if inspect.isfunction(member) or isinstance(member, property):
            parameters = _parameters(member) if callable(member) else None
            yield Entry(f"{class_name}.{name}", parameters, _member_doc(cls, name), level=4)


def _member_doc(cls: type, name: str) -> str:
    """Inherits from our classes alone: a dependency's text would change with its version."""
    for base in cls.__mro__:
        is_ours = base.__module__.startswith("rltk.") and name in vars(base)
        if is_ours and (doc := as_written(vars(base)[name]).__doc__):
            return inspect.cleandoc(doc)
    return ""


def _class_doc(cls: type) -> str:
    doc = inspect.cleandoc(vars(cls).get("__doc__") or "")
    # Named tuples and dataclasses are given their signature in place of a missing docstring.
    return "" if doc.startswith(f"{cls.__name__}(") else doc


def _constant_doc(package: ModuleType, name: str) -> str:
    """The string that follows the assignment to `name`, in any module of `package`."""
    for file in sorted(Path(inspect.getfile(package)).parent.glob("*.py")):
        for statement, following in itertools.pairwise(ast.parse(file.read_text("utf-8")).body):
            match following:
                case ast.Expr(ast.Constant(str(doc))):
                    if re.match(rf"{name}(:| =)", ast.unparse(statement)):
                        return inspect.cleandoc(doc)
    return ""


def _constructor_parameters(cls: Any) -> list[str] | None:
    if dataclasses.is_dataclass(cls):
        return [_field(field) for field in dataclasses.fields(cls)]
    constructor = cls.__new__ if issubclass(cls, tuple) else cls.__init__
    return _parameters(as_written(constructor)) if inspect.isfunction(constructor) else None


def _field(field: dataclasses.Field) -> str:
    has_factory = field.default_factory is not dataclasses.MISSING
    default = field.default_factory() if has_factory else field.default
    shown = default.__name__ if callable(default) else repr(default)
    return field.name if default is dataclasses.MISSING else f"{field.name}={shown}"


def _parameters(function: Any) -> list[str]:
    words = []
    for parameter in inspect.signature(function).parameters.values():
        word = str(parameter.replace(annotation=parameter.empty))
        if parameter.default is FLAGS:
            word = f"{parameter.name}=absl.flags.FLAGS"
        elif callable(parameter.default) and parameter.default is not parameter.empty:
            word = f"{parameter.name}={parameter.default.__name__}"
        if parameter.kind is parameter.KEYWORD_ONLY and not any(w[0] == "*" for w in words):
            words.append("*")
        if parameter.name not in ("self", "cls", "_cls"):
            words.append(word)
    return words


def _call(entry: Entry) -> str:
    if entry.parameters is None:
        return ""
    call = f"{entry.name.rpartition('.')[2]}({', '.join(entry.parameters)})"
    lines = textwrap.wrap(call, 100, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(["```py", *lines, "```"])


def _markdown(doc: str) -> str:
    """Turns the indented sections of a docstring, such as "Args:", into lists and paragraphs."""

    def section(match: re.Match[str]) -> str:
        heading, body = match[1], textwrap.dedent(match[2])
        if heading != "Returns":
            body = re.sub(r"^([*\w]+): ", r"- `\1`: ", body, flags=re.MULTILINE)
        return f"{heading}:\n\n{body}"

    return re.sub(r"^(Args|Attributes|Raises|Returns):\n((?: {4}.*\n?)+)", section, doc, flags=re.M)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
