"""An exported policy as a TFLite or ONNX file, checked in that format's own runtime."""

import contextlib
import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError, describe_failure, missing_extra
from rltk.files import atomic_file, require_replaceable
from rltk.graph.sessions import open_session
from rltk.ownership import owning
from rltk.runs.folder import SAVED_MODEL_FILES
from rltk.runs.saved_model import SERVING, install_model, load_model, recorded_spaces

Arrays = dict[str, np.ndarray]
Act = Callable[[Arrays], Arrays]

_OPSET, _STEPS, _BATCH_SIZES = 18, 4, (1, 64)
_TOLERANCE = 1e-3
# Rounding can tip a near tie between two actions.
_MOST_OTHER_ACTIONS = 0.02


def convert_policy(source: Path, output: Path) -> float:
    """Writes the SavedModel at `source` in the format of `output`. Returns the largest error."""
    suffix = output.suffix.lower()
    convert = {".onnx": _to_onnx, ".tflite": _to_tflite}.get(suffix)
    with _Model(source) as original, _quiet():
        if not convert:
            return _copy(original, output)
        require_replaceable([output], "choose another --output")
        try:
            content, act = convert(original)
            error = _compare(original, act)
        except UserError:
            raise
        # Converters and runtimes each have errors of their own.
        except Exception as failure:
            cause = describe_failure(failure)
            raise UserError(f"this network cannot be made a {suffix} file: {cause}") from failure
    with owning(output.parent), atomic_file(output) as file:
        file.write(content)
    return error


class _Model(contextlib.AbstractContextManager):
    """The SavedModel at `path`, in a session."""

    def __init__(self, path: Path) -> None:
        with tf.Graph().as_default():
            self.path, self.session = path, open_session()
            self.inputs, self.outputs = load_model(self.session, path)[SERVING]

    def __call__(self, inputs: Arrays) -> Arrays:
        return self.session.run(self.outputs, {self.inputs[x]: inputs[x] for x in self.inputs})

    def __exit__(self, *_: object) -> None:
        self.session.close()

    def random_inputs(self, rows: int, random: np.random.Generator) -> Arrays:
        """Inputs that are valid, as far as the model records what is. States are zeros."""
        spaces, arrays = json.loads(recorded_spaces(self.session.graph) or "{}"), {}
        ranges = {x["tensor"]: x["range"] for x in spaces.get("observation", ()) if "range" in x}
        actions = [x["range"] for x in spaces.get("action", ()) if "range" in x]
        can_choose = bool(actions) and all(np.less(*bounds).all() for bounds in actions)
        for name, tensor in self.inputs.items():
            shape, dtype = [rows, *tensor.shape.as_list()[1:]], tensor.dtype
            values: np.ndarray
            if name.startswith("state"):
                values = np.zeros(shape)
            elif dtype.is_floating:
                values = random.normal(size=shape)
            else:
                low, high = ranges.get(name, (0, {tf.uint8: 255, tf.bool: 1}.get(dtype, 0)))
                values = random.integers(low, high, shape, endpoint=True)
            arrays[name] = values.astype(dtype.as_numpy_dtype)
        if "action_mask" in arrays:
            # A MultiDiscrete action needs a choice in every part, so only one entry is ruled out.
            size = arrays["action_mask"].shape[1]
            arrays["action_mask"] = np.arange(size) != random.integers(2 * size, size=(rows, 1))
            arrays["action_mask"] |= not can_choose
        return arrays


def _compare(original: _Model, converted: Act) -> float:
    """Plays both for a few steps, on the original's states. Returns the largest difference."""
    random, largest = np.random.default_rng(0), 0.0
    for rows in _BATCH_SIZES:
        carried = {"first": np.ones(rows, bool)} if "first" in original.inputs else {}
        for _ in range(_STEPS):
            inputs = original.random_inputs(rows, random) | carried
            expected, found = original(inputs), converted(inputs)
            for name, values in expected.items():
                largest = max(largest, _difference(name, values, found[name]))
            carried = {
                x[5:]: values for x, values in expected.items() if x.startswith("next_state")
            }
    return largest


def _difference(name: str, expected: np.ndarray, found: np.ndarray) -> float:
    if found.shape != expected.shape:
        raise UserError(f"nothing was written: {name} came out with the shape {found.shape}")
    if expected.dtype.kind != "f":
        if (share := np.mean(found != expected)) > _MOST_OTHER_ACTIONS:
            raise UserError(f"nothing was written: {share:.0%} of {name} came out differently")
        return 0.0
    # Some runtimes give a masked action's -inf as the lowest float.
    limit = np.finfo(np.float32).max
    expected, found = (np.clip(x.astype(float), -limit, limit) for x in (expected, found))
    error = float(np.abs(found - expected).max())
    if not error <= _TOLERANCE * np.abs(expected).max(initial=1, where=np.abs(expected) < limit):
        raise UserError(f"nothing was written: {name} came out differently, by {error:.3g}")
    return error


def _copy(original: _Model, output: Path) -> float:
    if output.is_file() or output.suffix.lower() in (".h5", ".keras", ".npz", ".pb", ".pt", ".zip"):
        raise UserError(f"{output} is no folder; give one, or a name ending in .onnx or .tflite")
    if (output / "checkpoints").is_dir():
        raise UserError(f"{output} is a run folder, whose own policy this would hide; name another")
    if output.resolve() != original.path.resolve():
        with owning(output):
            require_replaceable([output / x for x in SAVED_MODEL_FILES], "choose another --output")
            install_model(original.path, output)
    with _Model(output) as copy:
        return _compare(original, copy)


def _to_tflite(original: _Model) -> tuple[bytes, Act]:
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        raise missing_extra("Checking a TFLite file", "tflite") from None
    content = tf.compat.v2.lite.TFLiteConverter.from_saved_model(str(original.path)).convert()
    run = Interpreter(model_content=content).get_signature_runner(SERVING)
    return content, lambda inputs: run(**inputs)


def _to_onnx(original: _Model) -> tuple[bytes, Act]:
    try:
        import onnxruntime
        import tf2onnx
    except ImportError:
        raise missing_extra("An ONNX file", "onnx") from None
    with original.session.graph.as_default() as graph:
        # Two outputs may be one tensor, and each needs a name of its own.
        outputs = {name: tf.identity(tensor) for name, tensor in original.outputs.items()}
    definition = graph.as_graph_def()
    # ONNX has no assertions.
    assertions = {f"^{node.name}" for node in definition.node if node.op == "Assert"}
    for node in definition.node:
        node.input[:] = [name for name in node.input if name not in assertions]
    frozen = tf.graph_util.convert_variables_to_constants(
        original.session, definition, [x.op.name for x in (original.inputs | outputs).values()]
    )
    model, _ = tf2onnx.convert.from_graph_def(
        frozen,
        input_names=[tensor.name for tensor in original.inputs.values()],
        output_names=[tensor.name for tensor in outputs.values()],
        tensors_to_rename={x.name: name for name, x in (original.inputs | outputs).items()},
        opset=_OPSET,
    )
    content: bytes = model.SerializeToString()
    session: Any = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return content, lambda x: dict(zip(outputs, session.run(list(outputs), x), strict=True))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Converters log warnings about their own use of TensorFlow."""
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(previous)
