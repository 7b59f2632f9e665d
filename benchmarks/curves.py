"""Train each agent with its defaults, print the scores, and draw the curves of the agents' pages.

Example: python -m benchmarks.curves --only=dqn,ppo --pictures=docs/images/agents

Runs are kept, so an interrupted benchmark resumes and a finished one is only read.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

from benchmarks.scores import train
from rltk.__main__ import AGENTS
from rltk.errors import UserError
from rltk.reports import PlotSettings, compare_runs
from rltk.settings import Settings, run_command, setting
from rltk.settings.values import names_in


class CurveSettings(Settings):
    """The benchmark."""

    only: str = setting(",".join(AGENTS), "Which agents to run.")
    seeds: tuple[int, ...] = setting((30, 31, 32, 33, 34), "The seeds to run.", minimum=0)
    folder: str = setting("runs/curves", "Where the run folders go.")
    pictures: str = setting("runs/curves", "Where the curves go.")
    jobs: int = setting(2, "Runs at a time, each on one core.", minimum=1)


def _draw(runs: Path, steps: int, output: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        settings = PlotSettings(
            output=f"{scratch}/curve.png",
            ylabel="Training return",
            smooth_steps=steps // 20,
            width=4.5,
            height=2.6,
        )
        compare_runs([f"{runs.name}={runs}"], settings, note=lambda _: None)
        with Image.open(settings.output) as figure:
            figure.convert("RGB").reduce(2).quantize(32).save(output, optimize=True)


def _run(settings: CurveSettings) -> None:
    agents, folder = names_in(settings.only), Path(settings.folder)
    if unknown := set(agents) - set(AGENTS):
        raise UserError(f"--only: there is no {min(unknown)}")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with ProcessPoolExecutor(settings.jobs) as pool:
        runs = {x: [pool.submit(train, x, s, folder / x) for s in settings.seeds] for x in agents}
    Path(settings.pictures).mkdir(parents=True, exist_ok=True)
    print("\n| Command | Steps | Scores |\n| --- | --- | --- |")
    for agent, futures in runs.items():
        results = [future.result() for future in futures]
        if not all(results):
            raise UserError(f"a run of {agent} failed")
        scores = ", ".join(f"{result['eval_return_mean']:.4g}" for result in results)
        print(f"| `{agent}` | {results[0]['steps']:,} | {scores} |")
        _draw(folder / agent, results[0]["steps"], Path(settings.pictures, f"{agent}.png"))


if __name__ == "__main__":
    sys.exit(run_command(_run, [CurveSettings], about=__doc__))
