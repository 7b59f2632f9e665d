"""Recurrent cores, and running any core over time.

A core is called as `core(inputs, state) -> (output, state)`, and has `initial_state(batch_size)`.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, checked_arguments, where_rows
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, TensorLike


class LSTM(snt.LSTM):
    """Sonnet's LSTM (Hochreiter and Schmidhuber, 1997), made to work with v1 tensor shapes too.

    Its state is a named pair of `hidden` and `cell`, each `[B, hidden_size]`. Given a `timescale`,
    its units start out remembering for up to that many steps (Tallec and Ollivier, 2018).
    """

    def __init__(
        self,
        hidden_size: int,
        *,
        dtype: tf.DType = tf.float32,
        name: str = "lstm",
        timescale: int = 0,
    ) -> None:
        _check_hidden_size("LSTM", hidden_size)
        # Sonnet's gates are input, forget, candidate and output.
        biases = _gate_biases(hidden_size, timescale, (-1, 1, 0, 0))
        super().__init__(
            hidden_size,
            w_i_init=_fan_in_normal,
            b_init=biases,
            forget_bias=0.0 if timescale else 1.0,
            dtype=dtype,
            name=name,
        )

    def __call__(self, inputs: TensorLike, state: Nest) -> tuple[tf.Tensor, Nest]:
        """The `[B, hidden_size]` output for `inputs` `[B, F]`, and the next state."""
        return super().__call__(_checked_features("LSTM", inputs, self._dtype), state)


class GRU(snt.GRU):
    """Sonnet's GRU (Cho et al., 2014), made to work with v1 tensor shapes too.

    Its state is its last output, `[B, hidden_size]`. `timescale` is as for `LSTM`.
    """

    def __init__(
        self,
        hidden_size: int,
        *,
        dtype: tf.DType = tf.float32,
        name: str = "gru",
        timescale: int = 0,
    ) -> None:
        _check_hidden_size("GRU", hidden_size)
        # Sonnet's gates are update, reset and candidate.
        biases = _gate_biases(hidden_size, timescale, (-1, 0, 0))
        super().__init__(
            hidden_size, w_i_init=_fan_in_normal, b_init=biases, dtype=dtype, name=name
        )

    def __call__(self, inputs: TensorLike, state: Nest) -> tuple[tf.Tensor, Nest]:
        """The `[B, hidden_size]` output for `inputs` `[B, F]`, and the next state."""
        return super().__call__(_checked_features("GRU", inputs, self._dtype), state)


def step_core(
    core: snt.RNNCore,
    inputs: Nest,
    state: Nest,
    *,
    first: TensorLike = None,
    name: str | None = None,
) -> tuple[Nest, Nest]:
    """One step of `unroll`, for acting: `inputs` are `[B, ...]` and `first` is `[B]`."""
    with checked_arguments("step_core", name) as check:
        inputs, state, first = _checked_nests(check, "B", inputs, state, first)
        return _step(core, inputs, state, first)


def unroll(
    core: snt.RNNCore,
    inputs: Nest,
    state: Nest,
    *,
    first: TensorLike = None,
    name: str | None = None,
) -> tuple[Nest, Nest]:
    """Runs `core` over a sequence in a graph loop, so `T` and `B` may be unknown.

    Args:
        core: Any core. It needs `initial_state` only if `first` is given.
        inputs: A nest of `[T, B, ...]`, with `T` at least 1.
        state: A nest of `[B, ...]`: the state before the first step.
        first: Bool `[T, B]`. Where it is set, the state is replaced by the initial one before
            that step, and no gradient reaches earlier steps.
        name: Name scope.

    Returns:
        The outputs, `[T, B, ...]`, and the state after the last step.
    """
    with checked_arguments("unroll", name) as check:
        inputs, state, first = _checked_nests(check, "T B", inputs, state, first)
        sequence = leaves(inputs)[0]
        known_length = tf.dimension_value(sequence.shape[0])
        if known_length == 0:
            raise check.error("inputs", "at least one step long", sequence.shape.as_list())
        length = known_length or tf.shape(sequence)[0]
        steps = map_leaves(lambda x: tf.TensorArray(x.dtype, length).unstack(x), (inputs, first))

        def advance(time: TensorLike, state: Nest) -> tuple[Nest, Nest]:
            inputs, first = map_leaves(lambda array: array.read(time), steps)
            return _step(core, inputs, state, first)

        def body(time: tf.Tensor, outputs: Nest, state: Nest) -> tuple[tf.Tensor, Nest, Nest]:
            output, state = advance(time, state)
            outputs = map_leaves(lambda array, x: array.write(time, x), outputs, output)
            return time + 1, outputs, state

        # The first step stays outside the loop, where the core can make its variables.
        output, state = advance(0, state)
        outputs = map_leaves(lambda x: tf.TensorArray(x.dtype, length).write(0, x), output)
        _, outputs, state = tf.while_loop(
            lambda time, *_: time < length, body, (1, outputs, state), maximum_iterations=length
        )
        return map_leaves(lambda array: _stacked(array, known_length), outputs), state


def run_core(
    core: snt.RNNCore, features: tf.Tensor, state: Nest, first: tf.Tensor
) -> tuple[tf.Tensor, Nest]:
    """`step_core` if `first` is `[B]`, and `unroll` if it is `[T, B]`.

    `features` and the outputs are flat, `[T * B, F]`, as the layers around a core have them.
    """
    if first.shape.rank == 1:
        return step_core(core, features, state, first=first)
    sequence = tf.reshape(features, tf.concat([tf.shape(first), features.shape.as_list()[1:]], 0))
    outputs, state = unroll(core, sequence, state, first=first)
    return tf.reshape(outputs, [-1, *outputs.shape.as_list()[2:]]), state


def _step(core: snt.RNNCore, inputs: Nest, state: Nest, first: TensorLike) -> tuple[Nest, Nest]:
    if first is not None:
        batch_size = tf.dimension_value(first.shape[0]) or tf.shape(first)[0]
        state = where_rows(first, core.initial_state(batch_size), state)
    return core(inputs, state)


def _stacked(array: tf.TensorArray, length: int | None) -> tf.Tensor:
    stacked = array.stack()
    stacked.set_shape(tf.TensorShape([length]).concatenate(stacked.shape[1:]))
    return stacked


def _checked_nests(
    check: ArgumentChecker, leading: str, inputs: Nest, state: Nest, first: TensorLike
) -> tuple[Nest, Nest, tf.Tensor | None]:
    """Holds all leaves to the same leading sizes. Their other axes are their own."""
    own_axes = (f"D{number}" for number in itertools.count(1))

    def checked(argument: str, leaf: TensorLike, shared: list[str]) -> tf.Tensor:
        rank = tf.convert_to_tensor(leaf).shape.rank
        if rank is None:
            raise check.error(argument, "of known rank", "an unknown one")
        own = itertools.islice(own_axes, max(rank - len(shared), 0))
        return check.tensor(argument, leaf, " ".join([*shared, *own]))

    return (
        map_leaves(lambda leaf: checked("inputs", leaf, leading.split()), inputs),
        map_leaves(lambda leaf: checked("state", leaf, ["B"]), state),
        None if first is None else check.bools("first", first, leading),
    )


def _check_hidden_size(module: str, hidden_size: int) -> None:
    if hidden_size < 1:
        raise ArgumentChecker(module).error("hidden_size", "at least 1", hidden_size)


def _checked_features(module: str, inputs: TensorLike, dtype: tf.DType) -> tf.Tensor:
    check = ArgumentChecker(module)
    check.dtype = dtype
    inputs = check.floats("inputs", inputs, "B F")
    if tf.dimension_value(inputs.shape[1]) is None:
        raise check.error("inputs", "of shape [B, F] with a known F", inputs.shape.as_list())
    return inputs


def _gate_biases(
    size: int, timescale: int, signs: Sequence[int]
) -> Callable[..., tf.Tensor] | None:
    """A gate with the bias `log(t)` keeps a unit's value for about `t` steps."""
    if not timescale:
        return None
    biases = np.outer(signs, np.log(np.linspace(1, timescale, size))).ravel()
    return lambda shape, dtype: tf.constant(biases, dtype)


def _fan_in_normal(shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
    """Sonnet's initialisers do arithmetic on sizes, which fails for a v1 `Dimension`."""
    return snt.initializers.VarianceScaling()(tf.TensorShape(shape).as_list(), dtype)
