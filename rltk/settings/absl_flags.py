"""Settings as absl flags."""

import dataclasses
from typing import Any, TypeVar

from absl import flags

from rltk.errors import UserError, warn
from rltk.settings.base import Settings, read_setting
from rltk.settings.flagfile import escape, unescape
from rltk.settings.values import doubt_about, format_value

# absl then lists our flags under the module that calls `define_flags`, and so in its --help.
flags.disclaim_key_flags()

Group = TypeVar("Group", bound=Settings)


class _Spelling(flags.ArgumentParser, flags.ArgumentSerializer):
    """Reads and writes the values of one field."""

    def __init__(self, field: dataclasses.Field) -> None:
        self._field = field

    def parse(self, argument: Any) -> Any:
        text = unescape(argument) if isinstance(argument, str) else format_value(argument)
        return read_setting(self._field, text)

    def serialize(self, value: Any) -> str:
        return escape(format_value(value))


class SettingFlag(flags.Flag):
    """The absl flag for one `field` of a `Settings` class."""

    def __init__(self, field: dataclasses.Field, prefix: str = "") -> None:
        about = field.metadata["help"]
        if field.metadata["choices"]:
            about += f" One of: {', '.join(field.metadata['choices'])}."
        if field.metadata["needs"]:
            about += f" Needs --{prefix}{field.metadata['needs']}."
        self.field, spelling = field, _Spelling(field)
        super().__init__(
            spelling,
            spelling,
            prefix + field.name,
            field.metadata["default"],
            about,
            boolean=field.type is bool,
            allow_using_method_names=True,
        )

    def parse(self, argument: Any) -> None:
        super().parse(argument)
        if isinstance(argument, str) and (doubt := doubt_about(self.field.type, argument)):
            warn(f"--{self.name}={argument} {doubt}")


def define_flags(
    *groups: type[Settings], flag_values: flags.FlagValues = flags.FLAGS, prefix: str = ""
) -> None:
    """Defines one absl flag for each field of `groups`, named `prefix` and then the field's name.

    Raises:
        absl.flags.DuplicateFlagError: If a name is taken. No flag is then defined.
    """
    made = [SettingFlag(field, prefix) for group in groups for field in dataclasses.fields(group)]
    names = [flag.name for flag in made]
    if taken := [f"--{x}" for x in dict.fromkeys(names) if x in flag_values or names.count(x) > 1]:
        raise flags.DuplicateFlagError(
            f"{', '.join(taken)} would be defined twice; give define_flags and from_flags a prefix"
        )
    for flag in made:
        flags.DEFINE_flag(flag, flag_values)


def from_flags(
    group: type[Group], flag_values: flags.FlagValues = flags.FLAGS, prefix: str = ""
) -> Group:
    """An instance of `group`, from the current values of the flags that `define_flags` made."""
    names = [field.name for field in dataclasses.fields(group)]
    if missing := [name for name in names if prefix + name not in flag_values]:
        raise UserError(
            f"--{prefix}{missing[0]} is not defined; call define_flags({group.__name__}) first, "
            "with the same prefix"
        )
    if "logdir" in names and (mistake := mistyped_logdir(flag_values, f"{prefix}logdir")):
        warn(mistake)
    # As an attribute, absl checks that the flags are parsed; but a field may share a method's name.
    values = {name: flag_values.__getattr__(prefix + name) for name in names}
    # What nobody set stays a default, which a resumed run replaces by its own value.
    for field in dataclasses.fields(group):
        is_unset = flag_values[prefix + field.name].using_default_value
        if is_unset and values[field.name] == field.metadata["default"]:
            del values[field.name]
    return group(**values)


def mistyped_logdir(flag_values: flags.FlagValues, name: str = "logdir") -> str:
    """A message if absl's `--log_dir` was given and the flag `name` was not."""
    if name not in flag_values or "log_dir" not in flag_values or flag_values[name].value:
        return ""
    theirs = flag_values["log_dir"]
    if isinstance(theirs, SettingFlag) or not theirs.present or theirs.value == theirs.default:
        return ""
    return f"--log_dir is absl's folder for log files; did you mean --{name}={theirs.value}?"
