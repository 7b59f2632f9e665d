"""Running a network on a copy of its variables."""

import contextlib
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.graph import freeze_collection
from rltk.graph.types import Nest, TensorLike
from rltk.networks.network import Network


class TargetNetwork:
    """A network run on a second, untrained copy of its variables, which starts equal to it.

    Initialise both in one `Session.run`: they share their random initial values.

    Args:
        online: The network to follow. Call it before the copy.
        name: The scope of the copies, under the current variable scope.
    """

    def __init__(self, online: Network, name: str = "target") -> None:
        self._online = online
        with tf.variable_scope(None, name, auxiliary_name_scope=False) as scope:
            self._scope_name = scope.name
        self._copies: dict[Any, tf.Variable] = {}

    @property
    def variables(self) -> list[tf.Variable]:
        """The copies, in the order of the online network's `variables`."""
        return [self._copy_of(variable) for variable in self._online.variables]

    def __call__(self, *inputs: Nest, key: TensorLike = None) -> Nest:
        """The network's output from the copied variables."""
        copies = dict(zip((v.ref() for v in self._online.variables), self.variables, strict=True))

        def copy_of(variable: tf.Variable) -> tf.Variable:
            if variable.ref() not in copies:
                raise self._online._cannot_follow(variable)
            return copies[variable.ref()]

        with freeze_collection(tf.GraphKeys.TRAINABLE_VARIABLES, tf.GraphKeys.SUMMARIES):
            return self._online._run(inputs, key, False, copy_of).value

    def _copy_of(self, variable: tf.Variable) -> tf.Variable:
        if variable.ref() not in self._copies:
            path = variable.name.removesuffix(":0").removeprefix(f"{self._online._scope.name}/")
            start = self._online._traced_starts.get(variable.ref())
            is_tracing = start is not None and start.graph is tf.get_default_graph()
            outside = contextlib.nullcontext() if is_tracing else tf.init_scope()
            with outside, tf.name_scope(f"{self._scope_name}/"):
                if not is_tracing:
                    start = variable if tf.executing_eagerly() else variable.initial_value
                self._copies[variable.ref()] = tf.Variable(
                    start, trainable=False, name=path, use_resource=True
                )
        return self._copies[variable.ref()]
