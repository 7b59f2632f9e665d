"""Errors that a command reports as one plain message."""

__all__ = ["Interrupted", "NotFiniteError", "UserError"]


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
