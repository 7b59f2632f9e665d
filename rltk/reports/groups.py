"""Turning the arguments of `plot` into labelled groups of runs."""

import collections
import dataclasses
import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from rltk.errors import UserError
from rltk.reports.runs import METRICS_FILE, Run, is_run_folder, read_run

# Runs that differ only in these flags are repeats of one experiment.
_INCIDENTAL_FLAGS = {"seed", "logdir", "steps", "log_every", "checkpoint_every", "threads"}
_RUN_NUMBER = re.compile(r"(^|[\W_]+)(seed|run|s)[\W_]?\d+$|[\W_]*\d[\d_-]*$")


class Counts(NamedTuple):
    """How many runs a group has, and how many of those did not finish."""

    runs: int
    failed: int
    unfinished: int


@dataclasses.dataclass(frozen=True)
class Group:
    """Runs that are summarised together."""

    label: str
    runs: list[Run]

    @property
    def counts(self) -> Counts:
        statuses = [run.status for run in self.runs]
        return Counts(len(statuses), statuses.count("failed"), statuses.count("unfinished"))

    def differing_flags(self) -> list[str]:
        """The flags, other than the seed and bookkeeping, on which the runs disagree."""
        known = [run.flags for run in self.runs if run.flags]
        names = {name for flags in known for name in flags} - _INCIDENTAL_FLAGS
        return sorted(name for name in names if len({flags.get(name) for flags in known}) > 1)


def find_groups(arguments: Sequence[str], note: Callable[[str], None] = print) -> list[Group]:
    """Reads the runs that `arguments` name.

    `LABEL=PATH,PATH` is one group, and a repeated label adds to it. Without a label, a folder of
    runs is a group, and run folders whose names differ only in a final number share a group if
    their flags agree. A path may be a glob. `note` hears of each match that holds no run.
    """
    members: dict[tuple[str, Path | None], dict[Path, Run]] = collections.defaultdict(dict)
    loose = set()
    for argument in arguments:
        label, paths = _parse(argument)
        for path in paths:
            folders = _run_folders(path)
            if not folders:
                note(f"Skipped {path}: it is not a run folder, and has none directly inside.")
                continue
            whole = Path(os.path.abspath(path))
            key = (label, None) if label else (whole.name, whole)
            if not label and folders == [path]:
                key = (_RUN_NUMBER.sub("", whole.name) or whole.parent.name, whole.parent / "*")
                loose.add(key)
            members[key].update({folder.resolve(): read_run(folder) for folder in folders})
        if label and (label, None) not in members:
            raise UserError(f"found no run folder in {argument}")
    if not members:
        raise UserError('found no run folder; name some, as in "DQN=runs/dqn_*" "Double=runs/a"')

    groups: list[tuple[Group, Path | None]] = []
    for (label, place), runs in members.items():
        group = Group(label, list(runs.values()))
        groups += _split_loose(group) if (label, place) in loose else [(group, place)]
    # Folders that share a name are told apart by their paths.
    uses = collections.Counter(group.label for group, _ in groups)
    return [
        Group(os.path.relpath(place), group.runs) if place and uses[group.label] > 1 else group
        for group, place in groups
    ]


def _split_loose(group: Group) -> list[tuple[Group, Path]]:
    """Keeps numbered runs together only if they are repeats: `lr_1` and `lr_2` may not be."""
    folders = [Path(os.path.abspath(run.folder)) for run in group.runs]
    if len(folders) > 1 and not group.differing_flags():
        return [(group, folders[0].parent / f"{group.label}*")]
    pairs = zip(group.runs, folders, strict=True)
    return [(Group(folder.name, [run]), folder) for run, folder in pairs]


def _parse(argument: str) -> tuple[str, list[Path]]:
    """The label and paths. Both may contain `=`, so the first reading that finds files wins."""
    signs = [match.start() for match in re.finditer("=", argument)]
    for sign in (-1, *signs):
        label, text = argument[: max(sign, 0)].strip(), argument[sign + 1 :]
        parts = [part.strip() for part in text.split(",") if part.strip()]
        for patterns in ([text], parts):
            found = [_matches(pattern) for pattern in patterns]
            if found and all(found):
                return label, [path for paths in found for path in paths]
    absent = [part for part in parts if not _matches(part)]
    raise UserError(f"nothing matches {(absent or [text])[0]!r} in the argument {argument!r}")


def _matches(pattern: str) -> list[Path]:
    pattern = os.path.expanduser(pattern)
    names = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
    return [path.parent if path.name == METRICS_FILE else path for path in map(Path, names)]


def _run_folders(path: Path) -> list[Path]:
    try:
        if is_run_folder(path):
            return [path]
        return sorted(filter(is_run_folder, path.iterdir())) if path.is_dir() else []
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from error
