"""Turning a command line into settings, through absl."""

import contextlib
import dataclasses
import difflib
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags, logging
from absl.testing import flagsaver

from rltk.errors import UserError, warn
from rltk.settings.absl_flags import SettingFlag, mistyped_logdir
from rltk.settings.base import Settings
from rltk.settings.expansion import Expansion
from rltk.settings.flagfile import RECIPES

# These print absl's help, which would lack a command's own flags, and exit with status 1.
_HELP_FLAGS = ("?", "help", "helpshort", "helpfull", "helpxml", "only_check_flags")


class CommandLine:
    """`argv`, parsed into flags of its own, so that two commands can share a process.

    Attributes:
        flags: The flag of each field of `groups`, by name.
        flag_values: Those, and the `shared` flags whose names they leave free.
        mentions: The last mention of each field that `argv` sets, by name.
        arguments: The words that are not flags.
    """

    def __init__(
        self,
        argv: Sequence[str],
        groups: Sequence[type[Settings]],
        shared: Iterable[flags.Flag] = (),
        recipes: Path | None = None,
        known_only: bool = False,
    ) -> None:
        self._groups = groups
        self.flags = {x.name: SettingFlag(x) for group in groups for x in dataclasses.fields(group)}
        self.flag_values = flags.FlagValues()
        for flag in (*self.flags.values(), *shared):
            if flag.name not in self.flag_values and flag.short_name not in self.flags:
                self.flag_values[flag.name] = flag
        expansion = Expansion(argv, self.flag_values, recipes)
        _parse(self.flag_values, expansion, known_only)
        self.mentions = {x.name: x for x in expansion.mentions if x.name in self.flags}
        self.arguments = expansion.arguments

    def settings(self, takes_arguments: bool = False) -> list[Any]:
        """One instance of each group, and then the `arguments` if the command takes any."""
        if self.arguments and not takes_arguments:
            raise UserError(f"stray word {self.arguments[0]!r}; write flags as --name=value")
        if mistake := mistyped_logdir(self.flag_values):
            raise UserError(mistake)
        # Groups may share a field, and still each have a default of its own.
        values = {name: x.value for name, x in self.flags.items() if not x.using_default_value}
        for name in self.flags.keys() - values.keys():
            if name in flags.FLAGS and flags.FLAGS[name].present:
                warn(
                    f"your program's own --{name} does not reach rltk, which keeps its default; "
                    "pass it on, or use rltk.settings.define_flags"
                )
        results: list[Any] = []
        for group in self._groups:
            names = {field.name for field in dataclasses.fields(group)} & values.keys()
            results.append(_instance(group, {name: values[name] for name in names}))
        return [*results, self.arguments] if takes_arguments else results


def _instance(group: type[Settings], values: dict[str, Any]) -> Settings:
    """`group(**values)`. A command's own default gives way to a flag that conflicts with it.

    So a command can have better defaults than its settings class, and refuse nothing that it took.
    """
    try:
        return group(**values)
    except UserError as error:
        base = group.__mro__[1]
        # `with_defaults` makes a subclass of the same name.
        for field in dataclasses.fields(base) if base.__name__ == group.__name__ else ():
            if field.name not in values and f"--{field.name}=" in str(error):
                with contextlib.suppress(UserError):
                    return _instance(group, values | {field.name: field.metadata["default"]})
        raise


def parse_flags(
    argv: Sequence[str],
    groups: Sequence[type[Settings]],
    *,
    recipes: Path | None = None,
    takes_arguments: bool = False,
) -> list[Any]:
    """Reads `argv` into one instance of each class in `groups`. The last mention of a flag wins.

    It leaves `absl.flags.FLAGS` as it was. To put settings there, see `define_flags`.

    Args:
        argv: The words after the command's name.
        groups: `Settings` classes; each field is a flag.
        recipes: A folder in which `--flagfile` also looks.
        takes_arguments: Whether words that are not flags are allowed. If so, their list
            follows the settings in the result.
    """
    with borrowed_absl_flags() as shared:
        return CommandLine(argv, groups, shared, recipes).settings(takes_arguments)


def flags_parser(argv: Sequence[str]) -> list[str]:
    """For `absl.app.run(main, flags_parser=flags_parser)`: reads flagfiles as rltk's commands do.

    It finds the shipped recipes, and allows quotes, comments and a byte-order mark. A mistake
    ends the program with status 2.
    """
    try:
        expansion = Expansion(argv[1:], flags.FLAGS, RECIPES)
        _parse(flags.FLAGS, expansion)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    return [argv[0], *expansion.arguments]


def global_flags() -> list[flags.Flag]:
    """The flags in `absl.flags.FLAGS`, but for those that ask for help."""
    # A flag with a short name is listed under both.
    return list(dict.fromkeys(flags.FLAGS[x] for x in flags.FLAGS if x not in _HELP_FLAGS))


@contextlib.contextmanager
def borrowed_absl_flags() -> Iterator[list[flags.Flag]]:
    """absl's own flags, such as `--verbosity`. They get their earlier values back afterwards."""
    own = {flag for module in (app, logging) for flag in flags.FLAGS.get_flags_for_module(module)}
    borrowed, flag_values = [flag for flag in global_flags() if flag in own], flags.FlagValues()
    for flag in borrowed:
        flag_values[flag.name] = flag
    saved = flagsaver.save_flag_values(flag_values)
    try:
        yield borrowed
    finally:
        flagsaver.restore_flag_values(saved, flag_values)


def _parse(flag_values: flags.FlagValues, expansion: Expansion, known_only: bool = False) -> None:
    """Has absl parse the mentions, and adds the file and line to its errors."""
    mentions = expansion.mentions
    try:
        flag_values(["", *(mention.word for mention in mentions)], known_only)
    except flags.UnrecognizedFlagError as error:
        where = next(x.where for x in mentions if x.word == error.flagvalue)
        name = error.flagname.lower().replace("-", "_")
        close = difflib.get_close_matches(name, [*flag_values, "flagfile"], n=1)
        hint = f"did you mean --{close[0]}?" if close else "--help lists the flags"
        raise UserError(f"{where}unknown flag --{error.flagname}; {hint}") from None
    except flags.Error as error:
        message = str(error).removeprefix("flag ")
        where = next((x.where for x in mentions if message.startswith(f"{x.word}: ")), "")
        raise UserError(where + message.replace("\n", "\\n")) from None
