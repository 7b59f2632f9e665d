"""Compare rltk's training speed with Stable-Baselines3, SBX and rejax. Use an idle machine.

Each peer is installed once, in a virtual environment of its own. rltk and the peer then take
turns at the same work on the CPU. A ratio is of median steps per second, with the peer at the
better of one thread and all cores. rltk's speed includes logging; neither includes compiling.
Then whole processes are timed: against the peers from a cold start, and against the release.
"""

import os
import platform
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks import cold_start, whole_runs
from benchmarks.runners import Peer, PeerSettings, Timing, time_rltk
from benchmarks.workloads import WORKLOADS, Workload
from rltk.errors import UserError
from rltk.settings import run_command, setting
from rltk.settings.values import names_in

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
_WHOLE_PROCESSES: dict[str, Callable[[PeerSettings], None]] = {
    "cold_start": cold_start.run,
    "command": whole_runs.time_command,
    "sweep": whole_runs.time_sweep,
    "memory": whole_runs.compare_memory,
}
_NAMES = [*(work.name for work in WORKLOADS), *_WHOLE_PROCESSES]


class SpeedSettings(PeerSettings):
    """The benchmark."""

    only: str = setting("all", f"The works to time, with commas: {', '.join(_NAMES)}.")
    scale: float = setting(1.0, "Multiplies the length of every run.", minimum=0.2)


def run(settings: SpeedSettings) -> None:
    names = _NAMES if settings.only == "all" else names_in(settings.only)
    if unknown := set(names) - set(_NAMES):
        raise UserError(f"--only: there is no work {min(unknown)}; choose from {', '.join(_NAMES)}")
    if workloads := [work for work in WORKLOADS if work.name in names]:
        _print_table(workloads, settings)
    for name, measure in _WHOLE_PROCESSES.items():
        if name in names:
            measure(settings)


def _print_table(workloads: list[Workload], settings: SpeedSettings) -> None:
    folder = settings.folder
    peers = dict.fromkeys(peer for work in workloads for peer in work.peer_steps)
    versions = [peer.set_up(folder) for peer in peers]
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
    """Alternates rltk and the peers, and gives a row of the table for each driver and peer."""
    ours: dict[str, list[Timing]] = {driver: [] for driver in workload.driver_steps}
    theirs: dict[Peer, dict[int, list[Timing]]] = {
        peer: {threads: [] for threads in (1, _cores())} for peer in workload.peer_steps
    }
    for seed in range(settings.repeats):
        print(f"{workload.label}: round {seed + 1} of {settings.repeats}", flush=True)
        for driver, steps in workload.driver_steps.items():
            flags = _flags(workload, steps * settings.scale, seed) | {"driver": driver}
            # A run of a usual length compiles its updates, so a shortened one must too.
            ours[driver].append(time_rltk(workload.method, flags | {"compile_updates": "always"}))
            _report(f"rltk {driver}", ours[driver][-1], workload, flags)
        for peer, runs in theirs.items():
            flags = _flags(workload, workload.peer_steps[peer] * settings.scale, seed)
            for threads, timings in runs.items():
                timings.append(peer.time(folder, workload.method, flags, threads))
                _report(_peer_label(peer, threads), timings[-1], workload, flags)
            if seed == 0:
                bar = _CONTENDER_SHARE * max(map(_speed, runs.values()))
                theirs[peer] = {threads: x for threads, x in runs.items() if _speed(x) >= bar}

    rows = []
    for peer, runs in theirs.items():
        threads, best = max(runs.items(), key=lambda item: _speed(item[1]))
        label = _peer_label(peer, threads)
        rows += [[workload.label, x, label, *_cells(timings, best)] for x, timings in ours.items()]
    return rows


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
    return [f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}x", *seconds]


def _speed(timings: list[Timing]) -> float:
    return statistics.median(timing.steps_per_second for timing in timings)


def _peer_label(peer: Peer, threads: int) -> str:
    return f"{peer.name}, {threads} thread{'s' * (threads != 1)}"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(run, [SpeedSettings], argv, about=__doc__)


if __name__ == "__main__":
    sys.exit(main())
