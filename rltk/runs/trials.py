"""The trials of a sweep: every choice of flags, on every seed."""

import contextlib
import dataclasses
import hashlib
import importlib
import io
import itertools
import math
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltk.__main__ import run as run_shipped
from rltk.errors import UserError, warn
from rltk.files import user_path
from rltk.runs.ray_instance import import_ray
from rltk.settings import SweepSettings

MAX_TRIALS = 10_000
FLAGS_FILE = "trial.cfg"
Main = Callable[[Sequence[str]], int]
_RANGE = re.compile(r"(uniform|log|int)\((.*),(.*)\)", re.IGNORECASE)
_AUTOMATIC_THREADS = re.compile(r"^--threads=-1$", re.MULTILINE)
_USER_CODE = re.compile(r"^--\w+=(.*,)?[\w./-]+:[^\W\d]", re.MULTILINE)
# A backslash escapes only a quote or a space, and not even those where it ends a value.
_KEPT_BACKSLASH = re.compile(r"""\\(?=[^"' ]|["']?(\s*$|\||\s+(-|\w+=)))""")


@dataclasses.dataclass(frozen=True)
class Trial:
    """One run: its group's `label`, its `folder` inside the sweep's, and a whole flagfile."""

    label: str
    folder: Path
    flags: str


def plan_trials(main: Main, flagfiles: Sequence[str], settings: SweepSettings) -> list[Trial]:
    """The same trials for the same settings. `main` checks the flags of each, and runs nothing.

    A trial that has started in `settings.logdir` keeps its values, as any resumed run does, and
    the other seeds of its group take them too.
    """
    common, choices = _words("flags", settings.flags), _choices(settings, len(flagfiles) or 1)
    for word in (*common, *choices[0]):
        if (name := _name(word)) in ("seed", "logdir"):
            raise UserError(f"the sweep sets each trial's --{name}")
    stems, trials = [Path(name).stem for name in flagfiles], list[Trial]()
    notices: dict[str, None] = {}
    for flagfile in flagfiles or [""]:
        stem = Path(flagfile).stem if stems.count(Path(flagfile).stem) == 1 else flagfile
        first, is_resumed = len(trials), False
        for choice in choices:
            label = " ".join([stem, *(flag[2:] for flag in choice)]).strip() or "default"
            words = [f"--flagfile={flagfile}"] * bool(flagfile) + common + choice
            folders = [Path(_folder_name(label), f"seed-{seed}") for seed in settings.seeds]
            stored = [_stored_words(settings.logdir, folder) for folder in folders]
            shared: list[str] = next(filter(None, stored), [])
            is_resumed |= bool(shared)
            for seed, folder, own in zip(settings.seeds, folders, stored, strict=True):
                status, flags, said = _dry_run(main, [*(own or shared), *words, f"--seed={seed}"])
                if status:
                    cause = said.strip().rpartition("\nerror: ")[2].removeprefix("error: ")
                    raise UserError(f"{label}: {cause}")
                notices |= dict.fromkeys(said.splitlines())
                # A trial keeps to its cores, and its flags must say so to repeat it elsewhere.
                flags = _AUTOMATIC_THREADS.sub(f"--threads={settings.cpus_per_trial}", flags)
                trials.append(Trial(label, folder, flags))
        if is_resumed:
            _warn_of_differences(trials[first:], {"seed", *map(_name, choices[0])})
    for notice in notices:
        print(notice, file=sys.stderr)
    return list(dict.fromkeys(trials))


def can_share_processes(main: Main, trials: Sequence[Trial]) -> bool:
    """Whether a trial leaves nothing in its process that could change the next one.

    The user's own code may keep state in its modules, and oneDNN is chosen once for a process.
    """
    is_shipped = getattr(main, "func", None) is run_shipped
    kernels = {"--onednn=true" in trial.flags.split() for trial in trials}
    has_user_code = any(_USER_CODE.search(trial.flags) for trial in trials)
    return is_shipped and len(kernels) == 1 and not has_user_code


def has_run_with(main: Main, run: Path, flags: str) -> bool:
    """Whether the trial in `run` last succeeded with the values of the flagfile `flags`."""
    if not (path := run / FLAGS_FILE).is_file():
        return False
    if path.read_bytes() == flags.encode():
        return True
    # An older rltk spelled values otherwise, and had fewer flags. The command reads them anew.
    return _dry_run(main, [f"--flagfile={path}", f"--logdir={run}"])[:2] == (0, flags)


def _stored_words(logdir: str, folder: Path) -> list[str]:
    """The words that give a command the values of the trial in `folder`, if it has started."""
    run = user_path(logdir) / folder
    if logdir and any(run.glob("checkpoints/*.npz")):
        return [f"--logdir={run}"]
    # A finished trial may have no checkpoint, or its owner may have deleted them.
    if logdir and (run / FLAGS_FILE).is_file() and (run / "result.json").is_file():
        return [f"--flagfile={run / FLAGS_FILE}"]
    return []


def _warn_of_differences(trials: list[Trial], varied: set[str]) -> None:
    lines = [set(trial.flags.splitlines()) for trial in trials]
    if names := set(map(_name, set.union(*lines) - set.intersection(*lines))) - varied:
        warn(
            f"the trials also differ in --{', --'.join(sorted(names))}, because those that have "
            "started keep their own values; set each in --flags to compare like with like"
        )


def _name(word: str) -> str:
    return word.lstrip("-").partition("=")[0].lower().replace("-", "_")


def _words(flag: str, text: str) -> list[str]:
    """Splits as a shell does, but keeps backslashes, such as those of Windows paths."""
    try:
        words = shlex.split(_KEPT_BACKSLASH.sub("\0", text))
    except ValueError as error:
        raise UserError(f"--{flag}={text}: {error}") from None
    return [word.replace("\0", "\\") for word in words]


def _choices(settings: SweepSettings, flagfiles: int) -> list[list[str]]:
    """The flags that `--vary` gives each group."""
    pairs = [word.lstrip("-").partition("=") for word in _words("vary", settings.vary)]
    varied = {name: text for name, sign, text in pairs if sign}
    if len(varied) < len(pairs):
        raise UserError(f"--vary={settings.vary}: expected name=values, once for each name")
    grid = [text.split("|") for text in varied.values()]
    count = (settings.samples or math.prod(map(len, grid))) * flagfiles * len(settings.seeds)
    if count > MAX_TRIALS:
        raise UserError(f"the sweep has {count:,} trials, and the limit is {MAX_TRIALS:,}")
    if settings.samples:
        random = np.random.RandomState(settings.search_seed)
        domains = [_domain(text) for text in varied.values()]
        rows: Any = [
            [x.sample(random_state=random) for x in domains] for _ in range(settings.samples)
        ]
    elif ranges := [text for text in varied.values() if _RANGE.fullmatch(text)]:
        raise UserError(f"--vary: {ranges[0]} needs --samples")
    else:
        rows = itertools.product(*grid)
    texts = ([f"{x:.4g}" if isinstance(x, float) else x for x in row] for row in rows)
    return [[f"--{name}={x}" for name, x in zip(varied, row, strict=True)] for row in texts]


def _domain(text: str) -> Any:
    import_ray()
    tune = importlib.import_module("ray.tune")
    if not (match := _RANGE.fullmatch(text)):
        return tune.choice(text.split("|"))
    kind = match[1].lower()
    try:
        low, high = map(int if kind == "int" else float, match.groups()[1:])
        if not (0 if kind == "log" else -math.inf) < low < high < math.inf:
            raise ValueError("the ends must rise, and a log's must be above 0")
    except ValueError as error:
        raise UserError(f"--vary: {text}: {error}") from None
    if kind == "int":
        return tune.randint(low, high + 1)
    return (tune.loguniform if kind == "log" else tune.uniform)(low, high)


def _dry_run(main: Main, words: list[str]) -> tuple[int, str, str]:
    """The exit status, the flagfile that was printed, and any warnings or error."""
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        status = main([*words, "--dry_run"]) or 0
    return status, out.getvalue(), errors.getvalue()


def _folder_name(label: str) -> str:
    """Safe on any file system. The digest parts labels that differ only in what was dropped."""
    name = re.sub(r"[^a-z0-9_.=-]+", "_", label.lower()).strip("._")[:80]
    return name if name == label else f"{name}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
