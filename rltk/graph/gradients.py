"""Gradient tools: backward clipping, Fisher products and the natural-gradient step."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph.checks import ArgumentChecker, checked_arguments
from rltk.graph.precision import is_half
from rltk.graph.types import TensorLike

# A residual this many rounding errors long is noise, and following it would spoil the solution.
_RESIDUAL_ROUNDINGS = 64
_CURVATURE_EPSILON = 1e-8


class TrustRegionStep(NamedTuple):
    """Scalars that describe a `trust_region_step`. Evaluating any of them performs it.

    Attributes:
        kl: The mean KL divergence after the step; 0 if none was accepted.
        loss_change: The loss after the step minus the loss before; 0 if none was accepted.
        accepted: Bool; whether a step was kept. If not, the variables are as they were.
        attempts: Int32; how many step sizes were tried.
    """

    kl: tf.Tensor
    loss_change: tf.Tensor
    accepted: tf.Tensor
    attempts: tf.Tensor


def clip_or_nan(values: tf.Tensor, low: TensorLike, high: TensorLike) -> tf.Tensor:
    """`values` held between `low` and `high`. Unlike XLA's own clip, it keeps NaN."""
    low, high = (tf.convert_to_tensor(bound, values.dtype) for bound in (low, high))
    return tf.where_v2(values < low, low, tf.where_v2(values > high, high, values))


def clip_gradient(x: TensorLike, limit: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """`x`, of any shape, with each element of its gradient clipped to `[-limit, limit]`.

    A scalar `limit` of 0 or less turns clipping off. A NaN gradient stays NaN.
    """
    with checked_arguments("clip_gradient", name) as check:
        x = check.floats("x", x, "...")
        limit = check.floats("limit", limit, "")
        bound = tf.where_v2(limit > 0, limit, np.inf)

        @tf.custom_gradient
        def identity(value: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            return tf.identity(value), lambda g: clip_or_nan(tf.convert_to_tensor(g), -bound, bound)

        return identity(x)


def conjugate_gradients(
    product: Callable[[tf.Tensor], tf.Tensor],
    b: TensorLike,
    iterations: TensorLike = 10,
    *,
    name: str | None = None,
) -> tf.Tensor:
    """Solves `F x = b`, from `x = 0`, for a symmetric positive semi-definite `F`.

    Args:
        product: Builds `F v`, `[N]`, from `v`, `[N]`. It is called inside a `while_loop`.
        b: `[N]`.
        iterations: The most steps to take. The search ends sooner once the residual vanishes, or
            in a direction along which `F` has no curvature.
        name: Name scope.

    Returns:
        `x`, `[N]`, with no gradient. It is NaN if `b` or a product is not finite.
    """
    with checked_arguments("conjugate_gradients", name, widen=True) as check:
        b = check.floats("b", b, "N")
        iterations = check.integers("iterations", iterations, "", minimum=1)
        rounding = _RESIDUAL_ROUNDINGS * np.finfo(b.dtype.as_numpy_dtype).eps
        tolerance = rounding**2 * _dot(b, b)

        def improve(
            x: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor, error: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            image = check.floats("product(v)", product(check.narrow(direction)), "N")
            image = tf.ensure_shape(image, b.shape)
            curvature = _dot(direction, image)
            size = tf.where_v2(curvature <= 0, tf.zeros_like(error), error / curvature)
            residual -= size * image
            new_error = tf.where_v2(curvature <= 0, tf.zeros_like(error), _dot(residual, residual))
            x += size * direction
            return x, residual, residual + new_error / error * direction, new_error

        x, _, _, error = tf.while_loop(
            lambda x, residual, direction, error: error > tolerance,
            improve,
            (tf.zeros_like(b), b, b, _dot(b, b)),
            maximum_iterations=tf.cast(iterations, tf.int32),
        )
        return check.narrow(tf.stop_gradient(tf.where_v2(tf.is_finite(error), x, np.nan)))


def fisher_product(
    kl: Callable[[], tf.Tensor],
    variables: Iterable[tf.Variable],
    vector: TensorLike,
    damping: TensorLike = 0.0,
    *,
    name: str | None = None,
) -> tf.Tensor:
    """`(F + damping * I) vector`, where `F` is the Hessian of a KL divergence, without forming `F`.

    Args:
        kl: Builds the scalar mean KL(old || new) from the variables. It is a function because a
            loop, such as `conjugate_gradients`, cannot differentiate a tensor built outside it.
        variables: Resource variables with `N` elements in all, at which new equals old.
        vector: `[N]`, laid out as the variables are when flattened and joined.
        damping: A scalar, at least 0.
        name: Name scope.

    Returns:
        `[N]`.
    """
    with checked_arguments("fisher_product", name) as check:
        if not callable(kl):
            raise check.error("kl", "a function that builds the divergence", type(kl).__name__)
        variables = _checked_variables(check, variables)
        vector = tf.stop_gradient(check.floats("vector", vector, str(sum(_sizes(variables)))))
        damping = check.floats("damping", damping, "", minimum=0)

        def slope() -> tf.Tensor:
            return _dot(_differentiate(check, "kl", kl, variables)[1], vector)

        return _differentiate(check, "kl", slope, variables)[1] + damping * vector


def trust_region_step(
    evaluate: Callable[[], tuple[tf.Tensor, tf.Tensor]],
    variables: Iterable[tf.Variable],
    *,
    max_kl: TensorLike = 0.01,
    damping: TensorLike = 0.1,
    cg_iterations: TensorLike = 10,
    backtracks: TensorLike = 10,
    backtrack_ratio: TensorLike = 0.8,
    name: str | None = None,
) -> TrustRegionStep:
    """Moves `variables` along the natural gradient, as TRPO does (Schulman et al., 2015).

    The full step is the one whose quadratic estimate of the KL divergence is `max_kl`. It shrinks
    until the real divergence is within `max_kl` and the loss is no worse. If no size will do, or
    the step is not finite, the variables keep their values.

    Args:
        evaluate: Builds the scalar loss and mean KL(old || new) from the variables' current values.
            It is called several times, also inside loops; build the old policy outside it.
        variables: The policy's resource variables, in float32 or float64.
        max_kl: The size of the trust region.
        damping: Added to the diagonal of the Fisher matrix.
        cg_iterations: The most conjugate-gradient steps.
        backtracks: The most step sizes to try. 0 takes the full step whatever it does to the loss,
            which is the natural policy gradient (Kakade, 2001).
        backtrack_ratio: What each failure multiplies the step by.
        name: Name scope.
    """
    with checked_arguments("trust_region_step", name) as check:
        variables = _checked_variables(check, variables)
        if is_half(variables[0].dtype):
            raise check.error("variables", "float32 or float64", variables[0].dtype.name)
        max_kl = check.floats("max_kl", max_kl, "", above=0)
        damping = check.floats("damping", damping, "", minimum=0)
        cg_iterations = check.integers("cg_iterations", cg_iterations, "", minimum=1)
        backtracks = tf.cast(check.integers("backtracks", backtracks, "", minimum=0), tf.int32)
        ratio = check.floats("backtrack_ratio", backtrack_ratio, "", above=0, maximum=1)

        def product(vector: tf.Tensor) -> tf.Tensor:
            return fisher_product(lambda: evaluate()[1], variables, vector, damping)

        loss, gradient = _differentiate(check, "loss", lambda: evaluate()[0], variables)
        direction = conjugate_gradients(product, gradient, cg_iterations)
        curvature = _dot(direction, product(direction))
        step = tf.sqrt(2 * max_kl / (curvature + _CURVATURE_EPSILON)) * direction
        start = _flatten(variables)

        def attempt(last: TrustRegionStep) -> list[TrustRegionStep]:
            position = start - ratio ** tf.cast(last.attempts, ratio.dtype) * step
            with tf.control_dependencies(_assign(variables, position)):
                new_loss, kl = (tf.ensure_shape(value, []) for value in evaluate())
            finite = tf.reduce_all(tf.is_finite(tf.concat([position, [new_loss, kl]], 0)))
            suitable = tf.equal(backtracks, 0) | ((kl <= max_kl) & (new_loss <= loss))
            return [TrustRegionStep(kl, new_loss - loss, finite & suitable, last.attempts + 1)]

        # The loss must be read before the search moves the variables.
        with tf.control_dependencies([loss]):
            zero = tf.zeros_like(max_kl)
            [last] = tf.while_loop(
                lambda last: ~last.accepted & (last.attempts < tf.maximum(backtracks, 1)),
                attempt,
                [TrustRegionStep(zero, zero, tf.constant(False), tf.constant(0))],
                parallel_iterations=1,
            )
        with tf.control_dependencies(list(last)):
            position = tf.where_v2(last.accepted, _flatten(variables), start)
        with tf.control_dependencies(_assign(variables, position)):
            return TrustRegionStep(
                tf.where_v2(last.accepted, last.kl, zero),
                tf.where_v2(last.accepted, last.loss_change, zero),
                tf.identity(last.accepted),
                tf.identity(last.attempts),
            )


def _checked_variables(
    check: ArgumentChecker, variables: Iterable[tf.Variable]
) -> list[tf.Variable]:
    variables = list(variables)
    if not variables or len(set(map(id, variables))) < len(variables):
        raise check.error("variables", "one or more variables, each listed once", variables)
    for index, variable in enumerate(variables):
        # A reference variable has no handle, and reading it is not ordered after an assignment.
        if not hasattr(variable, "handle"):
            raise check.error("variables", "resource variables (use_resource=True)", variable)
        check.floats(f"variables[{index}]", variable, " ".join(map(str, variable.shape.as_list())))
    return variables


def _differentiate(
    check: ArgumentChecker,
    argument: str,
    build: Callable[[], tf.Tensor],
    variables: Sequence[tf.Variable],
) -> tuple[tf.Tensor, tf.Tensor]:
    """The scalar that `build` gives, and its flat gradient."""
    # Unlike `tf.gradients`, a tape works inside v1 loops and in eager mode.
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(variables)
        value = check.floats(argument, build(), "")
    gradients = tape.gradient(value, variables)
    if all(gradient is None for gradient in gradients):
        raise check.error(argument, "built from `variables` on each call", "no gradient")
    return value, _flatten(
        tf.zeros_like(variable) if gradient is None else gradient
        for gradient, variable in zip(gradients, variables, strict=True)
    )


def _assign(variables: Sequence[tf.Variable], flat: tf.Tensor) -> list[tf.Operation]:
    return [
        variable.assign(tf.reshape(part, variable.shape), read_value=False)
        for variable, part in zip(variables, tf.split(flat, _sizes(variables)), strict=True)
    ]


def _sizes(variables: Sequence[tf.Variable]) -> list[int]:
    return [math.prod(variable.shape.as_list()) for variable in variables]


def _flatten(tensors: Iterable[TensorLike]) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)


def _dot(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(first * second)
