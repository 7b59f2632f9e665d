"""From the network that a user names to one that an agent can call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.errors import UserError, describe_failure
from rltk.graph.types import Nest, TensorLike
from rltk.networks.network import accepted_options, as_written

NetworkFactory = Callable[..., Any]
"""A function `fn(observation, num_outputs)`, or a module class `Class(num_outputs)`."""


def bind_network(
    factory: NetworkFactory, num_outputs: int, noisy: bool = False
) -> Callable[..., tf.Tensor]:
    """A network from observations to `[B, num_outputs]`, for `rltk.networks.Network`."""
    label = getattr(factory, "__name__", repr(factory))
    is_class = inspect.isclass(getattr(factory, "func", factory))
    if noisy:
        _require_noise(factory, label)
        factory = functools.partial(factory, noisy=True)
    module: Any = None

    def network(observation: Nest, is_training: bool, key: TensorLike) -> tf.Tensor:
        nonlocal module
        try:
            if is_class and module is None:
                module = factory(num_outputs)
            function, sizes = (module, ()) if is_class else (factory, (num_outputs,))
            options = accepted_options(function, is_training=is_training, key=key)
            output = function(observation, *sizes, **options)
        except Exception as error:
            raise UserError(
                f"the network {label} cannot be built: {describe_failure(error)}. Expected "
                "a function fn(observation, num_outputs), or a module class that takes num_outputs"
            ) from error
        if not tf.is_tensor(output) or not output.shape.is_compatible_with([None, num_outputs]):
            found = output.shape if tf.is_tensor(output) else type(output).__name__
            raise UserError(f"the network {label} must return [B, {num_outputs}], not {found}")
        if output.dtype != tf.float32:
            raise UserError(f"the network {label} must return float32, not {output.dtype.name}")
        return output

    return network


def _require_noise(factory: Any, label: str) -> None:
    made = getattr(factory, "func", factory)
    parts = (made.__init__, made.__call__) if inspect.isclass(made) else (factory, factory)
    for name, part in zip(("noisy", "key"), parts, strict=True):
        if name not in inspect.signature(as_written(part)).parameters:
            raise UserError(
                f"--noisy needs a `{name}` parameter in the network, and {label} has none; build "
                "its layers from rltk.networks.NoisyLinear, and pass them its `key`"
            )
