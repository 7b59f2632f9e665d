"""Train shipped recipes over several seeds, and print their scores as a Markdown table.

Example: python -m benchmarks.scores dqn_cartpole dqn_acrobot --seeds=0,1,2,3,4

A command's own name, such as dqn, stands for its defaults.
Runs are kept, so an interrupted benchmark resumes and a finished one is only read.
"""

import contextlib
import csv
import importlib
import io
import json
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from experiments import RECIPES
from rltk.errors import UserError
from rltk.memory import usable_cores
from rltk.settings import Settings, run_command, setting


class ScoreSettings(Settings):
    """The benchmark. Name the recipes as arguments."""

    seeds: tuple[int, ...] = setting((0, 1, 2), "The seeds to run.", minimum=0)
    folder: str = setting("runs/scores", "Where the run folders go.")
    jobs: int = setting(2, "Runs at a time.", minimum=1)
    flags: str = setting(
        "", "Further flags, with spaces, in which {seed} is the run's. Use a new --folder."
    )
    metrics: str = setting(
        "eval_return_mean,last_return_mean", "Entries of result.json to show, or train_return."
    )


def command_for(recipe: str) -> str:
    """The command that a recipe, named `<command>_<task>`, belongs to."""
    names = [path.stem for path in RECIPES.parent.glob("[a-z]*.py")]
    if recipe in names:
        return recipe
    matches = [name for name in names if recipe.startswith(f"{name}_")]
    if not matches or not (RECIPES / f"{recipe}.cfg").exists():
        raise UserError(f"{recipe} is not a shipped recipe")
    return max(matches, key=len)


def train(recipe: str, seed: int, folder: Path, *flags: str) -> dict[str, Any]:
    """The result of a run under `folder`, trained unless it has finished; empty if it fails."""
    logdir = folder / f"seed-{seed}"
    flags = tuple(flag.replace("{seed}", str(seed)) for flag in flags)
    _require_same_flags(logdir, flags)
    if not (logdir / "result.json").exists():
        name = command_for(recipe)
        words = [f"--flagfile={recipe}.cfg"] * (recipe != name)
        words += [f"--seed={seed}", f"--logdir={logdir}", *flags]
        command = importlib.import_module(f"experiments.{name}")
        with contextlib.redirect_stderr(io.StringIO()) as messages:
            status = command.main(words)
        if status:
            print(f"{logdir}: {messages.getvalue().splitlines()[-1]}", flush=True)
            return {}
    return json.loads((logdir / "result.json").read_text("utf-8")) | _training_return(logdir)


def _require_same_flags(logdir: Path, flags: tuple[str, ...]) -> None:
    """A finished run is only read, so other flags would get its scores without a word."""
    record, text = logdir.with_suffix(".flags"), " ".join(flags)
    if not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(text, "utf-8")
    elif (before := record.read_text("utf-8")) != text:
        raise UserError(f"{logdir} was run with {before or 'no further flags'}; use a new --folder")


def read_metrics(logdir: Path) -> list[dict[str, str]]:
    """The rows of a run's metrics.csv."""
    with (logdir / "metrics.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _training_return(logdir: Path) -> dict[str, float]:
    """An agent's `train_return`: the mean over the last rows of metrics that hold 100 episodes."""
    total = episodes = 0.0
    for row in reversed(read_metrics(logdir)):
        if row.get("episode_return") and row.get("episodes") and episodes < 100:
            total += float(row["episode_return"]) * float(row["episodes"])
            episodes += float(row["episodes"])
    return {"train_return": total / episodes} if episodes else {}


def _run(settings: ScoreSettings, recipes: list[str]) -> None:
    recipes = [recipe.removesuffix(".cfg") for recipe in recipes]
    if not [command_for(recipe) for recipe in recipes]:
        raise UserError("name at least one recipe, such as dqn_cartpole")
    folder, flags = Path(settings.folder), settings.flags.split()
    # Runs side by side share the cores.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, usable_cores() // settings.jobs)))
    # A worker imports TensorFlow once for all its runs, so its first recipe decides --onednn.
    with ProcessPoolExecutor(settings.jobs) as pool:
        runs = {
            recipe: [pool.submit(train, recipe, s, folder / recipe, *flags) for s in settings.seeds]
            for recipe in recipes
        }
    print(f"\n| Recipe | Score | Seeds {', '.join(map(str, settings.seeds))} | Median |")
    print("| --- | --- | --- | --- |")
    for recipe, futures in runs.items():
        for metric in settings.metrics.split(","):
            scores = [future.result().get(metric) for future in futures]
            if found := [score for score in scores if score is not None]:
                cells = ", ".join("failed" if score is None else f"{score:.4g}" for score in scores)
                print(f"| `{recipe}` | {metric} | {cells} | {statistics.median(found):.4g} |")


if __name__ == "__main__":
    sys.exit(run_command(_run, [ScoreSettings], about=__doc__, takes_arguments=True))
