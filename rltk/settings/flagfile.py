"""The flagfile format: one flag a line, with comments and quotes."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path

from rltk.errors import UserError
from rltk.settings.base import Settings
from rltk.settings.values import format_value
from rltk.text import read_text

MAX_FLAGFILE_BYTES = 2**20
RECIPES = Path(__file__).parents[2] / "experiments" / "flags"
_ESCAPE = "json:"

# Word processors turn "--" into a dash and straight quotes into curly ones.
_LINE = re.compile(r"[-\u2013\u2014]*(?P<name>[A-Za-z][\w-]*)(?P<sign>\s*[=:]|\s|$)(?P<rest>.*)")
_CLOSING_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u2018": "\u2019"}
_END = r"\s*\\?\s*(?:(?:#|//).*)?"
_QUOTED_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(\s(?:#|//).*)""")


def read_flagfile(path: Path) -> Iterator[tuple[str, str | None, str]]:
    """Yields each flag's name, its text (`None` when it stands alone) and where it was."""
    for number, line in enumerate(read_text(path, MAX_FLAGFILE_BYTES).split("\n"), 1):
        line = line.strip().strip("\ufeff\x1a")
        if not line or line.startswith(("#", "//")):
            continue
        where = f"{path}, line {number}: "
        match = _LINE.fullmatch(line)
        if not match:
            raise UserError(f"{where}expected --name=value, found {line[:80]!r}")
        sign = match["sign"].strip()
        try:
            text = unescape(_value(match["rest"] if sign else " " + match["rest"]))
        except ValueError as error:
            raise UserError(f"{where}{error}") from None
        yield match["name"], text if sign or text else None, where


def escape(text: str) -> str:
    """`text`, spelled so that both absl and `read_flagfile` read it back from a flagfile.

    absl strips a line's spaces, and `read_flagfile` its quotes and comments. Text that either
    would change is written as `json:"..."`.
    """
    with contextlib.suppress(ValueError):
        if text.isprintable() and _value(text) == text == unescape(text):
            return text
    return _ESCAPE + json.dumps(text)


def unescape(text: str) -> str:
    """Undoes `escape`."""
    return json.loads(text.removeprefix(_ESCAPE)) if text.startswith(f'{_ESCAPE}"') else text


def _value(rest: str) -> str:
    text = rest.strip()
    if close := _CLOSING_QUOTES.get(text[:1]):
        match = re.fullmatch(f".((?:[^{close}]|{close}{close})*){close}{_END}", text)
        if not match:
            raise ValueError(f"unbalanced quotes in {text[:80]}")
        return match[1].replace(close * 2, close)
    if text.startswith(("{", f'{_ESCAPE}"')):
        text = _QUOTED_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], text)
    else:
        text = re.sub(r"\s(#|//).*", "", rest)
        if re.search(r"\s--\w", text):
            raise ValueError("write one flag a line")
    return re.sub(r"(^|\s)\\$", "", text.strip()).strip()


def format_flags(*settings: Settings) -> str:
    """A flagfile of each field of `settings` but `logdir` and any `None`. absl reads it too."""
    return "".join(
        f"--{field.name}={escape(format_value(getattr(group, field.name)))}\n"
        for group in settings
        for field in dataclasses.fields(group)
        if field.name != "logdir" and getattr(group, field.name) is not None
    )
