"""Free memory and usable cores, on made-up machines."""

import os
import types

import psutil
import pytest

from rltk import memory
from rltk.errors import UserError

GIB = 2**30
V2 = "0::/job/step", "30 1 0:26 / {}/v2 rw shared:4 - cgroup2 cgroup2 rw"
V1 = (
    "5:memory:/job/step\n4:cpu,cpuacct:/job/step\n3:cpuset:/other\n0::/",
    "31 1 0:27 / {0}/memory rw - cgroup cgroup rw,memory\n"
    "32 1 0:28 / {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct",
)
DOCKER = "5:memory:/docker/a b", "31 1 0:27 /docker/a\\040b {}/memory ro - cgroup cgroup rw,memory"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes a machine of 64 cores and 100 GiB, with these cgroups and files."""
    monkeypatch.setattr(memory, "_PROC", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    free = types.SimpleNamespace(available=100 * GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)

    def make(layout, files):
        files = files | {"cgroup": layout[0], "mountinfo": layout[1].format(tmp_path)}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return make


@pytest.mark.parametrize(
    ("layout", "files", "free"),
    [
        (V2, {"v2/job/step/memory.max": "max", "v2/other/memory.max": GIB}, 100),
        (V2, {"v2/job/step/memory.max": GIB, "v2/job/step/memory.current": 2 * GIB}, 0),
        (
            V2,
            {
                "v2/job/step/memory.max": 6 * GIB,
                "v2/job/step/memory.current": GIB,
                "v2/job/memory.max": 8 * GIB,
                "v2/job/memory.current": 7 * GIB,
                "v2/job/memory.stat": f"anon {GIB}\ninactive_file {GIB}\nactive_file {GIB}",
            },
            3,
        ),
        (
            V1,
            {
                "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": 8 * GIB,
                "memory/job/memory.usage_in_bytes": 7 * GIB,
                "memory/job/memory.stat": f"inactive_file 5\ntotal_inactive_file {GIB}",
            },
            2,
        ),
        (DOCKER, {"memory/memory.limit_in_bytes": 4 * GIB}, 4),
    ],
)
def test_free_memory_is_the_least_room_in_any_cgroup(machine, layout, files, free):
    machine(layout, files)
    memory.require_memory("replay", free * GIB, "lower it")
    with pytest.raises(UserError, match=f"but {free}.0 GiB is free; lower it"):
        memory.require_memory("replay", free * GIB + 1, "lower it")


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux's limits")
@pytest.mark.parametrize(("kind", "use"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_free_memory_is_within_what_is_left_of_a_ulimit(machine, kind, use):
    process, kind = psutil.Process(), getattr(psutil, kind)
    before = process.rlimit(kind)
    process.rlimit(kind, (getattr(process.memory_info(), use) + GIB, before[1]))
    try:
        free = memory.free_memory()
    finally:
        process.rlimit(kind, before)
    assert free == pytest.approx(GIB, rel=0.1)


@pytest.mark.parametrize(
    ("layout", "files", "cores"),
    [
        (V2, {"v2/job/step/cpu.max": "max 100000"}, 64),
        (V2, {"v2/job/step/cpu.max": "800000 100000", "v2/job/cpu.max": "400000 100000"}, 4),
        (V2, {"v2/cpu.max": "50000 100000"}, 1),
        (V2, {"v2/cpu.max": "9900000 100000"}, 64),
        (V1, {"cpu/job/cpu.cfs_quota_us": 200000, "cpu/job/cpu.cfs_period_us": 50000}, 4),
        (V1, {"cpu/job/cpu.cfs_quota_us": -1, "cpu/job/cpu.cfs_period_us": 50000}, 64),
    ],
)
def test_usable_cores_keep_to_the_affinity_and_every_quota(machine, layout, files, cores):
    machine(layout, files)
    assert memory.usable_cores() == cores
