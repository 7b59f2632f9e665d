"""Check that a larger replay costs no speed, and a longer run no memory. Needs Linux."""

import resource
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.runners import run_rltk
from benchmarks.workloads import DQN
from rltk.settings import Settings, run_command, setting

_REPLAY_STEPS = {"compiled": 1_200_000, "host": 40_000}
_RECIPES = (("dqn", "compiled", 100_000), ("ppo", "host", 150_000))


class GrowthSettings(Settings):
    """The benchmark."""

    only: str = setting("all", "What to measure.", choices=("all", "replay", "memory"))
    repeats: int = setting(3, "Runs behind each median speed.", minimum=1)


def _time_replay(driver: str, steps: int, repeats: int) -> None:
    speeds: dict[int, list[float]] = {10_000: [], 1_000_000: []}
    for seed in range(repeats):
        for size, found in speeds.items():
            flags = DQN | {"driver": driver, "steps": steps, "replay_size": size, "seed": seed}
            found.append(run_rltk("dqn", flags).result["steps_per_second"])
    small, large = map(statistics.median, speeds.values())
    print(f"{driver}: {small:,.0f} steps/s with 1e4, {large:,.0f} with 1e6: {large / small:.0%}")


def _peak_mebibytes(method: str, flags: dict[str, Any]) -> float:
    run_rltk(method, flags)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def run(settings: GrowthSettings) -> None:
    if settings.only != "memory":
        for driver, steps in _REPLAY_STEPS.items():
            _time_replay(driver, steps, settings.repeats)
    if settings.only != "replay":
        for method, driver, usual in _RECIPES:
            for steps in (usual, 10 * usual):
                flags = {"flagfile": f"{method}_cartpole.cfg", "driver": driver, "steps": steps}
                # The peak is over all of a process's children, so each run gets a new parent.
                with ProcessPoolExecutor(1) as pool:
                    peak = pool.submit(_peak_mebibytes, method, flags | {"eval_every": usual // 10})
                print(f"{method}, {driver}, {steps:,} steps: {peak.result():.0f} MiB", flush=True)


if __name__ == "__main__":
    sys.exit(run_command(run, [GrowthSettings], about=__doc__))
