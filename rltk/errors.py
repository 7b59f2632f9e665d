"""Errors that a command reports as one plain message."""

import contextlib
import contextvars
import sys
import traceback
from collections.abc import Iterator

__all__ = ["Interrupted", "NotFiniteError", "UserError"]

_warnings = contextvars.ContextVar[list[str] | None]("warnings", default=None)
_is_quiet = contextvars.ContextVar[bool]("is_quiet", default=False)


class UserError(ValueError):
    """Something the user can put right: a flag, a file, an environment or the machine."""


class NotFiniteError(UserError):
    """An observation, reward or loss became NaN or infinite."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after its state was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def missing_extra(what: str, extra: str) -> UserError:
    """The error for an optional dependency that is not installed."""
    return UserError(
        f'{what} needs the "{extra}" extra. In the rltk checkout, run: pip install ".[{extra}]"'
    )


def describe_failure(error: Exception) -> str:
    """One line on an exception from the user's code: what it was, and where."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames[1:] if "-packages" not in frame.filename] or frames
    where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}{where}"


def describe_with_traceback(error: BaseException) -> str:
    """The message of `error`, a blank line, and its traceback with those of its causes."""
    return f"{error}\n\n{''.join(traceback.format_exception(error)).rstrip()}"


def warn(text: str) -> None:
    """Prints a warning to standard error. During a run it appears once, and in result.json."""
    if (collected := _warnings.get()) is not None:
        if text in collected:
            return
        collected.append(text)
    if not _is_quiet.get():
        print(f"warning: {text}", file=sys.stderr)


@contextlib.contextmanager
def collecting_warnings(quiet: bool = False) -> Iterator[list[str]]:
    """Gives a list of the warnings inside the block, after those of any block around it.

    Put it around whatever prepares a run, as a decorator if you like, and the run reports them.
    If `quiet`, they are not printed.
    """
    collected = list(_warnings.get() or [])
    token, quiet_token = _warnings.set(collected), _is_quiet.set(quiet or _is_quiet.get())
    try:
        yield collected
    finally:
        _warnings.reset(token)
        _is_quiet.reset(quiet_token)


def not_finite(what: str, start: int, end: int, advice: str = "") -> NotFiniteError:
    """The error for `what` turning NaN or infinite between two steps."""
    message = f"{what} was NaN or infinite between steps {start:,} and {end:,}"
    return NotFiniteError(f"{message}; {advice}" if advice else message)
