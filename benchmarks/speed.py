"""Compare rltk's training speed with Stable-Baselines3 and rejax. Use an idle machine.

Each peer is installed once, in a virtual environment of its own. rltk and the peer then take
turns at the same work on the CPU. A ratio is of median steps per second, with the peer at the
better of one thread and all cores. rltk's speed includes logging; neither includes compiling.
"""

import os
import platform
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.runners import PeerSettings, Timing, time_rltk
from benchmarks.workloads import WORKLOADS, Workload
from rltk.errors import UserError
from rltk.settings import run_command, setting

# After the first round, a thread setting this far behind the best is not run again.
_CONTENDER_SHARE = 0.7
_COLUMNS = (
    "Workload",
    "Driver",
    "Peer",
    "rltk steps/s",
    "Peer steps/s",
    "Ratio",
    "Compile s (rltk, peer)",
    "Start-up and exit s (rltk, peer)",
)


class SpeedSettings(PeerSettings):
    """The benchmark."""

    only: str = setting(
        "all",
        "The work to time.",
        choices=("all", *dict.fromkeys(work.group or work.method for work in WORKLOADS)),
    )
    scale: float = setting(1.0, "Multiplies the length of every run.", minimum=0.2)


def run(settings: SpeedSettings) -> None:
    folder = settings.folder
    workloads = [work for work in WORKLOADS if settings.only in ("all", work.group or work.method)]
    versions = [peer.set_up(folder) for peer in dict.fromkeys(work.peer for work in workloads)]
    rows = [row for workload in workloads for row in _compare(workload, folder, settings)]

    print()
    for row in (_COLUMNS, ["---"] * len(_COLUMNS), *rows):
        print(f"| {' | '.join(row)} |")
    machine = f"{_cores()} cores, {platform.system()} {platform.machine()}"
    print(f"\nMedians of {settings.repeats} on {machine}; {'; '.join(versions)}.")
    print("rltk's start-up and exit include one evaluation episode and exporting the policy.")
    for caveat in dict.fromkeys(work.caveat for work in workloads if work.caveat):
        print(caveat)


def _compare(workload: Workload, folder: Path, settings: SpeedSettings) -> list[list[str]]:
    """Alternates rltk and the peer, and gives one row of the table for each driver."""
    ours: dict[str, list[Timing]] = {driver: [] for driver in workload.driver_steps}
    theirs: dict[int, list[Timing]] = {threads: [] for threads in (1, _cores())}
    for seed in range(settings.repeats):
        print(f"{workload.label}: round {seed + 1} of {settings.repeats}", flush=True)
        for driver, steps in workload.driver_steps.items():
            flags = _flags(workload, steps * settings.scale, seed) | {"driver": driver}
            ours[driver].append(time_rltk(workload.method, flags))
            _report(f"rltk {driver}", ours[driver][-1], workload, flags)
        flags = _flags(workload, workload.peer_steps * settings.scale, seed)
        for threads, timings in theirs.items():
            timings.append(workload.peer.time(folder, workload.method, flags, threads))
            _report(_peer_label(workload, threads), timings[-1], workload, flags)
        if seed == 0:
            bar = _CONTENDER_SHARE * max(map(_speed, theirs.values()))
            theirs = {threads: runs for threads, runs in theirs.items() if _speed(runs) >= bar}

    threads = max(theirs, key=lambda threads: _speed(theirs[threads]))
    return [
        [workload.label, driver, _peer_label(workload, threads), *_cells(timings, theirs[threads])]
        for driver, timings in ours.items()
    ]


def _flags(workload: Workload, steps: float, seed: int) -> dict[str, Any]:
    return workload.flags | {"steps": round(steps), "seed": seed}


def _report(name: str, timing: Timing, workload: Workload, flags: dict[str, Any]) -> None:
    """Prints one measurement, and stops if the run did not do the agreed work."""
    updates = "" if timing.updates is None else f" and {timing.updates:,} updates"
    print(
        f"  {name}: {timing.steps_per_second:,.0f} steps/s; {flags['steps']:,} steps{updates} in "
        f"{timing.train_seconds:.1f} s; compile {timing.compile_seconds:.1f} s; "
        f"start-up and exit {timing.other_seconds:.1f} s",
        flush=True,
    )
    expected = workload.updates(flags)
    # Libraries differ by a round in when the warm-up ends.
    if timing.updates is not None and abs(timing.updates - expected) > 2 + 0.01 * expected:
        raise UserError(f"{name} made {timing.updates:,} updates; the work has {expected:,}")


def _cells(*sides: list[Timing]) -> list[str]:
    ours, theirs = map(_speed, sides)
    compiling = [statistics.median(run.compile_seconds for run in runs) for runs in sides]
    other = [statistics.median(run.other_seconds for run in runs) for runs in sides]
    seconds = [f"{pair[0]:.1f}, {pair[1]:.1f}" for pair in (compiling, other)]
    return [f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x", *seconds]


def _speed(timings: list[Timing]) -> float:
    return statistics.median(timing.steps_per_second for timing in timings)


def _peer_label(workload: Workload, threads: int) -> str:
    return f"{workload.peer.name}, {threads} thread{'s' * (threads != 1)}"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(run, [SpeedSettings], argv, about=__doc__)


if __name__ == "__main__":
    sys.exit(main())
