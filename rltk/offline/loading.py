"""Finding what `--data` names, and the spaces of data that do not state them."""

import re

import numpy as np
from gymnasium import spaces

from rltk.data.transitions import MAX_BYTES, Columns, observed_names, read_spaces, read_transitions
from rltk.envs import EnvSpec
from rltk.errors import UserError, warn
from rltk.files import PathLike, user_path
from rltk.memory import free_memory
from rltk.offline import minari_datasets
from rltk.offline.dataset import COPIES_IN_MEMORY, Dataset, for_environment
from rltk.offline.run_replay import is_checkpoint, read_replay

_MOST_CHOICES = 2**16


def load_dataset(data: PathLike, spec: EnvSpec | None = None) -> Dataset:
    """Reads a file of transitions, a Minari dataset, or the replay of a run.

    Args:
        data: The `.npz` file; the Minari dataset's folder or local id; or a run folder or one of
            its checkpoints.
        spec: The spaces that the data must fit. By default they are the data's own, or are guessed
            from a file that states none.
    """
    path = user_path(str(data))
    if (path / "checkpoints").is_dir() or is_checkpoint(path):
        columns, own = read_replay(path, spec)
    elif path.is_file():
        columns = read_transitions(
            path, max_bytes=min(MAX_BYTES, free_memory() // COPIES_IN_MEMORY)
        )
        stated = read_spaces(path)
        own = EnvSpec(stated[0], stated[1]) if stated else spec or _guess_spec(columns)
    elif path.is_dir() or minari_datasets.is_id(str(data)):
        columns, own = minari_datasets.read(path if path.is_dir() else str(data))
    else:
        raise UserError(
            f"--data={data}: there is no such file or folder, and it is no Minari id such as "
            "cartpole/expert-v0"
        )
    if spec and own.action_space != spec.action_space:
        warn(
            f"{data} has actions in {own.action_space}, and the environment in {spec.action_space}"
        )
    try:
        return for_environment(columns, spec) if spec else Dataset(columns, own)
    except UserError as error:
        raise UserError(f"{data}{' does not fit the environment' * bool(spec)}: {error}") from None


def _guess_spec(columns: Columns) -> EnvSpec:
    parts = {
        name.removeprefix("observation_"): _guess_observations(
            columns[name], columns[f"next_{name}"]
        )
        for name in observed_names(columns)
    }
    observations: spaces.Space = spaces.Dict(parts)
    if list(parts) == ["observation"] and "observation" in columns:
        observations = parts["observation"]
    elif parts.keys() == set(map(str, range(len(parts)))):
        observations = spaces.Tuple([parts[str(index)] for index in range(len(parts))])
    actions = _guess_actions(columns)
    described = re.sub(r"\s+", " ", str(actions))
    warn(f"the data state no spaces, so actions are taken to be in {described}; --env settles it")
    return EnvSpec(observations, actions)


def _guess_observations(now: np.ndarray, then: np.ndarray) -> spaces.Space:
    if now.dtype == np.uint8 and now.ndim > 1:
        return spaces.Box(0, 255, now.shape[1:], np.uint8)
    if now.dtype.kind in "iu" and now.ndim == 1:
        return _choices(min(now.min(), then.min()), max(now.max(), then.max()), "observation")
    return spaces.Box(-np.inf, np.inf, now.shape[1:])


def _guess_actions(columns: Columns) -> spaces.Space:
    action = columns["action"]
    if "action_mask" in columns:
        return spaces.Discrete(columns["action_mask"].shape[-1])
    if action.size == len(action) and (action % 1 == 0).all():
        return _choices(action.min(), action.max(), "action")
    action = action.reshape(len(action), *(action.shape[1:] or [1])).astype(np.float32)
    return spaces.Box(np.minimum(action.min(0), -1), np.maximum(action.max(0), 1))


def _choices(least: float, greatest: float, name: str) -> spaces.Discrete:
    start = min(int(least), 0)
    if (count := int(greatest) + 1 - start) > _MOST_CHOICES:
        raise UserError(
            f"column {name} holds whole numbers up to {greatest}, too many for a Discrete space; "
            "give its space with --env"
        )
    return spaces.Discrete(count, start=start)
