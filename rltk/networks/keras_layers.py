"""Legacy Keras (tf_keras) inside a `Network`. `tf.layers` and `rnn_cell` are built on it too.

A layer keeps its losses and updates to itself, numbers its name by graph, and seeds its weights
from Python's generator. None of that suits a network that is called many times in several graphs.
"""

import collections
import contextlib
import functools
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.networks.effects import ancestors_among

KERAS_3_ADVICE = (
    "rltk follows legacy Keras, but this network uses Keras 3, which is what `keras` and "
    "`tf.keras` are. Build it with this line instead: import tf_keras as keras"
)


def is_layer(value: Any) -> bool:
    """Whether `value` is a tf_keras layer or model. This never imports tf_keras."""
    return _is_instance(value, "tf_keras.src.engine.base_layer")


def is_keras_3_layer(value: Any) -> bool:
    """Whether `value` is a Keras 3 layer or model."""
    return _is_instance(value, "keras.src.layers.layer")


def is_keras_3_building() -> bool:
    """Whether Keras 3 is making a variable in this thread."""
    return _is_running("keras.src.backend")


def _is_running(package: str) -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(package):
        frame = frame.f_back
    return frame is not None


def _is_instance(value: Any, module: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), "Layer", ()))


class KerasCall:
    """What one call of a network does with the Keras layers that it meets.

    Args:
        is_training: The `training` of every layer that is not given one.
        seeds: Seeds the initialisers that have no seed; `None` leaves that to Keras.
        stack: Lasts as long as the call.
    """

    def __init__(
        self, is_training: bool, seeds: random.Random | None, stack: contextlib.ExitStack
    ) -> None:
        self._is_training, self._seeds, self._stack = is_training, seeds, stack
        self._graph = tf.get_default_graph()
        self._first_op = len(self._graph.get_operations())
        self._layers: dict[int, Any] = {}
        self._regularized: set[Any] = set()
        self._replacements: dict[str, Callable[..., Any]] = {
            "add_loss": self._add_loss,
            "add_update": self._add_update,
            "add_weight": self._add_weight,
            "load_weights": self._refuse_weights,
            "set_weights": self._refuse_weights,
        }

    def read_attribute(self, module: tf.Module, name: str, value: Any) -> Any:
        """What `module` sees in place of an attribute's `value`."""
        if id(module) not in self._layers:
            if not is_layer(module):
                return value
            # Only now is tf_keras sure to be imported.
            if not self._layers:
                self._stack.enter_context(self._own_keras_state())
                if self._graph.building_function:
                    self._stack.enter_context(_inputs_as_constants(self._graph))
            self._layers[id(module)] = module
        if name in self._replacements:
            replacement = functools.partial(self._replacements[name], module, value)
            return tf.autograph.experimental.do_not_convert(lambda *a, **k: replacement(*a, **k))
        # tf.layers would add to `UPDATE_OPS` those of its calls outside the network.
        return [] if name == "updates" else value

    def weight_losses(self) -> list[tf.Tensor]:
        """The value of each weight regulariser of the layers met."""
        layers = list(self._layers.values())
        losses = [loss() for layer in layers for loss in layer._callable_losses]
        return [loss for loss in losses if loss is not None]

    def frozen_variables(self) -> list[tf.Variable]:
        """The weights of layers that are not `trainable`, which the variables do not show."""
        layers = [layer for layer in list(self._layers.values()) if not layer.trainable]
        return [
            weight
            for layer in layers
            for weight in (*layer._trainable_weights, *layer._non_trainable_weights)
        ]

    @contextlib.contextmanager
    def _own_keras_state(self) -> Iterator[None]:
        from tf_keras.src import backend

        names, context = backend.get_default_graph_uid_map(), _call_context()
        saved = dict(names), context._state, getattr(backend._SEED_GENERATOR, "generator", None)
        # Layers that are built anew then get the names, and so the variables, that they had.
        names.clear()
        context._state = context._state | {"call_context_args": {"training": self._is_training}}
        backend._SEED_GENERATOR.generator = self._seeds or saved[2]
        try:
            yield
        finally:
            names.update(collections.Counter(saved[0]) | collections.Counter(names))
            _, context._state, backend._SEED_GENERATOR.generator = saved

    def _add_weight(self, layer: Any, add: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # tf.layers regularises a variable only in the call that makes it.
        is_legacy = getattr(layer, "_is_legacy_layer", False)
        regularizer = kwargs.pop("regularizer", None) if is_legacy else None
        weight = add(*args, **kwargs)
        if regularizer and weight.ref() not in self._regularized:
            self._regularized.add(weight.ref())
            layer._callable_losses.append(functools.partial(regularizer, weight))
        return weight

    def _add_loss(self, layer: Any, add: Callable[..., None], losses: Any, **kwargs: Any) -> None:
        for loss in tf.nest.flatten(losses):
            if callable(loss):
                layer._callable_losses.append(loss)
            elif not _call_context().in_call:
                add(loss, **kwargs)
            elif loss is not None and not self._is_wiring():
                tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, loss)

    def _add_update(self, layer: Any, _: Any, updates: Any) -> None:
        if not (self._is_training and layer.trainable) or self._is_wiring():
            return
        for update in tf.nest.flatten(updates):
            result = update() if callable(update) else update
            if not tf.executing_eagerly():
                op = getattr(result, "op", result)
                if getattr(op, "graph", None) is self._graph:
                    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, op)

    def _is_wiring(self) -> bool:
        """Whether the current layer is being run on a Keras `Input`, only to connect a model."""
        if tf.executing_eagerly_outside_functions():
            return getattr(tf.get_default_graph(), "name", "").endswith("_scratch_graph")
        inputs = [value for value in tf.nest.flatten(_call_context().inputs) if tf.is_tensor(value)]
        sources = ancestors_among(self._graph.get_operations()[self._first_op :], inputs)
        placeholders = [op.outputs[0] for op in sources if op.type.startswith("Placeholder")]
        return any(hasattr(tensor, "_keras_history") for tensor in placeholders)

    def _refuse_weights(self, layer: Any, *_: Any, **__: Any) -> None:
        raise UserError(
            f"the weights given to {layer.name} would be lost when variables are initialised; "
            "give them as constant initialisers instead"
        )


@contextlib.contextmanager
def _inputs_as_constants(graph: tf.Graph) -> Iterator[None]:
    """Gives each Keras `Input` a default value: XLA refuses a placeholder, even an unused one."""
    create = graph._create_op_internal

    def create_op(kind: str, *args: Any, **kwargs: Any) -> tf.Operation:
        if kind != "Placeholder" or not _is_running("tf_keras.src.engine.input_layer"):
            return create(kind, *args, **kwargs)
        shape, dtype = tf.TensorShape(kwargs["attrs"]["shape"].shape), kwargs["attrs"]["dtype"].type
        zeros = tf.zeros([size or 1 for size in shape.as_list()], tf.as_dtype(dtype))
        return tf.placeholder_with_default(zeros, shape).op

    graph._create_op_internal = create_op
    try:
        yield
    finally:
        graph._create_op_internal = create


def _call_context() -> Any:
    from tf_keras.src.engine import base_layer_utils

    return base_layer_utils.call_context()
