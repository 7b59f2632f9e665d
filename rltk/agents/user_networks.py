"""From the network that a user names to one that an agent can call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError, describe_failure
from rltk.graph.types import Nest, TensorLike
from rltk.memory import require_memory
from rltk.networks import keras_layers
from rltk.networks.signatures import accepted_options, as_written

NetworkFactory = Callable[..., Any]
"""A function `fn(observation, num_outputs)`, or a module class `Class(num_outputs)`."""

_EXPECTED = (
    "Expected a function fn(observation, num_outputs), or a module class that takes num_outputs"
)
# The weights, their target copy, the gradient and Adam's two moments.
_COPIES_IN_TRAINING = 5


def bind_network(
    factory: NetworkFactory, num_outputs: int, noisy: bool = False
) -> Callable[..., tf.Tensor]:
    """A network from observations to `[B, num_outputs]`, for `rltk.networks.Network`."""
    made = getattr(factory, "func", factory)
    label, is_class = getattr(made, "__name__", type(made).__name__), inspect.isclass(made)
    if keras_layers.is_layer(made) or keras_layers.is_keras_3_layer(made):
        raise UserError(
            f"the network is a {label} that is already made, but an agent makes one for each of "
            f"its roles and graphs. {_EXPECTED}"
        )
    if noisy:
        _require_noise(factory, label)
        factory = functools.partial(factory, noisy=True)
    module: Any = None
    has_trained = False

    def network(observation: Nest, is_training: bool, key: TensorLike) -> tf.Tensor:
        nonlocal module, has_trained
        if is_class and module is None:
            module = _call(label, factory, num_outputs)
            # Keras 3 numbers unnamed layers by process, so export could not match their weights.
            if keras_layers.is_keras_3_layer(module) and _names(module) != _names(
                factory(num_outputs)
            ):
                raise UserError(keras_layers.KERAS_3_ADVICE)
        function, sizes = (module, ()) if is_class else (factory, (num_outputs,))
        if not callable(function):
            raise UserError(f"the network {label} has no __call__ method. {_EXPECTED}")
        options = accepted_options(function, is_training=is_training, key=key)
        output = _call(label, function, observation, *sizes, **options)
        if not tf.is_tensor(output) or not output.shape.is_compatible_with([None, num_outputs]):
            found = output.shape if tf.is_tensor(output) else type(output).__name__
            raise UserError(f"the network {label} must return [B, {num_outputs}], not {found}")
        if output.dtype != tf.float32:
            raise UserError(f"the network {label} must return float32, not {output.dtype.name}")
        if is_training and not has_trained:
            has_trained = True
            _require_room_to_train()
        return output

    return network


def _call(label: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls the user's code, and words its failure."""
    try:
        return function(*args, **kwargs)
    except UserError as error:
        raise UserError(f"the network {label} cannot be built: {error}") from error
    except Exception as error:
        # AutoGraph, which Keras runs `call` through, buries the cause below a heading.
        buried = getattr(error, "ag_error_metadata", None)
        cause = buried.cause_message.splitlines()[0] if buried else describe_failure(error)
        if not _takes(function, *args, **kwargs):
            cause = f"{cause}. {_EXPECTED}"
        elif "invalid state" in cause:
            cause = "its layers belong to another graph; build them inside the function"
        elif "Keras 3" in cause or _comes_from_keras_3(error):
            cause = f"{cause}. {keras_layers.KERAS_3_ADVICE}"
        raise UserError(f"the network {label} cannot be built: {cause}") from error


def _takes(function: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
    """Whether the signature of a class, module or function allows these arguments."""
    args, kwargs = (
        (*getattr(function, "args", ()), *args),
        getattr(function, "keywords", {}) | kwargs,
    )
    function = getattr(function, "func", function)
    if inspect.isclass(function):
        function, args = function.__init__, (None, *args)
    elif isinstance(function, tf.Module):
        method = "call" if keras_layers.is_layer(function) else "__call__"
        function, args = getattr(type(function), method), (None, *args)
    try:
        inspect.signature(as_written(function)).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _names(model: Any) -> list[Any]:
    return [model.name, *map(_names, getattr(model, "layers", ()))]


def _comes_from_keras_3(error: Exception) -> bool:
    frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
    return any(item.frame.f_globals.get("__name__", "").startswith("keras.") for item in frames)


def _require_room_to_train() -> None:
    """Refuses weights that could not be trained. In a graph, none has been allocated yet."""
    size = sum(v.shape.num_elements() * v.dtype.base_dtype.size for v in tf.trainable_variables())
    require_memory(
        "training the network", _COPIES_IN_TRAINING * size, "lower --hidden, or use fewer weights"
    )


def _require_noise(factory: Any, label: str) -> None:
    made = getattr(factory, "func", factory)
    parts = [factory, factory]
    if inspect.isclass(made):
        parts = [made.__init__, getattr(made, "call", made.__call__)]
    for name, part in zip(("noisy", "key"), parts, strict=True):
        if name not in inspect.signature(as_written(part)).parameters:
            raise UserError(
                f"--noisy needs a `{name}` parameter in the network, and {label} has none; build "
                "its layers from rltk.networks.NoisyLinear, and pass them its `key`"
            )
