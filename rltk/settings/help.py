"""What a command says about its flags."""

import dataclasses
import textwrap
from collections.abc import Container, Sequence

from rltk.settings.absl_flags import SettingFlag
from rltk.settings.base import Settings
from rltk.settings.values import format_value

_COMMON = {
    "flagfile=FILE": "Read flags from a file, or from a shipped recipe.",
    "dry_run": "Check the flags, print them all as a flagfile, and stop.",
    "debug": "Print the full traceback of an error, also from your own code.",
    "helpfull": "Also list absl's flags, such as --undefok, --verbosity and --pdb_post_mortem.",
}


def describe_flags(groups: Sequence[type[Settings]]) -> str:
    """The flag list of `--help`, in the order of declaration."""
    lines = [line for flag, about in _COMMON.items() for line in _entry(flag, about)]
    for group in groups:
        lines += ["", (group.__doc__ or group.__name__).splitlines()[0]]
        for field in dataclasses.fields(group):
            about = SettingFlag(field).help + " (*)" * field.metadata["may_change"]
            lines += _entry(f"{field.name}={format_value(field.metadata['default'])}", about)
    if any("(*)" in line for line in lines):
        lines += ["", "(*) May change when a run resumes."]
    return "\n".join(lines)


def idle_flags(settings: Settings, given: Container[str]) -> list[str]:
    """A message for each `given` flag that was changed, but that another flag switches off."""
    messages = []
    for field in dataclasses.fields(settings):
        other, _, wanted = field.metadata["needs"].partition("=")
        is_changed = getattr(settings, field.name) != field.metadata["default"]
        is_idle = other and format_value(getattr(settings, other)) not in wanted.split("|")
        if field.name in given and is_changed and is_idle:
            messages.append(f"--{field.name} does nothing without --{other}={wanted}")
    return messages


def _entry(flag: str, about: str) -> list[str]:
    indent = " " * 6
    return [
        f"  --{flag}",
        *textwrap.wrap(about, 96, initial_indent=indent, subsequent_indent=indent),
    ]
