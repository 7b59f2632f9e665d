"""Which of the optional arguments a network takes."""

import inspect
from collections.abc import Callable
from typing import Any

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.networks.keras_layers import is_layer


def accepted_options(function: Callable[..., Any], **options: Any) -> dict[str, Any]:
    """The `options` that `function` has parameters for. It may call `is_training` `training`."""
    # Sonnet's MLP names `is_training`, but refuses it unless it has dropout.
    if isinstance(function, snt.nets.MLP) and not vars(function).get("_dropout_rate"):
        return {}
    parameters = inspect.signature(called_part(function)).parameters
    if "is_training" in options and "is_training" not in parameters:
        options["training"] = options["is_training"]
    return {name: value for name, value in options.items() if name in parameters}


def called_part(function: Any) -> Any:
    """The function or method whose parameters a call of `function` fills."""
    if is_layer(function):
        return function.call
    return as_written(function.__call__ if isinstance(function, tf.Module) else function)


def as_written(method: Any) -> Any:
    """The function inside Sonnet's wrapper of a method, which hides its signature and docstring."""
    while getattr(method, "__module__", "") == "sonnet.src.utils":
        method = inspect.getclosurevars(method).nonlocals["f"]
    return method
