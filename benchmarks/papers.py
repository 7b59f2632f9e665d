"""Train the MuJoCo and Pong recipes, print their scores, and draw them beside the reference.

Example: python -m benchmarks.papers --only=ppo_Hopper,sac_Hopper

Runs are kept, so an interrupted benchmark resumes and a finished one is only read.
"""

import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image, ImageSequence

from benchmarks.scores import train
from experiments import evaluate
from rltk.errors import UserError
from rltk.reports import PlotSettings, compare_runs
from rltk.settings import Settings, run_command, setting
from rltk.settings.values import names_in
from rltk.tables import format_csv

# Tianshou's curves on the -v3 tasks (Weng et al., 2022): the step, and the mean and deviation of 10
# seeds. A deviation of 0 was not recorded.
_PPO_STEPS, _REPLAY_STEPS = (31e3, 92e3, 307e3, 1_013e3), (30e3, 100e3)
REFERENCE = {
    "ppo_HalfCheetah": (_PPO_STEPS, (12, 910, 3_927, 5_650), (0, 304, 996, 1_226)),
    "ppo_Hopper": (_PPO_STEPS, (258, 369, 884, 2_483), (0, 46, 298, 852)),
    "ppo_Walker2d": (_PPO_STEPS, (262, 363, 1_986, 3_410), (0, 59, 757, 686)),
    "ppo_Ant": (_PPO_STEPS, (1, 257, 933, 3_141), (0, 60, 233, 1_010)),
    "sac_HalfCheetah": (_REPLAY_STEPS, (3_525, 6_515), (501, 514)),
    "sac_Hopper": (_REPLAY_STEPS, (493, 2_614), (0, 991)),
    "td3_HalfCheetah": (_REPLAY_STEPS, (2_470, 5_336), (572, 377)),
}
PONG = "dqn_pong_fast"
_FILMED = {"ppo_HalfCheetah": "half_cheetah.gif", PONG: "pong.gif"}


class PaperSettings(Settings):
    """The benchmark."""

    only: str = setting(",".join([*REFERENCE, PONG]), "Which works to run.")
    seeds: tuple[int, ...] = setting((3, 4, 5), "The seeds to run.", minimum=0)
    folder: str = setting("runs/papers", "Where the run folders and the pictures go.")
    jobs: int = setting(2, "Runs at a time, each on one core.", minimum=1)


def recipe_and_flags(work: str) -> tuple[str, list[str]]:
    """How a work such as `sac_HalfCheetah` is run."""
    agent, _, task = work.partition("_")
    return (
        (PONG, []) if work == PONG else (f"{agent}_mujoco", [f"--env={task}-v5", "--eval_every=0"])
    )


def _draw(work: str, folder: Path, scratch: Path) -> Image.Image:
    agent, _, task = work.partition("_")
    points = scratch / f"{work}_reference.csv"
    if work in REFERENCE:
        rows = [["Tianshou", *point] for point in zip(*REFERENCE[work], strict=True)]
        points.write_text(format_csv(["label", "step", "value", "deviation"], rows), "utf-8")
    settings = PlotSettings(
        output=str(scratch / f"{work}.png"),
        title=f"{agent.upper()}, {'Pong' if work == PONG else task}",
        ylabel="Training return",
        reference_points=str(points) if work in REFERENCE else "",
        smooth_steps=40_000 if agent == "ppo" else 10_000,
        width=3.4,
        height=3.2,
    )
    compare_runs([f"rltk={folder / work}"], settings, note=lambda _: None)
    return Image.open(settings.output).reduce(2)


def _film(run: Path, output: Path, scratch: Path) -> None:
    """The start of an episode, small enough for a web page."""
    whole = scratch / output.name
    # MuJoCo's default camera stands still, and a runner soon leaves it.
    following = ["--eval_max_steps=60", '--env_kwargs={"camera_name": "track"}']
    flags = ["--eval_episodes=1", *(["--eval_max_steps=500"] if PONG in run.parts else following)]
    if evaluate.main([f"--logdir={run}", f"--gif={whole}", *flags]) or not whole.exists():
        return
    with Image.open(whole) as film:
        factor = -(-film.width // 200)
        first, *rest = (
            frame.convert("RGB").reduce(factor) for frame in ImageSequence.Iterator(film)
        )
        first.save(output, save_all=True, append_images=rest, duration=50, loop=0, optimize=True)


def _run(settings: PaperSettings) -> None:
    works, folder = names_in(settings.only), Path(settings.folder)
    if unknown := set(works) - {*REFERENCE, PONG}:
        raise UserError(f"--only: there is no {min(unknown)}")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with ProcessPoolExecutor(settings.jobs) as pool:
        runs = {}
        for work in works:
            recipe, flags = recipe_and_flags(work)
            runs[work] = [
                pool.submit(train, recipe, x, folder / work, *flags) for x in settings.seeds
            ]
    print("\n| Work | Steps | Scores | Mean | Reference | Minutes of training |")
    print("| --- | --- | --- | --- | --- | --- |")
    for work, futures in runs.items():
        results = [future.result() for future in futures]
        if not all(results):
            raise UserError(f"a run of {work} failed")
        scores, digits = [result["eval_return_mean"] for result in results], int(work == PONG)
        minutes = statistics.mean(result["train_seconds"] for result in results) / 60
        cells = [work, f"{results[0]['steps']:,}", "; ".join(f"{x:,.{digits}f}" for x in scores)]
        cells.append(f"{statistics.mean(scores):,.{digits}f}")
        cells += [f"{REFERENCE[work][1][-1]:,}" if work in REFERENCE else "", f"{minutes:.1f}"]
        print(f"| {' | '.join(cells)} |")

    with tempfile.TemporaryDirectory() as scratch:
        figures = [_draw(work, folder, Path(scratch)) for work in works]
        width, height = figures[0].size
        sheet = Image.new(
            "RGB", (min(len(figures), 4) * width, -(-len(figures) // 4) * height), "white"
        )
        for index, figure in enumerate(figures):
            sheet.paste(figure, (index % 4 * width, index // 4 * height))
        sheet.quantize(64).save(folder / "papers.png", optimize=True)
        for work in _FILMED.keys() & set(works):
            _film(
                folder / work / f"seed-{settings.seeds[0]}", folder / _FILMED[work], Path(scratch)
            )


if __name__ == "__main__":
    sys.exit(run_command(_run, [PaperSettings], about=__doc__))
