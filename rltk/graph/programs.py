"""Compiled calls whose programs XLA can find again in its cache."""

import hashlib
import re
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.graph.ahead import dependencies
from rltk.graph.assertions import loses_assertions
from rltk.graph.fusion import compiled
from rltk.graph.kernels import fast_gradients
from rltk.graph.nests import leaves, pack_leaves
from rltk.graph.types import Nest
from rltk.settings.program_cache import empty_program_cache

COMPILE_ERRORS = (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError)
"""What the first run of a compiled call raises if XLA lacks one of its ops."""
_MISSING_OP = re.compile(r"No registered '(\w+)' OpKernel")
_ABOUT_CACHE = re.compile(r"xla_compile_cache|cache (entry|key)|AOT|[Dd]eserializ")
_SEEDED_BY_STATE = {
    "Multinomial",
    "ParameterizedTruncatedNormal",
    "RandomShuffle",
    "RandomStandardNormal",
    "RandomUniform",
    "RandomUniformInt",
    "TruncatedNormal",
}


def compiled_call(function: Callable[..., Nest], *inputs: Nest, strict: bool = False) -> Nest:
    """The tensors of `function(*inputs)`, compiled by XLA, in the default v1 graph.

    TensorFlow numbers functions as they are traced, and the numbers end up in the cache's keys. So
    the graph gets a copy of each function that is named after its contents.

    If `strict`, it raises `ValueError` where XLA would not do just what a session does.
    """
    with fast_gradients():
        traced = compiled(function).get_concrete_function(*inputs)
    library = traced.graph.as_graph_def().library
    originals = {x.signature.name: x for x in (*library.function, traced.function_def)}
    if strict:
        _require_same_meaning(traced, originals.values())
    program, arguments = tf.GraphDef(), [*leaves(inputs), *traced.captured_inputs]
    program.versions.producer = tf.GRAPH_DEF_VERSION
    names: dict[str, str] = {}

    def add_renamed(name: str) -> str:
        if name not in names:
            copy = type(originals[name]).FromString(originals[name].SerializeToString())
            for callee in _callees(copy.node_def):
                callee.name = add_renamed(callee.name) if callee.name in originals else callee.name
            _anonymise(copy)
            digest = hashlib.sha256(copy.SerializeToString(deterministic=True)).hexdigest()
            copy.signature.name = f"rltk_{digest[:24]}"
            if copy.signature.name not in names.values():
                program.library.function.append(copy)
            names[name] = copy.signature.name
        return names[name]

    call = tf.NodeDef(name="call", op="StatefulPartitionedCall")
    call.attr["f"].func.name = add_renamed(traced.function_def.signature.name)
    call.attr["Tin"].list.type.extend(x.dtype.as_datatype_enum for x in arguments)
    call.attr["Tout"].list.type.extend(x.dtype.as_datatype_enum for x in traced.outputs)
    call.attr["_XlaMustCompile"].b = True
    for index, argument in enumerate(arguments):
        call.input.append(f"input_{index}")
        node = program.node.add(name=f"input_{index}", op="Placeholder")
        node.attr["dtype"].type = argument.dtype.as_datatype_enum
    program.node.append(call)
    bound = dict(zip(call.input, arguments, strict=True))
    (op,) = tf.import_graph_def(program, bound, return_elements=["call"], name="compiled")
    for output, model in zip(op.outputs, traced.outputs, strict=True):
        output.set_shape(model.shape)
    structure = traced.structured_outputs
    return pack_leaves(structure, op.outputs[: len(leaves(structure))])


def compile_by_calling(call: Callable[..., Any], *arguments: Any) -> Any:
    """The first call of a compiled program. A fault of the cache is not taken for the program's."""
    try:
        return call(*arguments)
    except tf.errors.OpError as error:
        is_unreadable = isinstance(error, tf.errors.OutOfRangeError | tf.errors.DataLossError)
        if not (is_unreadable or _ABOUT_CACHE.search(error.message)):
            raise
        # A session remembers that compiling failed, so it cannot try again.
        empty_program_cache()
        cause = error.message.strip().partition("\n")[0]
        raise UserError(
            f"the cache of compiled programs failed ({cause}), and has been emptied. Run the "
            "command again, with RLTK_CACHE=off if this recurs"
        ) from error


def why_not_compiled(error: tf.errors.OpError) -> str:
    """The cause of one of `COMPILE_ERRORS`, in a line."""
    if missing := _MISSING_OP.search(error.message):
        return f"XLA has no {missing[1]} op"
    return error.message.strip().splitlines()[0]


def _require_same_meaning(traced: Any, functions: Iterable[Any]) -> None:
    for function in functions:
        if loses_assertions(function):
            raise ValueError("XLA would drop an assertion in a tf.function that it calls")
        used = {name.partition(":")[0] for node in function.node_def for name in node.input}
        for node in function.node_def:
            if node.op in _SEEDED_BY_STATE and node.name in used:
                raise ValueError(f"XLA would ignore the seed of its {node.op} op")
    require_no_outside_ops(traced)


def require_no_outside_ops(traced: Any) -> None:
    """Raises `ValueError` if a concrete function needs stateful ops that were built outside it.

    They would run once for a whole call, however often its loops use them.
    """
    outside = [x.op for x in traced.captured_inputs if x.dtype != tf.resource]
    outside += [getattr(x, "op", x) for x in traced.graph.function_captures.control]
    for op in dependencies(outside):
        if op.op_def.is_stateful:
            raise ValueError("it uses ops that were built beforehand")


def _callees(nodes: Iterable[tf.NodeDef]) -> list[Any]:
    values = [value for node in nodes for value in node.attr.values()]
    alone = [value.func for value in values if value.HasField("func")]
    return alone + [callee for value in values for callee in value.list.func]


def _anonymise(function: Any) -> None:
    """Drops all that differs between two traces of the same work."""
    function.signature.name = ""
    function.signature.ClearField("description")
    for index, argument in enumerate(function.signature.input_arg):
        if "___redundant_placeholder" in argument.name:
            argument.name = f"unused_{index}"
    for node in function.node_def:
        node.ClearField("experimental_debug_info")
        if "_gradient_op_type" in node.attr:
            del node.attr["_gradient_op_type"]
    for argument in function.arg_attr.values():
        if "_user_specified_name" in argument.attr:
            del argument.attr["_user_specified_name"]
