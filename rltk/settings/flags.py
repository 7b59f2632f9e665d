"""Turning a command line into settings."""

import dataclasses
import difflib
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rltk.errors import UserError
from rltk.files import user_path
from rltk.settings.base import Settings, read_setting
from rltk.settings.flagfile import read_flagfile
from rltk.settings.values import format_value


class _Parser:
    def __init__(self, groups: Sequence[type[Settings]], recipes: Path | None) -> None:
        self.fields = {field.name: field for group in groups for field in dataclasses.fields(group)}
        self.recipes = recipes
        self.values: dict[str, Any] = {}
        self.open_files: list[Path] = []

    def resolve(self, spelling: str) -> tuple[str, bool]:
        """The flag's name, and whether it was written `--noname`."""
        name = spelling.lower().replace("-", "_")
        if name in self.fields or name == "flagfile":
            return name, False
        positive = name.removeprefix("no").removeprefix("_")
        if self.is_bool(positive):
            return positive, True
        close = difflib.get_close_matches(name, [*self.fields, "flagfile"], n=1)
        hint = f"did you mean --{close[0]}?" if close else "--help lists the flags"
        raise UserError(f"unknown flag --{spelling}; {hint}")

    def is_bool(self, name: str) -> bool:
        return name in self.fields and self.fields[name].type is bool

    def set(self, spelling: str, text: str | None, where: str = "") -> None:
        try:
            name, negated = self.resolve(spelling)
            if negated and text is not None:
                raise UserError(f"--{spelling} takes no value")
            if text is None and self.is_bool(name):
                text = str(not negated)
            if text is None:
                raise UserError(f"--{name} needs a value")
            if name != "flagfile":
                self.values[name] = read_setting(self.fields[name], text)
                return
            path = self.find(text)
        except UserError as error:
            raise UserError(f"{where}{error}") from None
        self.open_files.append(path)
        for flag in read_flagfile(path):
            self.set(*flag)
        self.open_files.pop()

    def find(self, name: str) -> Path:
        folders = [path.parent for path in self.open_files[-1:]] + [Path()]
        paths = [folder / user_path(name) for folder in folders]
        if self.recipes:
            paths.append(self.recipes / name.removeprefix("experiments/flags/"))
        found = [path for path in paths if path.exists()]
        # A file may build on the shipped recipe whose name it shares.
        for path in found:
            if not any(path.samefile(other) for other in self.open_files):
                return path
        if found:
            raise UserError(f"flagfile {name} includes itself")
        shipped = [path.name for path in self.recipes.glob("*.cfg")] if self.recipes else []
        close = difflib.get_close_matches(Path(name).name, sorted(shipped))
        hint = f"; shipped recipes include {', '.join(close)}" if close else ""
        raise UserError(f"flagfile {name} not found{hint}")


def parse_flags(
    argv: Sequence[str],
    groups: Sequence[type[Settings]],
    *,
    recipes: Path | None = None,
    takes_arguments: bool = False,
) -> list[Any]:
    """Reads `argv` into one instance of each class in `groups`. The last mention of a flag wins.

    Args:
        argv: The words after the command's name.
        groups: `Settings` classes; each field is a flag.
        recipes: A folder in which `--flagfile` also looks.
        takes_arguments: Whether words that are not flags are allowed. If so, their list
            follows the settings in the result.
    """
    parser = _Parser(groups, recipes)
    arguments = []
    words = list(argv)
    while words:
        word = words.pop(0)
        if not word.startswith("-"):
            if not takes_arguments:
                raise UserError(f"stray word {word!r}; write flags as --name=value")
            arguments.append(word)
            continue
        spelling, sign, text = word.lstrip("-").partition("=")
        name, _ = parser.resolve(spelling)
        if sign:
            parser.set(spelling, text)
        elif parser.is_bool(name) or not words or words[0].startswith("--"):
            if words and words[0].lower() in ("true", "false"):
                raise UserError(f"stray word {words[0]!r}; write --{name}={words[0].lower()}")
            parser.set(spelling, None)
        else:
            parser.set(spelling, words.pop(0))
    results: list[Any] = []
    for group in groups:
        names = {field.name for field in dataclasses.fields(group)} & parser.values.keys()
        results.append(group(**{name: parser.values[name] for name in names}))
    return [*results, arguments] if takes_arguments else results


def describe_flags(groups: Sequence[type[Settings]]) -> str:
    """The flag list of `--help`."""
    lines = ["  --flagfile=FILE", "      Read flags from a file, or from a shipped recipe."]
    lines += ["  --dry_run", "      Check the flags, print them all as a flagfile, and stop."]
    for group in groups:
        lines += ["", (group.__doc__ or group.__name__).splitlines()[0]]
        for field in dataclasses.fields(group):
            about = field.metadata["help"]
            if field.metadata["choices"]:
                about += f" One of: {', '.join(field.metadata['choices'])}."
            if field.metadata["needs"]:
                about += f" Needs --{field.metadata['needs']}."
            if field.metadata["may_change"]:
                about += " (*)"
            lines.append(f"  --{field.name}={format_value(field.metadata['default'])}")
            lines += textwrap.wrap(about, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)
    if any("(*)" in line for line in lines):
        lines += ["", "(*) May change when a run resumes."]
    return "\n".join(lines)


def idle_flags(settings: Settings) -> list[str]:
    """A message for each flag that was changed, but that another flag switches off."""
    messages = []
    for field in dataclasses.fields(settings):
        other, _, wanted = field.metadata["needs"].partition("=")
        is_changed = getattr(settings, field.name) != field.metadata["default"]
        if other and is_changed and format_value(getattr(settings, other)) not in wanted.split("|"):
            messages.append(f"--{field.name} does nothing without --{other}={wanted}")
    return messages
