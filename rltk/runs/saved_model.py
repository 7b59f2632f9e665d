"""SavedModels, which plain TensorFlow 2 can load."""

import base64
import contextlib
import shutil
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from rltk.errors import UserError, describe_failure
from rltk.files import atomic_file, partial_path, remove_file, require_replaceable, writing
from rltk.graph.sessions import open_session
from rltk.ownership import ledger_of
from rltk.runs.folder import SAVED_MODEL_FILES
from rltk.runs.variables import VariableStore

SERVING = "serving_default"
SPACES = "rltk_spaces"
"""The constant in which an exported policy keeps the spaces that it was made for."""
Signatures = dict[str, tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]]
"""The inputs and the outputs of each, by name."""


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
                install_model(partial, path)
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


def install_model(source: Path, path: Path) -> None:
    """Copies a SavedModel file by file, which leaves the user's other files in `path`."""
    if ledger_of(path).strict:
        require_replaceable([path / name for name in SAVED_MODEL_FILES], "move it, and try again")
    # The graph goes first and comes last, so a kill never leaves it beside another's weights.
    remove_file(path / "saved_model.pb")
    for name in SAVED_MODEL_FILES:
        with (source / name).open("rb") as part, atomic_file(path / name) as file:
            shutil.copyfileobj(part, file)


class _GraphText(str):
    # A `tf.py_func` can be called only while the graph that it was built in lives.
    source: tf.Graph


def graph_as_text(build: Callable[[], Signatures]) -> str:
    """The new graph that `build` makes, without values, for a checkpoint's manifest."""
    with tf.Graph().as_default() as graph:
        definitions = {name: _definition(*tensors) for name, tensors in build().items()}
        saved = tf.train.export_meta_graph(collection_list=[tf.GraphKeys.GLOBAL_VARIABLES])
    for name, definition in definitions.items():
        saved.signature_def[name].CopyFrom(definition)
    text = _GraphText(base64.b64encode(zlib.compress(saved.SerializeToString())).decode())
    text.source = graph
    return text


def variables_in(text: str) -> list[str]:
    """The names of the variables of the graph in `text`."""
    nodes = _read_graph(text).graph_def.node if text else []
    return [node.name for node in nodes if node.op in ("VarHandleOp", "VariableV2")]


def build_from_text(text: str) -> Signatures:
    """Imports what `graph_as_text` gave into the default graph."""
    saved = _read_graph(text)
    tf.train.import_meta_graph(saved)
    return _signatures(saved)


def load_model(session: tf.Session, path: Path) -> Signatures:
    """Loads a SavedModel into the default graph, without `tf.saved_model.load`'s warning."""
    if not (path / "saved_model.pb").is_file():
        raise UserError(f"{path} holds no exported policy; a run writes one when it finishes")
    try:
        [saved] = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs
        tf.import_graph_def(saved.graph_def, name="")
        # TensorFlow takes a checkpoint's path for a glob pattern.
        with tempfile.TemporaryDirectory() as scratch:
            if (saver := saved.saver_def).restore_op_name:
                copy = shutil.copytree(path / "variables", Path(scratch, "variables"))
                feeds = {saver.filename_tensor_name: str(copy / "variables")}
                session.run(saver.restore_op_name, feeds)
    except Exception as error:
        cause = describe_failure(error)
        raise UserError(f"the policy in {path} cannot be loaded: {cause}") from error
    return _signatures(saved)


def recorded_spaces(graph: tf.Graph) -> bytes | None:
    """The JSON in the graph's `SPACES`. A policy from version 0.1 has none."""
    records = [op.get_attr("value") for op in graph.get_operations() if op.name == SPACES]
    return tf.make_ndarray(records[0]).item() if records else None


def _read_graph(text: str) -> tf.MetaGraphDef:
    return tf.MetaGraphDef.FromString(zlib.decompress(base64.b64decode(text)))


def _signatures(saved: tf.MetaGraphDef) -> Signatures:
    def find(infos: Any) -> dict[str, tf.Tensor]:
        graph = tf.get_default_graph()
        return {name: graph.get_tensor_by_name(infos[name].name) for name in sorted(infos)}

    return {name: (find(x.inputs), find(x.outputs)) for name, x in saved.signature_def.items()}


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
