"""The parts of the site that are read from the code: the API, flags, metrics and recipes."""

import dataclasses
import importlib
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import rltk
from rltk.__main__ import AGENTS, COMMANDS, TOOLS
from rltk.moved import MOVED
from rltk.settings import EnvSettings, Settings
from rltk.settings.absl_flags import SettingFlag
from rltk.settings.values import format_value


def package_pages() -> dict[str, str]:
    """A page for each public package, by its path in the site."""
    return {f"reference/{name}.md": _package_page(getattr(rltk, name)) for name in rltk.__all__}


def source_page(path: Path) -> str:
    """A page that shows a file, or each recipe in a folder."""
    if path.is_dir():
        files = sorted(path.glob("*.cfg"))
        sections = [f"## {file.name}\n\n{_listing(file)}" for file in files]
        return "\n\n".join(["# Recipes", "Give `--flagfile` any of these names.", *sections])
    # Code would crowd the manual's own pages out of the search results.
    return f"---\nsearch: {{exclude: true}}\n---\n# {path.name}\n\n{_listing(path)}"


def learner_metrics(command: str) -> list[str]:
    """What the agent of `command` logs with its defaults, found by building its update."""
    import tensorflow.compat.v1 as tf

    settings = _main(command).settings()
    [env] = [group for group in settings if isinstance(group, EnvSettings)]
    agent, spec = _main(command)._load()(settings[-1]), rltk.envs.EnvSource(env).spec
    with tf.Graph().as_default():
        step = rltk.graph.state_variable("step")
        learner = agent.make_learner(agent.make_policy(spec, step), spec, step, 1)
        return sorted(learner.update(rltk.graph.make_key(0)))


def _packages() -> str:
    rows = [
        (f"[`rltk.{name}`](reference/{name}.md)", getattr(rltk, name).__doc__.splitlines()[0])
        for name in rltk.__all__
    ]
    return _table(("Package", "Contents"), rows)


def _package_page(package: ModuleType) -> str:
    parts = [f"# {package.__name__}", inspect.getdoc(package) or ""]
    homes = MOVED.get(package.__name__, {})
    public = {f"rltk.{name}" for name in rltk.__all__}
    moved = {name: home for name, home in homes.items() if home in public}
    if moved:
        names = ", ".join(f"`{home}.{name}`" for name, home in moved.items())
        parts.append(f"These can be imported from here too: {names}.")
    for name in sorted(set(package.__all__) - moved.keys(), key=str.lower):
        item, path = getattr(package, name), f"{package.__name__}.{name}"
        if inspect.isclass(item) and issubclass(item, Settings) and item is not Settings:
            fields = _flag_table(dataclasses.fields(item), "")
            parts += [f"## {name}", inspect.getdoc(item) or "", fields]
            continue
        # A package that loads its parts on first use has no import for mkdocstrings to follow.
        if inspect.isclass(item) or inspect.isfunction(item):
            path = f"{item.__module__}.{item.__name__}"
        parts.append(f"::: {path}\n    options: {{heading: {name}, toc_label: {name}}}")
    return "\n\n".join(parts)


def _flags() -> str:
    """The flags that all agents share stand once, before each command's own."""
    shared = _main(AGENTS[0]).groups[:-1]
    parts = ["## Every agent", "A command may have defaults of its own, listed under its name."]
    for group in shared:
        parts += [group.__doc__.splitlines()[0], _flag_table(dataclasses.fields(_declared(group)))]
    for name in AGENTS:
        parts += [f"## {name}", _defaults(name)]
    for name in (*TOOLS, *(name for name in COMMANDS if name not in (*AGENTS, *TOOLS))):
        fields = [field for group in _main(name).groups for field in dataclasses.fields(group)]
        parts += [f"## {name}", _flag_table(fields)]
    return "\n\n".join(parts)


def _defaults(command: str) -> str:
    """The method's own flags, and the shared ones for which its command has another default."""
    *shared, method = _main(command).groups
    changed = [
        field
        for group in shared
        for field in dataclasses.fields(group)
        if field.metadata["default"] != getattr(_declared(group)(), field.name)
    ]
    return _flag_table([*changed, *dataclasses.fields(method)])


def _metrics() -> str:
    rows = [(f"`{x}`", ", ".join(f"`{name}`" for name in learner_metrics(x))) for x in AGENTS]
    return "## By agent\n\n" + _table(("Command", "Its learner's metrics"), rows)


def _declared(group: type[Settings]) -> type[Settings]:
    """The class that `with_defaults` made `group` from."""
    return [base for base in group.__mro__ if base.__name__ == group.__name__][-1]


def _main(command: str) -> Any:
    return importlib.import_module(f"experiments.{command}").main


def _flag_table(fields: Iterable[dataclasses.Field], prefix: str = "--") -> str:
    def row(field: dataclasses.Field) -> tuple[str, ...]:
        default = format_value(field.metadata["default"])
        about = SettingFlag(field).help.replace("|", " or ").replace("<", "&lt;")
        about += " It may change when a run resumes." * field.metadata["may_change"]
        return f"`{prefix}{field.name}`", default and f"`{default}`", about

    return _table(("Flag" if prefix else "Field", "Default", "Meaning"), map(row, fields))


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _listing(path: Path) -> str:
    language = {".py": "python", ".cfg": "sh"}.get(path.suffix, "text")
    return f"````{language}\n{path.read_text('utf-8')}````"


SECTIONS: dict[str, Callable[..., str]] = {
    "defaults": _defaults,
    "flags": _flags,
    "metrics": _metrics,
    "packages": _packages,
}
