"""One calling convention for Sonnet modules, Keras models and TF1 functions."""

import collections
import contextlib
import functools
import inspect
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from rltk.errors import UserError, warn
from rltk.graph import freeze_collection
from rltk.graph.assertions import KEPT_SCOPE
from rltk.graph.types import Nest, TensorLike
from rltk.networks import effects, keras_layers
from rltk.networks.draws import KeyedDraws
from rltk.networks.interception import ignore_writes, intercept_module_attributes, swap_variables
from rltk.networks.signatures import accepted_options

_METRICS = "rltk_metrics"
_LOSSES = (tf.GraphKeys.LOSSES, tf.GraphKeys.REGULARIZATION_LOSSES)
_UPDATES = tf.GraphKeys.UPDATE_OPS
# `dynamic_rnn` asks for a cached read, which a compiled loop would never refresh.
_UNCACHED = {"caching_device": None}


def add_metric(name: str, value: TensorLike) -> None:
    """Inside a network: asks for the mean of `value` to be logged while training."""
    tf.add_to_collection(_METRICS, (name, tf.reduce_mean(tf.cast(value, tf.float32))))


class NetworkOutput(NamedTuple):
    """A network's `value`, and what it added while training: scalar losses, updates, metrics."""

    value: Nest
    losses: list[tf.Tensor]
    updates: list[tf.Operation]
    metrics: dict[str, tf.Tensor]


class Network:
    """Gives a network one set of variables, however often it is called.

    Args:
        function: A Sonnet module, a tf_keras model, or a function that uses `tf.get_variable`,
            `tf.layers` or either of those. It is passed `is_training` (or `training`) and `key` if
            it names them; given a key, its dropout draws from that. It may use
            `tf.losses.add_loss`, regularisers, `UPDATE_OPS` and `add_metric`. A module instance
            owns its variables, so two networks on one instance share them.
        name: The scope of its variables, under the current variable scope.
    """

    def __init__(self, function: Callable[..., Nest], name: str = "network") -> None:
        if not callable(function) or inspect.isclass(function):
            raise ValueError(f"Network: expected a module instance or a function, got {function!r}")
        self._function = function
        with tf.variable_scope(None, name, auxiliary_name_scope=False) as scope:
            self._scope = scope
        self._variables: dict[Any, tf.Variable] = {}
        self._named: dict[str, tf.Variable] = {}
        self._made_by_modules: dict[tuple[str, int], tf.Variable] = {}
        self._traced_starts: dict[Any, tf.Tensor] = {}
        self._call: _Call | None = None
        self._checked: set[bool] = set()
        self._frozen: set[Any] = set()
        self._uses_keras_3 = False
        seed = tf.get_default_graph().seed
        self._keras_seeds = None if seed is None else random.Random(f"{seed} {scope.name}")

    @property
    def variables(self) -> list[tf.Variable]:
        """Every variable the network has used so far, non-trainable state included."""
        if not self._variables:
            when = "" if self._checked else " until it is called on a tensor"
            raise UserError(f"the network {self._scope.name} has no variables{when}")
        return list(self._variables.values())

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """The `variables` that an optimiser should change."""
        # A Keras model marks even its integer counters as trainable.
        weights = [v for v in self.variables if v.trainable and not v.dtype.is_integer]
        return [weight for weight in weights if weight.ref() not in self._frozen]

    def __call__(self, *inputs: Nest, key: TensorLike = None) -> Nest:
        """The output for acting. It changes no variable and adds to no collection of updates."""
        return self._run(inputs, key, is_training=False).value

    def train(self, *inputs: Nest, key: TensorLike = None) -> NetworkOutput:
        """The output for learning. Its updates are returned, and also stay in `UPDATE_OPS`."""
        return self._run(inputs, key, is_training=True)

    def _run(
        self,
        inputs: tuple[Nest, ...],
        key: TensorLike,
        is_training: bool,
        replace: Callable[[tf.Variable], tf.Variable] | None = None,
    ) -> NetworkOutput:
        options = accepted_options(self._function, is_training=is_training, key=key)
        frozen = [*_LOSSES, _METRICS] + ([] if is_training else [_UPDATES])
        before = {name: len(tf.get_collection(name)) for name in (*_LOSSES, _METRICS, _UPDATES)}
        with contextlib.ExitStack() as stack:
            stack.enter_context(freeze_collection(*frozen))
            stack.enter_context(
                tf.variable_scope(
                    self._scope,
                    use_resource=True,
                    custom_getter=self._get_variable,
                    auxiliary_name_scope=False,
                )
            )
            prefix = stack.enter_context(tf.name_scope("call"))
            self._call = call = _Call(self._variables, prefix, is_training, replace, stack)
            stack.enter_context(tf.variable_creator_scope(self._create_variable))
            keras = keras_layers.KerasCall(is_training, self._keras_seeds, stack)
            stack.enter_context(intercept_module_attributes(call.read_attribute))
            stack.enter_context(intercept_module_attributes(keras.read_attribute))
            draws = (
                None if key is None or tf.executing_eagerly() else KeyedDraws(key, self._scope.name)
            )
            graph = tf.get_default_graph()
            start = len(graph.get_operations())
            with draws.in_control_flow() if draws else contextlib.nullcontext():
                value = self._evaluate(inputs, options, is_copy=replace is not None)
            self._frozen |= {variable.ref() for variable in keras.frozen_variables()}
            for loss in keras.weight_losses() if is_training else ():
                tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, loss)
            ops = graph.get_operations()[start:]
            self._review(ops, is_training, before[_UPDATES])
            added = {name: tf.get_collection(name)[count:] for name, count in before.items()}
            if draws:
                draws.replace_among(ops, tf.nest.flatten([value, added], expand_composites=True))
        losses = [tf.reduce_mean(loss) for name in _LOSSES for loss in added[name]]
        return NetworkOutput(value, losses, added[_UPDATES], dict(added[_METRICS]))

    def _evaluate(self, inputs: tuple[Nest, ...], options: dict[str, Any], is_copy: bool) -> Nest:
        """Calls the function, and the first time makes sure that no weight slipped past us."""
        if is_copy in self._checked:
            return self._function(*inputs, **options)
        with tf.GradientTape() as tape:
            value = self._function(*inputs, **options)
        for variable in tape.watched_variables():
            if is_copy or variable.ref() not in self._variables:
                raise self._cannot_follow(variable)
        self._checked.add(is_copy)
        return value

    def _review(self, ops: list[tf.Operation], is_training: bool, earlier_updates: int) -> None:
        """Makes a call's `ops` do the same in a session as in a compiled loop, or refuses them."""
        for variable in effects.reference_weights_among(ops):
            raise self._cannot_follow(variable)
        # A compiled update notes a failed assertion in a variable, which is not the network's.
        ops = [op for op in ops if KEPT_SCOPE not in op.name]
        if tf.executing_eagerly() or not (
            writes := effects.writes_among(ops, self._variables.values())
        ):
            return
        if not is_training:
            raise UserError(
                f"the network changes a variable while acting, in {writes[0].name}; give it an "
                "is_training parameter, and update only when that is true"
            )
        updates = tf.get_collection_ref(_UPDATES)
        updates += effects.adopt_loose_writes(ops, writes, updates[earlier_updates:])

    def _get_variable(self, getter: Callable[..., tf.Variable], name: str, **kwargs: Any) -> Any:
        assert self._call
        # TensorFlow applies a regulariser once, outside any loop that the network later runs in.
        regularizer = kwargs.pop("regularizer", None)
        self._call.created[name] += 1
        is_repeat = self._call.created[name] > 1
        if is_repeat and not kwargs.get("reuse"):
            raise ValueError(
                f"{name} already exists; give each layer a variable scope, or set reuse"
            )
        if name not in self._named:
            self._call.in_getter = True
            self._named[name] = getter(name, **kwargs | _UNCACHED)
            self._call.in_getter = False
        variable = self._call.use(self._named[name])
        if (
            regularizer
            and not is_repeat
            and self._call.is_training
            and (loss := regularizer(variable)) is not None
        ):
            tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, loss)
        return variable

    def _create_variable(self, create: Callable[..., tf.Variable], **kwargs: Any) -> tf.Variable:
        """Hands a module that the function builds anew the variables of its first self."""
        assert self._call
        create = functools.partial(self._create_noting_start, create)
        if self._call.in_getter:
            return create(**kwargs)
        folder = f"{tf.compat.v2.get_current_name_scope()}/".removeprefix(self._call.prefix)
        path = folder + (kwargs["name"] or "Variable")
        self._call.created[path] += 1
        slot = path, self._call.created[path]
        if slot not in self._made_by_modules:
            if keras_layers.is_keras_3_building():
                self._admit_keras_3()
            with tf.name_scope(f"{self._scope.name}/{folder}"):
                self._made_by_modules[slot] = create(**kwargs | {"use_resource": True})
        return self._call.use(self._made_by_modules[slot])

    def _admit_keras_3(self) -> None:
        """Keras 3 layers share their weights between calls only if each one has a name."""
        if self._checked:
            raise UserError(keras_layers.KERAS_3_ADVICE)
        if not self._uses_keras_3:
            warn(
                "this network's regularisers, training mode and seed are not followed. "
                + keras_layers.KERAS_3_ADVICE
            )
        self._uses_keras_3 = True

    def _cannot_follow(self, variable: tf.Variable) -> UserError:
        if self._uses_keras_3 or keras_layers.is_keras_3_layer(self._function):
            return UserError(keras_layers.KERAS_3_ADVICE)
        return UserError(
            f"rltk cannot follow {variable.name}. Keep a network's weights in Sonnet modules, "
            "tf_keras layers or tf.get_variable calls inside it, and do not wrap it in tf.function"
        )

    def _create_noting_start(
        self, create: Callable[..., tf.Variable], **kwargs: Any
    ) -> tf.Variable:
        is_tracing = tf.compat.v2.inside_function() and not tf.executing_eagerly()
        if not (is_tracing and tf.executing_eagerly_outside_functions()):
            return create(**kwargs)
        # Such a variable has no value until tracing ends, so its copy needs the same recipe.
        start = kwargs["initial_value"]
        start = tf.convert_to_tensor(start() if callable(start) else start, kwargs["dtype"])
        variable = create(**kwargs | {"initial_value": start})
        self._traced_starts[variable.ref()] = start
        return variable


class _Call:
    """What one call of a network does with each variable that it meets."""

    def __init__(
        self,
        known: dict[Any, tf.Variable],
        prefix: str,
        is_training: bool,
        replace: Callable[[tf.Variable], tf.Variable] | None,
        stack: contextlib.ExitStack,
    ) -> None:
        self.prefix, self.is_training = prefix, is_training
        self.in_getter = False
        self.created: collections.Counter[str] = collections.Counter()
        self._known, self._replace, self._stack = known, replace, stack
        self._answers: dict[Any, tf.Variable] = {}

    def read_attribute(self, _module: tf.Module, _name: str, value: Any) -> Any:
        return swap_variables(self.use, value)

    def use(self, variable: tf.Variable) -> tf.Variable:
        if variable.ref() not in self._answers:
            self._known.setdefault(variable.ref(), variable)
            answer = self._replace(variable) if self._replace else variable
            self._answers |= {variable.ref(): answer, answer.ref(): answer}
            if not self.is_training:
                self._stack.enter_context(ignore_writes(answer))
        return self._answers[variable.ref()]
