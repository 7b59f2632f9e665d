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
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltk.errors import UserError
from rltk.settings import SweepSettings
from rltk.training.cluster.instance import import_ray

MAX_TRIALS = 10_000
Main = Callable[[Sequence[str]], int]
_RANGE = re.compile(r"(uniform|log|int)\((.*),(.*)\)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Trial:
    """One run: its group's `label`, its `folder` inside the sweep's, and a whole flagfile."""

    label: str
    folder: Path
    flags: str


def plan_trials(main: Main, flagfiles: Sequence[str], settings: SweepSettings) -> list[Trial]:
    """The same trials for the same settings. `main` checks the flags of each, and runs nothing."""
    common, choices = _words("flags", settings.flags), _choices(settings, len(flagfiles) or 1)
    for word in (*common, *choices[0]):
        if (name := word.lstrip("-").partition("=")[0].lower()) in ("seed", "logdir"):
            raise UserError(f"the sweep sets each trial's --{name}")
    stems, trials = [Path(name).stem for name in flagfiles], []
    for flagfile, choice in itertools.product(flagfiles or [""], choices):
        stem = Path(flagfile).stem if stems.count(Path(flagfile).stem) == 1 else flagfile
        label = " ".join([stem, *(flag[2:] for flag in choice)]).strip() or "default"
        words = [f"--flagfile={flagfile}"] * bool(flagfile) + common + choice
        for seed in settings.seeds:
            flags = _resolved(main, [*words, f"--seed={seed}"], label)
            trials.append(Trial(label, Path(_folder_name(label), f"seed-{seed}"), flags))
    return list(dict.fromkeys(trials))


def _words(flag: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"--{flag}={text}: {error}") from None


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


def _resolved(main: Main, words: list[str], label: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        status = main([*words, "--dry_run"])
    if status:
        raise UserError(f"{label}: {out.getvalue().strip().removeprefix('error: ')}")
    return out.getvalue()


def _folder_name(label: str) -> str:
    """Safe on any file system. The digest parts labels that differ only in what was dropped."""
    name = re.sub(r"[^a-z0-9_.=-]+", "_", label.lower()).strip("._")[:80]
    return name if name == label else f"{name}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
