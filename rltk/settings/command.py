"""The frame around every command: absl.app, help, plain errors and exit statuses."""

import contextlib
import pkgutil
import signal
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, SupportsIndex

from absl import app, flags

from rltk.errors import Interrupted, UserError, collecting_warnings, warn
from rltk.files import user_path
from rltk.settings.base import Settings
from rltk.settings.flagfile import format_flags
from rltk.settings.flags import CommandLine, borrowed_absl_flags, global_flags
from rltk.settings.help import describe_flags, idle_flags
from rltk.settings.resuming import keep_stored_values, resumable_flags
from rltk.settings.runs import RunSettings
from rltk.settings.startup import choose_kernels, quieten_tensorflow, tune_tensorflow

_HELP = {"-h", "-?", "-help", "--help", "--helpshort", "--helpfull"}
# Only absl.app acts on these.
_DEBUGGING = (app.PDB_POST_MORTEM, app.RUN_WITH_PDB, app.RUN_WITH_PROFILING, app.PROFILE_FILE)


class Command:
    """A program whose flags are the fields of `groups`. Call it to run it.

    Args:
        run: Takes one instance of each group. Import TensorFlow inside it, so that `--help` and
            mistakes in the flags get an answer at once.
        groups: `Settings` classes, with the command's own defaults. Kept as `groups`.
        about: The text that `--help` starts with.
        recipes: A folder in which `--flagfile` also looks.
        takes_arguments: Whether words that are not flags are allowed. If so, `run` also gets
            their list.
    """

    def __init__(
        self,
        run: Callable[..., object],
        groups: Sequence[type[Settings]],
        *,
        about: str | None = None,
        recipes: Path | None = None,
        takes_arguments: bool = False,
    ) -> None:
        self.groups = tuple(groups)
        self._run, self._about = run, (about or "").strip()
        self._recipes, self._takes_arguments = recipes, takes_arguments

    __name__ = "main"

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A shipped command goes to another process by name, as a function does."""
        for name, module in list(sys.modules.items()):
            is_shipped = name.startswith("experiments.")
            if is_shipped and getattr(module, "main", None) is self:
                return pkgutil.resolve_name, (f"{name}:main",)
        return super().__reduce_ex__(protocol)

    def __call__(self, argv: Sequence[str] | None = None) -> int:
        """Runs, and returns 0, or 2 after a `UserError`, or 128 + the signal that stopped it.

        Without `argv` the command is the program: it reads `sys.argv`, also takes the program's
        other absl flags, and runs in `absl.app`. With `argv` it leaves absl's flags as they were.
        """
        debug = _debug_flag()
        try:
            if argv is None:
                self._main(sys.argv[1:], [*global_flags(), debug], is_program=True)
            else:
                with borrowed_absl_flags() as shared:
                    self._main(argv, [*shared, debug], is_program=False)
        except UserError as error:
            if debug.value:
                traceback.print_exception(error)
            print(f"error: {error}", file=sys.stderr)
            return 2
        except Interrupted as stop:
            print(stop, file=sys.stderr)
            return 128 + stop.signal_number
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 128 + signal.SIGINT
        return 0

    def settings(self, *argv: str) -> list[Any]:
        """The settings that these flags would run with. Without any, the command's defaults."""
        with borrowed_absl_flags() as shared:
            line = self._read(argv, self._groups_for(argv), [*shared, _debug_flag()])
            return line.settings(self._takes_arguments)

    def _groups_for(self, argv: Sequence[str]) -> Sequence[type[Settings]]:
        """A command whose flags depend on another flag overrides this."""
        return self.groups

    def _peek(self, argv: Sequence[str], groups: Sequence[type[Settings]]) -> dict[str, Any]:
        """The values that `argv` gives the flags of `groups`. Other flags are passed over."""
        # Any warning is left to the full reading.
        with collecting_warnings(quiet=True):
            line = self._read(argv, groups, [], known_only=True)
        return {name: flag.value for name, flag in line.flags.items()}

    def _stored_flags(self, folder: Path) -> Mapping[str, str]:
        """The flags that a `--logdir` supplies, where the command line does not."""
        resumes = any(issubclass(group, RunSettings) for group in self.groups)
        return resumable_flags(folder) if resumes else {}

    def _read(
        self,
        argv: Sequence[str],
        groups: Sequence[type[Settings]],
        shared: Sequence[flags.Flag],
        known_only: bool = False,
    ) -> CommandLine:
        dry_run = flags.BooleanFlag("dry_run", False, "Print the flags, and stop.")
        line = CommandLine(argv, groups, [dry_run, *shared], self._recipes, known_only)
        logdir = line.flags["logdir"].value if "logdir" in line.flags else ""
        stored = self._stored_flags(user_path(logdir)) if logdir else {}
        if stored and (overruled := keep_stored_values(line, stored)):
            warn(
                f"the run in {logdir} keeps its own {' '.join(overruled)}, not the recipe's; to "
                "change a flag, give it after the recipe"
            )
        return line

    @collecting_warnings()
    def _main(self, argv: Sequence[str], shared: list[flags.Flag], is_program: bool) -> None:
        quieten_tensorflow()
        if _HELP & set(argv):
            self._print_help(argv)
            return
        line = self._read(argv, self._groups_for(argv), shared)
        parsed = line.settings(self._takes_arguments)
        settings = [group for group in parsed if isinstance(group, Settings)]
        if line.flag_values["dry_run"].value:
            print(format_flags(*settings), end="")
            return
        for group in settings:
            for message in idle_flags(group, line.mentions):
                warn(message)
        if flags.FLAGS["only_check_args"].value:
            return
        tune_tensorflow()
        choose_kernels(any(isinstance(group, RunSettings) and group.onednn for group in settings))
        if is_program or any(flags.FLAGS[holder.name].value for holder in _DEBUGGING):
            _run_in_absl(lambda: self._run(*parsed))
        else:
            self._run(*parsed)

    def _print_help(self, argv: Sequence[str]) -> None:
        groups: Sequence[type[Settings]] = self.groups
        # Someone whose flags are wrong needs help most.
        with contextlib.suppress(UserError):
            groups = self._groups_for([word for word in argv if word not in _HELP])
        more = f"\n{flags.FLAGS.get_help()}" if "--helpfull" in argv else ""
        # One write, so that a reader such as `head` cannot leave between two.
        sys.stdout.write(f"{self._about}\n\n{describe_flags(groups)}{more}\n")


def run_command(
    run: Callable[..., object],
    groups: Sequence[type[Settings]],
    argv: Sequence[str] | None = None,
    *,
    about: str | None = None,
    recipes: Path | None = None,
    takes_arguments: bool = False,
) -> int:
    """Makes a `Command`, runs it on `argv`, and returns its exit status."""
    return Command(run, groups, about=about, recipes=recipes, takes_arguments=takes_arguments)(argv)


def _debug_flag() -> flags.Flag:
    return flags.BooleanFlag("debug", False, "Print the traceback of an error.")


def _run_in_absl(run: Callable[[], object]) -> None:
    def main(_: object) -> None:
        try:
            run()
        except UserError as error:
            # A post mortem then opens in the user's own code, not where rltk reported on it.
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise error.with_traceback(cause.__traceback__) from error.__cause__

    try:
        app.run(main, flags_parser=lambda _: flags.FLAGS.mark_as_parsed())
    except SystemExit as end:
        if end.code:
            raise
