"""Reading a checkpoint from outside its run, which may still be going."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError, warn
from rltk.files import PathLike, user_path
from rltk.runs.checkpoints import Damaged, open_checkpoint
from rltk.runs.folder import checkpoint_paths
from rltk.runs.migration import fits
from rltk.runs.variables import describe_variables


class Snapshot(NamedTuple):
    """The checkpoint at `path`: its `manifest`, and some of its `values` by name."""

    path: Path
    manifest: dict[str, Any]
    values: dict[str, np.ndarray]

    @property
    def step(self) -> int:
        return self.manifest["progress"]["step"]

    def misfits(self, variables: Sequence[tf.Variable]) -> dict[str, str]:
        """Why each of `variables` cannot be loaded from it, by name; empty if all can."""
        saved, reasons = self.manifest["variables"], {}
        for name, layout in describe_variables(list(variables)).items():
            if name not in saved:
                reasons[name] = f"{name} (absent)"
            elif not fits(saved[name], layout):
                reasons[name] = f"{name} ({saved[name]}, not {layout})"
        return reasons

    def assign(self, session: tf.Session, variables: Sequence[tf.Variable]) -> None:
        """Feeds each variable's initialiser, so a finalised graph is no obstacle."""
        # One at a time, since a target network shares its initial value with the online one.
        for variable in variables:
            initializer = variable.initializer
            session.run(initializer, {initializer.inputs[1]: self.values[variable.op.name]})


def read_checkpoint(path: Path, wanted: Callable[[dict[str, Any]], Iterable[str]]) -> Snapshot:
    """A checkpoint file, or a run folder's newest whole one, with the values that are `wanted`.

    `wanted` takes the manifest and gives names. Those that the checkpoint lacks are left out.
    """
    tried: dict[Path, Damaged] = {}
    # A run deletes its old checkpoints as it goes, so the folder is listed anew for each try.
    while untried := [x for x in _candidates(path) if x not in tried]:
        try:
            with open_checkpoint(untried[0]) as (manifest, arrays):
                values = {name: arrays[name].read() for name in wanted(manifest) if name in arrays}
        except Damaged as error:
            tried[untried[0]] = error
            continue
        for damaged in filter(Path.exists, tried):
            warn(f"{damaged} is damaged ({tried[damaged]}); using {untried[0].name}")
        return Snapshot(untried[0], manifest, values)
    causes = "; ".join(f"{x.name} is damaged, or no checkpoint ({y})" for x, y in tried.items())
    raise UserError(f"{path}: {causes or 'no checkpoint is there'}")


def load_checkpoint(
    session: tf.Session, path: PathLike, variables: Sequence[tf.Variable] | None = None
) -> int:
    """Sets variables of your own session from a checkpoint, by name. Returns its step.

    Args:
        session: Its variables need not be initialised.
        path: A checkpoint file, or a run folder for its newest.
        variables: By default, all the graph's global variables.

    Raises:
        UserError: If one of them is absent or has another shape. Then none is changed.
    """
    if variables is None:
        variables = session.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    if not variables:
        raise UserError("load_checkpoint: there are no variables to load; build the network first")
    names = [variable.op.name for variable in variables]
    snapshot = read_checkpoint(user_path(str(path)), lambda _: names)
    if misfits := snapshot.misfits(variables):
        raise UserError(
            f"{snapshot.path} cannot give {', '.join(misfits.values())}. Pass only the `variables` "
            f"that it has: {', '.join(snapshot.manifest['variables'])}"
        )
    snapshot.assign(session, variables)
    return snapshot.step


def _candidates(path: Path) -> list[Path]:
    return [path] if path.is_file() else checkpoint_paths(path / "checkpoints")
