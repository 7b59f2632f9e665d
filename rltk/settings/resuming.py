"""A resumed run keeps its own values, so that defaults and recipes can improve."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from rltk.errors import UserError, warn
from rltk.files import user_path
from rltk.settings.base import Settings, given_fields, read_setting, value_before
from rltk.settings.flagfile import read_flagfile
from rltk.settings.flags import CommandLine
from rltk.settings.runs import RunSettings
from rltk.settings.values import format_value

Group = TypeVar("Group", bound=Settings)


def read_stored_flags(folder: Path) -> dict[str, str]:
    """The text of each flag in a folder's flags.cfg, if it has one."""
    path = folder / "flags.cfg"
    lines = read_flagfile(path) if path.is_file() else ()
    return {name: text for name, text, _ in lines if text is not None}


def resumable_flags(folder: Path) -> dict[str, str]:
    """The flags of the run in `folder`. Without a checkpoint, there is no run to resume."""
    try:
        return read_stored_flags(folder) if any(folder.glob("checkpoints/step-*.npz")) else {}
    except UserError as error:
        # The checkpoint holds the flags too, so the run is still refused if they differ.
        warn(f"{error}; the flags that are not given take their defaults")
        return {}


def keep_stored_values(line: CommandLine, stored: Mapping[str, str]) -> list[str]:
    """Gives `stored` values to the flags that `line` leaves to a default or a shipped recipe.

    Returns each of them that replaced another value from a recipe, as `--name=value`.
    """
    kept = {}
    for name, flag in line.flags.items():
        mention = line.mentions.get(name)
        if name != "logdir" and (mention is None or mention.in_recipe):
            try:
                kept[name] = _stored_value(flag.field, stored)
            except ValueError:
                # These are the flags of another kind of run, which the run loop will refuse.
                return []
    overruled = [
        f"--{name}={format_value(value)}"
        for name, value in kept.items()
        if name in line.mentions and value != line.flags[name].value
    ]
    for name, value in kept.items():
        setattr(line.flag_values, name, value)
    return overruled


def as_stored(settings: Group, logdir: str, only_new: bool = False) -> Group:
    """`settings`, with the values of the run in `logdir` where the caller left a default.

    This is for callers in Python. A field that may change on resuming is never replaced. With
    `only_new`, neither is any that the run has recorded.
    """
    stored, kept = resumable_flags(user_path(logdir)) if logdir else {}, {}
    for field in dataclasses.fields(settings) if stored else ():
        now = getattr(settings, field.name)
        if field.name in stored:
            is_left = not only_new and field.name not in given_fields(settings)
        else:
            # `dataclasses.replace` passes every field, also one that its caller never heard of.
            is_left = now == field.metadata["default"]
        with contextlib.suppress(ValueError):
            value = _stored_value(field, stored)
            if is_left and not field.metadata["may_change"] and value != now:
                kept[field.name] = value
    if described := [f"--{x}={format_value(value)}" for x, value in kept.items() if x in stored]:
        warn(f"the run in {logdir} keeps its own {' '.join(described)}, not the default")
    return dataclasses.replace(settings, **kept) if kept else settings


def from_stored(group: type[Group], stored: Mapping[str, str]) -> Group:
    """The settings that a run with these `stored` flags had."""
    return group(**{x.name: _stored_value(x, stored) for x in dataclasses.fields(group)})


def resumed(run: RunSettings, *groups: Settings) -> tuple[Any, ...]:
    """`run` and `groups`, each as `as_stored` gives it for the run's folder."""
    return tuple(as_stored(group, run.logdir) for group in (run, *groups))


def _stored_value(field: dataclasses.Field, stored: Mapping[str, str]) -> Any:
    return read_setting(field, stored.get(field.name, format_value(value_before(field))))
