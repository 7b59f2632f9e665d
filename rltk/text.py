"""Reading text files as people save them."""

import os
from pathlib import Path

from rltk.errors import UserError, warn

# chardet gives these names only to a file that starts with a byte-order mark.
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_CERTAIN = ("ascii", "utf-8", *_MARKED)
_COMMON = (*_CERTAIN, "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252")
# Plain ASCII can pass for these.
_NEVER = ("utf-7", "hz")


def read_text(path: Path, max_bytes: int, encoding: str = "", *, prose: bool = False) -> str:
    """The text of a file, with every line ending in `\\n`. A guessed encoding draws a warning.

    Args:
        path: The file.
        max_bytes: A larger file is refused.
        encoding: That of a file without a byte-order mark. Empty: chardet detects it.
        prose: Whether any encoding may be detected. Flagfiles and tables have too few words for
            that, so they are ASCII, a UTF or Windows-1252.
    """
    import chardet  # Here, so that --help does not wait for it.

    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes")
            data = file.read(max_bytes)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    detected = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        include_encodings=None if prose else _COMMON,
        exclude_encodings=_NEVER,
        compat_names=False,
    )["encoding"]
    chosen = encoding if encoding and detected not in _MARKED else detected
    try:
        if chosen is None or "\0" in (text := data.decode(chosen)):
            raise UserError(f"{path} is not a text file; save it as UTF-8")
    except LookupError:
        raise UserError(f"{chosen} is not a known text encoding") from None
    except UnicodeError as error:
        raise UserError(f"{path} is not a text file in {chosen}: {error}") from None
    if not encoding and chosen not in _CERTAIN:
        remedy = "give --encoding" if prose else "save it as UTF-8"
        warn(f"reading {path} as {chosen}; if that is wrong, {remedy}")
    return text.replace("\r\n", "\n").replace("\r", "\n")
