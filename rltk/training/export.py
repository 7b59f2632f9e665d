"""Policies as SavedModels: from a run's variables, or from any of its checkpoints."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Policy
from rltk.envs import EnvSpec
from rltk.errors import UserError, warn
from rltk.files import PathLike, policy_folder, user_path
from rltk.graph import state_variable
from rltk.graph.sessions import open_session
from rltk.runs import saved_model
from rltk.runs.conversion import convert_policy
from rltk.runs.display import say
from rltk.runs.loading import read_checkpoint
from rltk.runs.saved_model import SERVING, Signatures
from rltk.training.acting import (
    SAMPLER,
    GreedyActor,
    Signature,
    greedy_signature,
    sampling_signature,
)

MakePolicy = Callable[[EnvSpec, tf.Variable], Policy]
GRAPH = "policy_graph"
"""The entry of a checkpoint's manifest that holds what `policy_graph` gives."""
_START = "initial_state"


def policy_graph(make_policy: MakePolicy, spec: EnvSpec, greedy: bool = True) -> str:
    """The graph of a policy alone, as text. With it, a checkpoint needs no code to act."""

    def build() -> Signatures:
        policy = make_policy(spec, state_variable("step"))
        signature = greedy_signature(policy, spec, greedy, with_sampler=True)
        signatures = {SERVING: (signature.inputs, signature.outputs)}
        if signature.initial_state:
            signatures[_START] = {}, signature.initial_state
        return signatures

    return saved_model.graph_as_text(build)


def export_policy(graph: str, values: dict[str, np.ndarray], path: Path) -> None:
    """Saves a `policy_graph`, with the `values` of its variables by name."""
    saved_model.export_model(functools.partial(saved_model.build_from_text, graph), values, path)


def load_policy(path: Path, spec: EnvSpec, sample: bool = False) -> GreedyActor:
    """An exported policy, in a session of its own, for an environment with this `spec`."""
    with tf.Graph().as_default() as graph, contextlib.ExitStack() as stack:
        session = stack.enter_context(contextlib.closing(open_session()))
        signatures = saved_model.load_model(session, path)
        if SERVING not in signatures:
            raise UserError(f"the model in {path} is no policy")
        signature = Signature(*signatures[SERVING], signatures.get(_START, ({}, {}))[1])
        if not (chosen := sampling_signature(signature, graph) if sample else signature):
            raise UserError(f"the policy in {path} was exported without its stochastic form")
        actor = GreedyActor(chosen, spec, session)
        stack.pop_all()
        return actor


@contextlib.contextmanager
def saved_policy(
    path: Path, sample: bool = False, rebuild: Callable[[dict[str, Any]], str] | None = None
) -> Iterator[Path]:
    """The SavedModel of `path`: a policy's folder, a checkpoint or a run folder.

    A finished run gives its export, and any other run its newest checkpoint.

    Args:
        path: Where the policy is.
        sample: Whether the stochastic policy is needed.
        rebuild: Gives the `policy_graph` for a manifest without one, or else an empty string.
    """
    exported = policy_folder(path)
    model = exported / "saved_model.pb"
    is_run = (path / "checkpoints").is_dir() and exported != path
    is_current = model.is_file() and (path / "result.json").exists()
    if is_current and sample:
        is_current = SAMPLER.encode() in model.read_bytes()
    if is_current or not (is_run or path.is_file()):
        yield exported
        return

    snapshot = read_checkpoint(path, lambda x: saved_model.variables_in(x.get(GRAPH, "")))
    graph = snapshot.manifest.get(GRAPH, "")
    if not graph and rebuild and (graph := rebuild(snapshot.manifest)):
        snapshot = read_checkpoint(snapshot.path, lambda _: saved_model.variables_in(graph))
    if not graph and model.is_file():
        if not (path / "result.json").exists():
            warn(f"{exported} dates from before the run's latest steps")
        yield exported
        return
    if not graph or set(saved_model.variables_in(graph)) - snapshot.values.keys():
        raise UserError(
            f"{snapshot.path} holds no policy that can be rebuilt; resume the run, which exports "
            "one when it finishes"
        )
    say(f"Using the checkpoint of step {snapshot.step:,}.")
    with tempfile.TemporaryDirectory() as scratch:
        export_policy(graph, snapshot.values, Path(scratch, "policy"))
        yield Path(scratch, "policy")


def export_run(path: PathLike, output: PathLike) -> float:
    """Writes the policy of a run folder, checkpoint or exported policy to `output`.

    `output` is an `.onnx` or `.tflite` file, or else a folder for a SavedModel. It is first run on
    random inputs in its own runtime, and refused unless it agrees with the original. Returns the
    largest difference in an output.
    """
    with saved_policy(user_path(str(path))) as source:
        return convert_policy(source, user_path(str(output)))
