"""The frame around every command: help, flags, plain errors and exit statuses."""

import importlib
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from rltk.errors import Interrupted, UserError, warn
from rltk.settings.base import Settings
from rltk.settings.flagfile import format_flags
from rltk.settings.flags import describe_flags, idle_flags, parse_flags
from rltk.settings.runs import RunSettings

ONEDNN_VARIABLE = "TF_ENABLE_ONEDNN_OPTS"
_DRY_RUN = "--dry_run"


def run_command(
    run: Callable[..., object],
    groups: Sequence[type[Settings]],
    argv: Sequence[str] | None = None,
    *,
    about: str | None = None,
    recipes: Path | None = None,
    takes_arguments: bool = False,
) -> int:
    """Parses flags, calls `run` with the result of `parse_flags`, and returns an exit status.

    The status is 0 on success, 2 after a `UserError` and 128 + the signal after an interruption.
    Import TensorFlow inside `run`, so that `--help` and flag errors answer at once.
    """
    argv = sys.argv[1:] if argv is None else argv
    if {"-h", "-help", "--help", "--helpfull", "--helpshort"} & set(argv):
        # One write, so that a reader such as `head` cannot leave between two.
        sys.stdout.write(f"{(about or '').strip()}\n\n{describe_flags(groups)}\n")
        return 0
    _quieten_tensorflow()
    try:
        words = [word for word in argv if word != _DRY_RUN]
        parsed = parse_flags(words, groups, recipes=recipes, takes_arguments=takes_arguments)
        settings = [group for group in parsed if isinstance(group, Settings)]
        if _DRY_RUN in argv:
            print(format_flags(*settings), end="")
            return 0
        for group in settings:
            for message in idle_flags(group):
                warn(message)
        wants_onednn = any(isinstance(group, RunSettings) and group.onednn for group in parsed)
        if "tensorflow" not in sys.modules:
            _choose_kernels(wants_onednn)
        run(*parsed)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


def _choose_kernels(wants_onednn: bool) -> None:
    """Left to itself, TensorFlow turns oneDNN on for some processors only."""
    if not wants_onednn:
        os.environ.setdefault(ONEDNN_VARIABLE, "0")
        return
    os.environ[ONEDNN_VARIABLE] = "1"
    # It announces oneDNN while it is imported, whatever the log level.
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            importlib.import_module("tensorflow")
        finally:
            os.dup2(original.fileno(), 2)


def _quieten_tensorflow() -> None:
    """Hides TensorFlow's notices, unless the user has set its log level."""
    if "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        # A filter, because TensorFlow resets the level when it is imported.
        logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
