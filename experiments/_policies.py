"""What `evaluate` and `export` share: finding the policy that their flags name."""

import contextlib
import importlib
from pathlib import Path
from typing import Any

from rltk.__main__ import AGENTS
from rltk.errors import UserError
from rltk.files import policy_folder, user_path
from rltk.runs.folder import checkpoint_paths
from rltk.settings import Settings, setting


class PolicySettings(Settings):
    """Which policy."""

    logdir: str = setting(
        "",
        "A run folder, or an exported policy's. A run that is stopped or still going gives its "
        "newest checkpoint.",
    )
    checkpoint: str = setting(
        "", "Use this checkpoint instead: a file, a step that --logdir has kept, or latest."
    )


def chosen_policy(
    settings: PolicySettings, sample: bool = False
) -> contextlib.AbstractContextManager[Path]:
    """The folder of its SavedModel, for as long as the block lasts."""
    path = _find(settings)
    from rltk.training.export import saved_policy

    return saved_policy(path, sample, _rebuild)


def _find(settings: PolicySettings) -> Path:
    wanted, folder = settings.checkpoint.lower(), user_path(settings.logdir)
    if wanted and wanted != "latest" and not wanted.isdecimal():
        if not (path := user_path(settings.checkpoint)).is_file():
            raise UserError(f"--checkpoint={settings.checkpoint}: there is no such file")
        return path
    if not settings.logdir:
        raise UserError("--logdir must name the run")
    paths = reversed(checkpoint_paths(folder / "checkpoints"))
    kept = {int(x.stem.removeprefix("step-")): x for x in paths}
    if not wanted:
        if not (kept or folder.is_file() or policy_folder(folder).is_dir()):
            raise UserError(f"{folder} holds no exported policy, and no checkpoint yet")
        return folder
    step = max(kept, default=-1) if wanted == "latest" else int(wanted)
    if step not in kept:
        steps = ", ".join(map(str, kept)) or "none"
        raise UserError(f"--checkpoint={wanted}: the steps in {folder} are {steps}")
    return kept[step]


def _rebuild(manifest: dict[str, Any]) -> str:
    if manifest["command"] not in AGENTS or manifest["flags"]["env"].startswith("<"):
        return ""
    command = importlib.import_module(f".{manifest['command']}", __package__).main
    return command.policy_graph(manifest["flags"])
