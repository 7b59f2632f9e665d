"""Policies as SavedModels, which plain TensorFlow 2 can load."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from rltk.agents import Policy
from rltk.envs import EnvSpec
from rltk.errors import UserError, describe_failure
from rltk.files import atomic_file, partial_path, remove_file, require_replaceable, writing
from rltk.graph import state_variable
from rltk.graph.sessions import open_session
from rltk.ownership import ledger_of
from rltk.runs.folder import SAVED_MODEL_FILES
from rltk.runs.variables import VariableStore
from rltk.training.acting import GreedyActor, Signature, greedy_signature

_ACT, _START = "serving_default", "initial_state"
Signatures = dict[str, tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]]
"""The inputs and the outputs of each, by name."""


def export_policy(
    make_policy: Callable[[EnvSpec, tf.Variable], Policy],
    spec: EnvSpec,
    values: dict[str, np.ndarray],
    path: Path,
    greedy: bool = True,
) -> None:
    """Builds a policy alone, gives its variables `values` by name, and saves it."""

    def build() -> Signatures:
        signature = greedy_signature(make_policy(spec, state_variable("step")), spec, greedy)
        start: Signatures = (
            {_START: ({}, signature.initial_state)} if signature.initial_state else {}
        )
        return {_ACT: (signature.inputs, signature.outputs)} | start

    export_model(build, values, path)


def export_model(
    build: Callable[[], Signatures], values: dict[str, np.ndarray], path: Path
) -> None:
    """Calls `build` in a new graph, gives its variables `values` by name, and saves it."""
    partial = partial_path(path.parent)
    with tf.Graph().as_default():
        definitions = {name: _definition(*tensors) for name, tensors in build().items()}
        store = VariableStore(tf.global_variables())
        with open_session(optimize=False) as session, writing(path):
            store.write(session, values)
            try:
                builder = tf.saved_model.Builder(str(partial))
                builder.add_meta_graph_and_variables(
                    session, [tf.saved_model.SERVING], definitions, strip_default_attrs=True
                )
                builder.save()
                _install(partial, path)
            except tf.errors.OpError as error:
                raise OSError(error.message.strip().splitlines()[-1]) from error
            finally:
                shutil.rmtree(partial, ignore_errors=True)


def remove_model(path: Path) -> None:
    """Deletes an exported model, but for any files that the user added to it."""
    for name in (*reversed(SAVED_MODEL_FILES), "flags.cfg"):
        remove_file(path / name)
    for folder in (path / "variables", path):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _install(source: Path, path: Path) -> None:
    """Copies a SavedModel file by file, which leaves the user's other files in `path`."""
    if ledger_of(path).strict:
        require_replaceable([path / name for name in SAVED_MODEL_FILES], "move it, and try again")
    # The graph goes first and comes last, so a kill never leaves it beside another's weights.
    remove_file(path / "saved_model.pb")
    for name in SAVED_MODEL_FILES:
        with (source / name).open("rb") as part, atomic_file(path / name) as file:
            shutil.copyfileobj(part, file)


def load_policy(path: Path, spec: EnvSpec) -> GreedyActor:
    """An exported policy, in a session of its own, for an environment with this `spec`."""
    if not (path / "saved_model.pb").is_file():
        raise UserError(f"{path} holds no exported policy; a run writes one when it finishes")
    with tf.Graph().as_default() as graph, tempfile.TemporaryDirectory() as scratch:
        session = open_session()
        try:
            # TensorFlow takes a checkpoint's path for a glob pattern.
            source = shutil.copytree(path, Path(scratch, "policy"))
            saved = _load(session, source)
        except Exception as error:
            session.close()
            raise UserError(
                f"the policy in {path} cannot be loaded: {describe_failure(error)}"
            ) from error
        act, start = saved.signature_def[_ACT], saved.signature_def[_START]
        parts = (
            {name: graph.get_tensor_by_name(info.name) for name, info in part.items()}
            for part in (act.inputs, act.outputs, start.outputs)
        )
        return GreedyActor(Signature(*parts), spec, session)


def _load(session: tf.Session, path: Path) -> tf.MetaGraphDef:
    """Does the work of `tf.saved_model.load`, whose v1 form prints a deprecation warning."""
    [saved] = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs
    tf.import_graph_def(saved.graph_def, name="")
    if (saver := saved.saver_def).restore_op_name:
        prefix = str(path / "variables" / "variables")
        session.run(saver.restore_op_name, {saver.filename_tensor_name: prefix})
    return saved


def _tensor_info(tensor: tf.Tensor) -> tf.TensorInfo:
    tensor = tf.convert_to_tensor(tensor)
    dtype, shape = tensor.dtype.as_datatype_enum, tensor.shape.as_proto()
    return tf.TensorInfo(name=tensor.name, dtype=dtype, tensor_shape=shape)


def _definition(inputs: dict[str, tf.Tensor], outputs: dict[str, tf.Tensor]) -> object:
    def describe(tensors: dict[str, tf.Tensor]) -> dict[str, object]:
        return {name: _tensor_info(value) for name, value in tensors.items()}

    return tf.saved_model.build_signature_def(
        describe(inputs), describe(outputs), tf.saved_model.PREDICT_METHOD_NAME
    )
