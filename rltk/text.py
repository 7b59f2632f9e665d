"""Reading text files as people save them."""

import codecs
import os
from collections.abc import Callable
from pathlib import Path

from rltk.errors import UserError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF8,), "utf-8-sig"),
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def read_text(path: Path, max_bytes: int, encoding: str | Callable[[Path, bytes], str] = "") -> str:
    """Reads UTF-8, marked UTF-16 or UTF-32, or Windows-1252 text; every line ends in `\\n`.

    `encoding` names that of an unmarked file, or is asked for it if the file is not UTF-8.
    """
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes")
            data = file.read(max_bytes)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    marked = [name for marks, name in _BYTE_ORDER_MARKS if data.startswith(marks)]
    named = [encoding] if encoding and isinstance(encoding, str) else []
    guesses: list[str | Callable[[Path, bytes], str]] = ["utf-8", encoding or "cp1252"]
    for choice in marked or named or guesses:
        try:
            text = data.decode(choice if isinstance(choice, str) else choice(path, data))
        except LookupError:
            raise UserError(f"{choice} is not a known text encoding") from None
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise UserError(
        f"{path} is not a text file{f' in {encoding}' if named else ''}; save it as UTF-8"
    )
