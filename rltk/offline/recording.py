"""Keeping what a saved policy plays, as a file of transitions or a Minari dataset."""

import dataclasses
from typing import Any

import gymnasium
import numpy as np

from rltk.data.transitions import MAX_BYTES, write_transitions
from rltk.envs import EnvSource, EnvSpec
from rltk.envs.transition_columns import column_names
from rltk.errors import UserError
from rltk.files import PathLike, user_path
from rltk.graph import Transition
from rltk.graph.nests import pack_leaves
from rltk.memory import free_memory
from rltk.offline import minari_datasets
from rltk.offline.dataset import COPIES_IN_MEMORY, Dataset
from rltk.runs.display import say
from rltk.settings import EnvSettings
from rltk.training.evaluation import Played
from rltk.training.saved import play_policy


def record_policy(
    path: PathLike, source: EnvSource, episodes: int, output: PathLike, **options: Any
) -> Played:
    """Plays the policy, run or checkpoint at `path`, and writes every step to `output`.

    `output` is an `.npz` file of transitions, or the id of a new Minari dataset. `options` are
    those of `rltk.training.score_policy`. Returns a named tuple with the episodes' `returns`.
    """
    output = str(output)
    is_file = output.lower().endswith(".npz")
    if not (is_file or minari_datasets.is_id(output)):
        raise UserError(
            f"--record={output}: give an .npz file, or a Minari id such as cartpole/expert-v0"
        )
    if is_file and not user_path(output).parent.is_dir():
        raise UserError(f"--record={output}: its folder does not exist")
    if not is_file:
        minari_datasets.require_new(output)
    steps = _Steps(source.spec)
    played = play_policy(path, source, episodes, on_step=steps.add, **options)
    dataset, spec = steps.as_dataset(), source.spec
    if is_file:
        spaces = spec.observation_space, spec.action_space
        write_transitions(place := user_path(output), dataset.columns, spaces=spaces)
    else:
        place = minari_datasets.write(dataset, output, _gymnasium_id(source.settings))
    say(f"Recorded {len(dataset):,} steps in {place}.")
    return played


class _Steps:
    """The steps of episodes that are played side by side."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec = dataclasses.replace(spec, info={})
        self._rows: list[list[np.ndarray]] = []
        self._size, self._limit = 0, min(MAX_BYTES, free_memory() // COPIES_IN_MEMORY)

    def add(self, row: Transition, episodes: np.ndarray) -> None:
        ends = np.float32(row.reward), row.terminated, row.truncated
        parts = (episodes, *row.timestep, *row.action, *ends, *row.next_timestep)
        self._rows.append([np.asarray(part)[episodes >= 0] for part in parts])
        self._size += sum(part.nbytes for part in self._rows[-1])
        if self._size > self._limit:
            raise UserError(
                f"the recording has passed {self._limit:,} bytes; lower --eval_episodes"
            )

    def as_dataset(self) -> Dataset:
        episodes, *columns = map(np.concatenate, zip(*self._rows, strict=True))
        self._rows.clear()
        order = np.argsort(episodes, kind="stable")
        steps = pack_leaves(self._spec.transition(), (column[order] for column in columns))
        return Dataset(column_names(steps), self._spec)


def _gymnasium_id(settings: EnvSettings) -> str | None:
    """The id, if `gymnasium.make` alone gives the environment that was played."""
    entry = gymnasium.registry.get(settings.env)
    is_plain = entry and str(entry.entry_point).startswith("gymnasium.")
    return settings.env if is_plain and settings == EnvSettings(env=settings.env) else None
