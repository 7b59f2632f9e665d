"""The replay in a run's checkpoint, as columns of transitions."""

import contextlib
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rltk.data.transitions import Columns
from rltk.envs import EnvSpec
from rltk.envs.spaces import spec_from_record
from rltk.envs.transition_columns import column_names
from rltk.errors import UserError, warn
from rltk.graph import TimeStep, Transition
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.types import Nest
from rltk.memory import require_memory
from rltk.offline.dataset import COPIES_IN_MEMORY
from rltk.runs.loading import Snapshot, read_checkpoint
from rltk.training.agent_job import SPEC

_COLUMN, _WRITTEN, _NEWEST = "replay/column_", "replay/written", "replay/newest"


def is_checkpoint(path: Path) -> bool:
    """Whether `path` is a checkpoint, and not some other `.npz` file."""
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "manifest.json" in archive.namelist()
    return False


def read_replay(path: Path, spec: EnvSpec | None) -> tuple[Columns, EnvSpec]:
    """The steps of each environment in turn, oldest first, and their spaces.

    `spec` serves for a run that did not record its own.
    """

    def wanted(manifest: dict[str, Any]) -> list[str]:
        layout = manifest["variables"]
        names = [x for x in layout if x.startswith(_COLUMN) or x in (_WRITTEN, _NEWEST)]
        if not names or "env" not in manifest["flags"]:
            raise UserError(
                f"{path} holds a {manifest['command']} run, which has no replay of an environment"
            )
        # Frame replay holds each observation once, and a dataset twice.
        size = sum(_bytes_of(layout[name]) for name in names) * (2 if _NEWEST in names else 1)
        require_memory(f"the replay of {path}", COPIES_IN_MEMORY * size, "use a smaller one")
        return names

    snapshot = read_checkpoint(path, wanted)
    flags = snapshot.manifest["flags"]
    if SPEC in snapshot.manifest:
        spec = spec_from_record(snapshot.manifest[SPEC])
    elif not spec:
        raise UserError(f"{path} does not record its spaces; give --env={flags['env']}")
    if flags.get("clip_rewards") == "true":
        warn(f"the replay of {path} holds clipped rewards")
    if flags.get("history", "1") != "1":
        warn(f"{path} learned from --history={flags['history']}, but a dataset gives single frames")
    try:
        steps = (_from_frames if _NEWEST in snapshot.values else _from_rows)(snapshot, spec)
    except (KeyError, IndexError) as error:
        raise UserError(f"the replay of {path} is not laid out as these spaces would be") from error
    return column_names(steps), spec


def _from_rows(snapshot: Snapshot, spec: EnvSpec) -> Transition:
    """Reads a `UniformSource`, which keeps neither time limits nor the mask of a step's start."""
    flags, step = snapshot.manifest["flags"], spec.transition()
    if not float(flags["gamma"]):
        raise UserError(
            f"{snapshot.path} has --gamma=0, so its replay does not show terminal states"
        )
    seen, mask = step.timestep.observation, step.timestep.action_mask
    stored = _stored(snapshot, (seen, step.action, step.reward, step.reward, seen, mask))
    written, capacity = int(snapshot.values[_WRITTEN]), len(stored[2])
    rows = np.arange(max(written - capacity, 0), written) % capacity
    rows = rows.reshape(-1, int(flags["num_envs"])).T.ravel()
    now, action, reward, discount, then, next_mask = map_leaves(lambda x: x[rows], stored)
    terminated, follows = discount == 0, np.ones(len(rows), bool)
    for before, after in zip(leaves(then), leaves(now), strict=True):
        follows[1:] &= (before[:-1] == after[1:]).all(tuple(range(1, after.ndim)))
    follows[1:] &= ~terminated[:-1]
    is_newest = (np.arange(len(rows)) + 1) % max(len(rows) // int(flags["num_envs"]), 1) == 0
    follows &= ~np.roll(is_newest, 1)
    truncated = ~(np.roll(follows, -1) | terminated | is_newest)
    if next_mask is not None:
        # At the start of an episode, nothing says what was allowed.
        mask = np.roll(next_mask, 1, 0) | ~follows[:, None]
    # Several actors' steps are mixed, so a break there need not open an episode. Nor need the
    # oldest step of a ring that has wrapped.
    first = (
        ~follows
        & (int(flags.get("actors", 0)) < 2)
        & ~(np.roll(is_newest, 1) & (written > capacity))
    )
    reached = TimeStep(then, None, next_mask)
    return Transition(TimeStep(now, first, mask), action, reward, terminated, truncated, reached)


def _from_frames(snapshot: Snapshot, spec: EnvSpec) -> Transition:
    """Reads a `FrameReplay`."""
    step, newest = spec.transition(), snapshot.values[_NEWEST][:, None]
    frame, flag = (step.timestep.observation, step.timestep.action_mask), step.terminated
    stored = _stored(snapshot, (frame, flag, flag, step.action, step.reward, flag))
    frames, first, has_step, action, reward, terminated = stored
    length = (len(first) - 2) // len(newest)
    slots, starts = newest + np.arange(1 - length, 0), length * np.arange(len(newest))[:, None]
    here, there = starts + slots % length, starts + (slots + 1) % length
    is_step = (slots >= 0) & has_step[here]
    here, there, is_open = here[is_step], there[is_step], (slots + 1 == newest)[is_step]
    (now, mask), (then, next_mask) = (
        map_leaves(lambda x, i=i: x[i], frames) for i in (here, there)
    )
    truncated = ~(has_step[there] | terminated[here] | is_open)
    return Transition(
        TimeStep(now, first[here], mask),
        map_leaves(lambda x: x[here], action),
        reward[here],
        terminated[here],
        truncated,
        TimeStep(then, None, next_mask),
    )


def _stored(snapshot: Snapshot, specs: Nest) -> Nest:
    """Replay's first columns, which are numbered by their place in `specs`."""
    columns = [snapshot.values[f"{_COLUMN}{index}"] for index in range(len(leaves(specs)))]
    for column, item in zip(columns, leaves(specs), strict=True):
        if list(column.shape[1:]) != item.shape.as_list():
            raise IndexError(column.shape)
    return pack_leaves(specs, columns)


def _bytes_of(layout: str) -> int:
    """From a manifest's description, such as `float32[100, 4]`."""
    dtype, _, shape = layout.removesuffix("]").partition("[")
    return np.dtype(dtype).itemsize * math.prod(int(size) for size in shape.split(",") if size)
