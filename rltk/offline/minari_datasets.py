"""Reading and writing Minari datasets, through the minari package."""

import re
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from rltk.data.transitions import Columns
from rltk.envs import EnvSpec
from rltk.envs.spaces import map_space, require_usable, space_parts
from rltk.envs.transition_columns import column_names
from rltk.errors import UserError, describe_failure, missing_extra
from rltk.graph import TimeStep, Transition
from rltk.graph.nests import map_leaves
from rltk.memory import require_memory
from rltk.offline.dataset import COPIES_IN_MEMORY, Dataset


def is_id(text: str) -> bool:
    """Whether `text` has the form of a dataset's id, `namespace/name-v0`."""
    return bool(re.fullmatch(r"([-\w]{2,}/)*[-\w]+-v\d+", text))


def read(source: Path | str) -> tuple[Columns, EnvSpec]:
    """The transitions and spaces of a dataset's folder, or of the local one with this id."""
    root = source if isinstance(source, Path) else _folder_of(source)
    folder = root if (root / "metadata.json").is_file() else root / "data"
    if not (folder / "metadata.json").is_file():
        raise UserError(
            f"{root} has neither a run's checkpoints nor a Minari dataset's metadata.json"
            + f"; to fetch it, run: minari download {source}" * isinstance(source, str)
        )
    try:
        return _read(folder)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"Minari cannot read {source}: {describe_failure(error)}") from error


def require_new(dataset_id: str) -> None:
    """Raises `UserError` unless a dataset with this id can be written."""
    if (folder := _folder_of(dataset_id)).exists():
        raise UserError(f"the Minari dataset {dataset_id} already exists, in {folder}")


def write(dataset: Dataset, dataset_id: str, env_id: str | None = None) -> Path:
    """Writes whole episodes as a new local dataset, without JPEG, and returns its folder."""
    require_new(dataset_id)
    minari, spec, data = _minari(), dataset.spec, dataset.transitions()
    starts, episodes = np.flatnonzero(dataset.columns["first"]).tolist(), []
    for start, stop in zip(starts, [*starts[1:], len(dataset)], strict=True):
        steps = map_leaves(lambda column, rows=slice(start, stop): column[rows], data)
        now, then = steps.timestep._replace(first=None), steps.next_timestep
        seen = map_leaves(lambda x, y: np.concatenate([x, y[-1:]]), now, then)
        episodes.append(
            minari.data_collector.EpisodeBuffer(
                observations=map_space(_in_own_dtype, spec.observation_space, seen.observation),
                actions=map_space(_in_own_dtype, spec.action_space, steps.action),
                rewards=steps.reward,
                terminations=steps.terminated,
                truncations=steps.truncated,
                infos={"action_mask": seen.action_mask} if spec.masked else None,
            )
        )
    try:
        with warnings.catch_warnings():
            # It asks for an author, an address and a link, which only the user can give.
            warnings.simplefilter("ignore", UserWarning)
            minari.create_dataset_from_buffers(
                dataset_id,
                episodes,
                env=env_id,
                observation_space=spec.observation_space,
                action_space=spec.action_space,
                jpeg_encoding=False,
            )
    except BaseException as error:
        # Half a dataset would block its id.
        shutil.rmtree(_folder_of(dataset_id), ignore_errors=True)
        if not isinstance(error, Exception):
            raise
        raise UserError(f"Minari cannot write {dataset_id}: {describe_failure(error)}") from error
    return _folder_of(dataset_id)


def _read(folder: Path) -> tuple[Columns, EnvSpec]:
    minari = _minari()
    stated = minari.dataset.minari_storage.MinariStorage.read_raw_metadata(folder)
    if not {"observation_space", "action_space"} <= stated.keys():
        # Minari would make the environment that the dataset names, and so import any module.
        raise UserError(f"{folder / 'metadata.json'} does not state its spaces")
    dataset = minari.MinariDataset(folder)
    require_usable(spec := EnvSpec(dataset.observation_space, dataset.action_space))
    parts = 2 * space_parts(spec.observation_space) + space_parts(spec.action_space)
    size = dataset.total_steps * sum(int(np.prod(x.shape)) * x.dtype.itemsize for x in parts)
    require_memory(f"the dataset in {folder}", COPIES_IN_MEMORY * size, "use fewer of its episodes")
    episodes = [_columns_of(episode) for episode in dataset.iterate_episodes() if len(episode)]
    if not episodes:
        raise UserError(f"the dataset in {folder} has no steps")
    return {
        name: np.concatenate([x.pop(name) for x in episodes]) for name in list(episodes[0])
    }, spec


def _columns_of(episode: Any) -> Columns:
    seen = TimeStep(episode.observations, None, (episode.infos or {}).get("action_mask"))
    now, then = (map_leaves(lambda x, rows=rows: x[rows], seen) for rows in np.s_[:-1, 1:])
    now = now._replace(first=np.arange(len(episode)) == 0)
    ends = episode.terminations, episode.truncations
    return column_names(Transition(now, episode.actions, episode.rewards, ends[0], ends[1], then))


def _in_own_dtype(space: Any, values: np.ndarray) -> np.ndarray:
    return values.astype(space.dtype)


def _folder_of(dataset_id: str) -> Path:
    return _minari().storage.get_dataset_path(dataset_id)


def _minari() -> Any:
    try:
        import minari
    except ImportError as error:
        raise missing_extra("a Minari dataset", "minari") from error
    return minari
