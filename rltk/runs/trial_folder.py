"""The files that a sweep adds to a trial's run folder, and those that another node sends to it."""

import contextlib
import re
import traceback
from pathlib import Path

from rltk.files import remove_file, require_replaceable, write_text, writing
from rltk.ownership import UNPROVEN, Ledger, file_digest, owning
from rltk.runs.folder import record_failure
from rltk.runs.trials import FLAGS_FILE, Main, Trial, has_run_with

_ASKED, _OUTPUT, _RESULT, _FAILURE = f".{FLAGS_FILE}", "output.txt", "result.json", "failure.txt"
# If one of these has changed since it was recorded, a copy is kept.
_EDITABLE = (FLAGS_FILE, _OUTPUT)
_RELEASED_FLAGS = re.compile(rb"(--\w+=.*\n)+")


def is_finished(main: Main, run: Path, trial: Trial) -> bool:
    """Whether `run` holds the result of the trial's flags."""
    has_result = (run / _RESULT).exists() and not (run / _FAILURE).exists()
    return has_result and has_run_with(main, run, trial.flags)


def require_room(run: Path) -> None:
    """Refuses a folder in which the sweep would change a file that rltk did not write."""
    with owning(run, _EDITABLE) as ledger, writing(run):
        flagfiles = [path for path in (run / _ASKED, run / FLAGS_FILE) if path.is_file()]
        # Version 0.1 kept no record, but always left its output beside one of these.
        if flagfiles and (run / _OUTPUT).is_file() and not ledger.knows(run / _OUTPUT):
            found = dict.fromkeys((*flagfiles, run / _OUTPUT, run / _FAILURE), UNPROVEN)
            for path in flagfiles:
                if _RELEASED_FLAGS.fullmatch(path.read_bytes()):
                    found[path] = file_digest(path)
            ledger.record({path: digest for path, digest in found.items() if path.is_file()})
        names = (_ASKED, FLAGS_FILE, _OUTPUT, _FAILURE)
        require_replaceable((run / name for name in names), "choose another --logdir")


def run_in(run: Path, main: Main, trial: Trial) -> None:
    """Runs the command, and keeps what it printed. `trial.cfg` appears only once it succeeds."""
    with owning(run):
        if not (run / _OUTPUT).exists():
            write_text(run / _OUTPUT, "")
        write_text(run / _ASKED, trial.flags)
    with (
        (run / _OUTPUT).open("a", 1, "utf-8", "backslashreplace") as output,
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            status = main([f"--flagfile={run / _ASKED}", f"--logdir={run}"]) or 0
        except Exception:
            status = 1
            traceback.print_exc()
    if status == 0:
        with owning(run, _EDITABLE):
            remove_file(run / _FAILURE)
            write_text(run / FLAGS_FILE, trial.flags)
            remove_file(run / _ASKED)
    elif status < 128:
        record_failure(run, last_words(run))


def last_words(run: Path) -> str:
    """The last line that the trial printed."""
    output = (run / _OUTPUT).read_text("utf-8", "replace") if (run / _OUTPUT).exists() else ""
    return output.strip().rpartition("\n")[2].removeprefix("error: ")


def must_run_in_place(run: Path) -> bool:
    """Whether `run` holds state, or anyone else's file, that arriving files might replace."""
    ledger = Ledger(run)
    has_state = (run / _RESULT).exists() or any(run.glob("checkpoints/*.npz"))
    return has_state or not all(map(ledger.knows, files_to_send(run)))


def files_to_send(run: Path) -> list[Path]:
    """The flags mark a run as begun, so they go first; the result marks it as finished."""
    order = {run / "flags.cfg": -1, run / _RESULT: 1}
    files = filter(Path.is_file, run.rglob("[!.]*"))
    return sorted(files, key=lambda path: order.get(path, 0))


def receive(run: Path, path: Path, partial: Path, piece: bytes, is_last: bool) -> None:
    """Adds a piece to `partial`, which becomes the file `path` in `run` once it is whole."""
    with owning(run, _EDITABLE) as ledger, writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("ab") as file:
            file.write(piece)
        if is_last:
            if path == run / _RESULT:
                remove_file(run / _FAILURE)
            ledger.make_way(path)
            ledger.record({path: file_digest(partial)})
            partial.replace(path)
