"""Compares rltk's values and gradients with trfl's on random inputs.

    pip install trfl==1.2.0
    python -m benchmarks.agreement_trfl

It prints the largest difference for each of trfl's public ops, and exits with status 1 if one is
over the tolerance or has no comparison. docs/trfl.md lists where the two differ on purpose.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
import tensorflow_probability as tfp
import trfl
from trfl import distribution_ops

from rltk import graph, losses, returns, sampling

TOLERANCE = 1e-5
SEEDS = range(5)
T, B, A, ATOMS = 6, 4, 3, 7

Draw = Callable[[np.random.Generator], np.ndarray]
Pair = tuple[str, Any, Any]
"""The name of a trfl op, its results, and ours in the same order."""


class Inputs:
    """Placeholders, each with a way to draw its value. Floats are float32, as trfl needs."""

    def __init__(self) -> None:
        self._draws: dict[tf.Tensor, Draw] = {}

    def normal(self, *shape: int) -> tf.Tensor:
        return self._add(tf.float32, shape, lambda rng: rng.normal(size=shape))

    def uniform(self, *shape: int) -> tf.Tensor:
        return self._add(tf.float32, shape, lambda rng: rng.uniform(0.1, 1, shape))

    def discounts(self, *shape: int) -> tf.Tensor:
        return self._add(tf.float32, shape, lambda rng: rng.choice([0, 0.5, 0.9, 0.99], shape))

    def integers(self, count: int, *shape: int) -> tf.Tensor:
        return self._add(tf.int32, shape, lambda rng: rng.integers(count, size=shape))

    def floats(self) -> list[tf.Tensor]:
        return [tensor for tensor in self._draws if tensor.dtype.is_floating]

    def feed(self, seed: int) -> dict[tf.Tensor, np.ndarray]:
        rng = np.random.default_rng(seed)
        return {tensor: draw(rng) for tensor, draw in self._draws.items()}

    def _add(self, dtype: tf.DType, shape: tuple[int, ...], draw: Draw) -> tf.Tensor:
        tensor = tf.placeholder(dtype, shape)
        self._draws[tensor] = draw
        return tensor


def same_arguments(name: str, ours: Callable[..., Any], *arguments: Any) -> Pair:
    return name, getattr(trfl, name)(*arguments), ours(*arguments)


def over_time(steps: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(steps, 0)


def one_step(x: Inputs) -> Iterator[Pair]:
    step, action = (x.normal(B), x.discounts(B)), x.integers(A, B)
    q_step, next_q = (x.normal(B, A), action, *step), x.normal(B, A)
    yield same_arguments("td_learning", losses.td_learning, x.normal(B), *step, x.normal(B))
    yield same_arguments("qv_max", losses.qv_max, x.normal(B), *step, next_q)
    yield same_arguments("qlearning", losses.q_learning, *q_step, next_q)
    yield same_arguments(
        "double_qlearning", losses.double_q_learning, *q_step, next_q, x.normal(B, A)
    )
    yield same_arguments("persistent_qlearning", losses.persistent_q_learning, *q_step, next_q, 0.3)
    yield same_arguments("sarsa", losses.sarsa, *q_step, next_q, x.integers(A, B))
    yield same_arguments(
        "sarse", losses.expected_sarsa, *q_step, next_q, tf.nn.softmax(x.normal(B, A))
    )
    yield same_arguments("qv_learning", losses.qv_learning, *q_step, x.normal(B))
    yield same_arguments("huber_loss", losses.huber, x.normal(T, B), 0.7)
    yield same_arguments("batched_index", graph.batched_index, next_q, action)


def distributional(x: Inputs) -> Iterator[Pair]:
    atoms, next_atoms = (tf.cumsum(x.uniform(ATOMS)) - 2 for _ in range(2))
    step = (x.normal(B), x.discounts(B), next_atoms)
    td = (atoms, x.normal(B, ATOMS), *step, x.normal(B, ATOMS))
    q = (atoms, x.normal(B, A, ATOMS), x.integers(A, B), *step, x.normal(B, A, ATOMS))
    double_q = (*q, x.normal(B, A))
    yield same_arguments("categorical_dist_td_learning", losses.categorical_td_learning, *td)
    yield same_arguments("categorical_dist_qlearning", losses.categorical_q_learning, *q)
    yield same_arguments(
        "categorical_dist_double_qlearning", losses.categorical_double_q_learning, *double_q
    )


def multi_step(x: Inputs) -> Iterator[Pair]:
    steps, values, bootstrap = (x.normal(T, B), x.discounts(T, B)), x.normal(T, B), x.normal(B)
    for reverse in (False, True):
        for lengths in (None, x.integers(T + 1, B)):
            arguments = (*steps, bootstrap, reverse, lengths)
            yield same_arguments("scan_discounted_sum", returns.discounted_sum, *arguments)
    for back_prop in (False, True):
        arguments = (*steps, values, x.uniform(T, B), back_prop)
        yield same_arguments("multistep_forward_view", returns.lambda_returns, *arguments)
    for lambda_ in (0.7, 1):
        arguments = (*steps, values, bootstrap, lambda_)
        ours = returns.generalized_advantages(*arguments).returns
        yield "generalized_lambda_returns", trfl.generalized_lambda_returns(*arguments), ours
        loss, extra = losses.td_lambda(values, *steps, bootstrap, lambda_)
        theirs = trfl.td_lambda(values, *steps, bootstrap, lambda_)
        yield "td_lambda", theirs, (over_time(loss), extra.td_error, extra.target)
    q_steps = (x.normal(T, B, A), x.integers(A, T, B), *steps, x.normal(T, B, A))
    yield same_arguments("qlambda", losses.q_lambda, *q_steps, x.uniform(T, B))
    yield same_arguments("sarsa_lambda", losses.sarsa_lambda, *q_steps, x.integers(A, T, B), 0.7)


def retrace(x: Inputs) -> Iterator[Pair]:
    q, target_q, actions = x.normal(T, B, A), x.normal(T, B, A), x.integers(A, T, B)
    rewards, discounts = x.normal(T, B), x.discounts(T, B)
    policies = (tf.nn.softmax(x.normal(T, B, A)), x.uniform(T, B))
    whole = (0.9, q, target_q, actions, rewards, discounts, *policies)
    core = (0.9, q, actions, rewards, discounts, *policies, target_q, x.integers(A, T, B))
    for back_prop in (False, True):
        loss, _ = losses.retrace(*whole, back_prop=back_prop)
        yield "retrace", trfl.retrace(*whole, not back_prop).loss, loss
        loss, extra = losses.retrace_core(*core, back_prop=back_prop)
        yield (
            "retrace_core",
            trfl.retrace_core(*core, not back_prop),
            (loss, extra.traces, extra.target),
        )
    behaviour, target = x.normal(T, B), x.normal(T, B)
    rest = (discounts, rewards, x.normal(T, B), x.normal(T, B), x.normal(B), 0.9)
    ours = returns.retrace(target - behaviour, *rest)
    theirs = trfl.retrace_from_importance_weights(target - behaviour, *rest)
    yield "retrace_from_importance_weights", theirs.qs, ours
    theirs = trfl.retrace_from_action_log_probs(behaviour, target, *rest)
    yield "retrace_from_action_log_probs", theirs.qs, ours


def vtrace(x: Inputs) -> Iterator[Pair]:
    steps = (x.discounts(T, B), x.normal(T, B), x.normal(T, B), x.normal(B))
    policies = (x.normal(T, B, A), x.normal(T, B, A), x.integers(A, T, B))
    for thresholds in ((), (2.0, 0.5), (None, None)):
        arguments = (x.normal(T, B), *steps, *thresholds)
        yield same_arguments("vtrace_from_importance_weights", returns.vtrace, *arguments)
        theirs = trfl.vtrace_from_logits(*policies, *steps, *thresholds)
        _, extra = losses.impala(*policies, *steps, *thresholds)
        yield "vtrace_from_logits", theirs[:2], (extra.returns, extra.advantages)


def policy_gradients(x: Inputs) -> Iterator[Pair]:
    logits = [x.normal(T, B, A), x.normal(T, B, A + 2)]
    choices = [x.integers(A, T, B), x.integers(A + 2, T, B)]
    mean, log_std, action = x.normal(T, B, A), 0.3 * x.normal(T, B, A), x.normal(T, B, A)
    their_gaussian = tfp.distributions.MultivariateNormalDiag(mean, tf.exp(log_std))
    weights = x.normal(T, B)

    ours = losses.policy_gradient(logits[0], choices[0], weights).loss
    yield (
        "discrete_policy_gradient",
        trfl.discrete_policy_gradient(logits[0], choices[0], weights),
        ours,
    )
    ours = over_time(losses.policy_gradient(logits, choices, weights).loss)
    yield (
        "discrete_policy_gradient_loss",
        trfl.discrete_policy_gradient_loss(logits, choices, weights),
        ours,
    )
    for normalize in (False, True):
        yield same_arguments(
            "discrete_policy_entropy_loss", losses.policy_entropy, logits, normalize
        )

    values, steps = x.normal(T, B), (x.normal(T, B), x.discounts(T, B), x.normal(B))
    arguments = (logits, values, choices, *steps, 0.7, 0.1, 0.5, True)
    theirs = trfl.sequence_advantage_actor_critic_loss(*arguments)
    yield (
        "sequence_advantage_actor_critic_loss",
        theirs,
        as_trfl_a2c(losses.a2c(*arguments), values),
    )

    for gaussian in (their_gaussian, sampling.DiagonalGaussian(mean, log_std)):
        ours = losses.policy_gradient(gaussian, action, weights).loss
        yield "policy_gradient", trfl.policy_gradient(their_gaussian, action, weights), ours
        yield (
            "policy_gradient_loss",
            trfl.policy_gradient_loss(their_gaussian, action, weights),
            over_time(ours),
        )
        yield (
            "policy_entropy_loss",
            trfl.policy_entropy_loss(their_gaussian),
            losses.policy_entropy(gaussian),
        )
        theirs = trfl.sequence_a2c_loss(their_gaussian, values, action, *steps, None, 0.7, 0.1, 0.5)
        ours = losses.a2c(gaussian, values, action, *steps, 0.7, 0.1, 0.5)
        yield "sequence_a2c_loss", theirs, as_trfl_a2c(ours, values)


def as_trfl_a2c(output: graph.LossOutput, values: tf.Tensor) -> list[tf.Tensor]:
    loss, extra = output
    parts = (loss, extra.entropy, extra.entropy_loss, extra.value_loss, extra.policy_loss)
    # trfl's reported advantages keep their gradient for the values.
    advantages = extra.advantages + tf.stop_gradient(values) - values
    return [*map(over_time, parts), advantages, extra.returns]


def others(x: Inputs) -> Iterator[Pair]:
    action = x.normal(B, A)
    q = tf.reduce_sum(tf.sin(action) * x.normal(B, A), -1)
    for clipping in ((), (0.5,), (0.5, True)):
        theirs, (loss, extra) = trfl.dpg(q, action, *clipping), losses.dpg(q, action, *clipping)
        their_dqda = tf.stop_gradient(theirs.extra.dqda)
        yield "dpg", (theirs.loss, theirs.extra.q_max, their_dqda), (loss, *extra)

    frames = x.uniform(T + 1, B, 7, 8, 3)
    yield same_arguments("pixel_control_rewards", losses.pixel_control_rewards, frames, 2)
    for discounts in (0.9, x.discounts(T, B)):
        arguments = (frames, x.integers(A, T, B), x.normal(T + 1, B, 2, 3, A), 2, discounts)
        arguments += (0.5, (1, 5), (2, 8))
        loss, extra = losses.pixel_control(*arguments)
        yield "pixel_control_loss", trfl.pixel_control_loss(*arguments), (over_time(loss), *extra)

    values, epsilon = x.normal(B, A), x.uniform()
    theirs = trfl.epsilon_greedy(values, epsilon).probs_parameter()
    yield "epsilon_greedy", theirs, sampling.epsilon_greedy_probs(values, epsilon)
    rows = tf.boolean_mask(values, x.normal(B) > 0)
    yield same_arguments("best_effort_shape", graph.best_effort_shape, rows)
    for shapes in ([(B, A), (B, A)], [(B, A), (B, 1)], [(B, A), (B,)]):
        tensors = [tf.zeros(shape) for shape in shapes]
        theirs = refuses(trfl.assert_rank_and_shape_compatibility, tensors, 2)
        yield "assert_rank_and_shape_compatibility", theirs, refuses(check_matrices, tensors)


def divergences(x: Inputs) -> Iterator[Pair]:
    def covariance() -> tf.Tensor:
        factor = x.normal(B, A, A)
        return tf.matmul(factor, factor, transpose_b=True) / A + tf.eye(A)

    diagonal = (x.normal(B, A), x.uniform(B, A), x.normal(B, A), x.uniform(B, A), True)
    for arguments in (diagonal, (x.normal(B, A), covariance(), x.normal(B, A), covariance())):
        theirs = distribution_ops.factorised_kl_gaussian(*arguments)
        yield "factorised_kl_gaussian", theirs, sampling.factorised_kl_gaussian(*arguments)


def check_matrices(tensors: list[tf.Tensor]) -> None:
    with graph.checked_arguments("check_matrices") as check:
        for tensor in tensors:
            check.tensor("tensors", tensor, "B A")


def refuses(check: Callable[..., None], *arguments: Any) -> bool:
    try:
        check(*arguments)
    except ValueError:
        return True
    return False


def updates(x: Inputs) -> Iterator[Pair]:
    """Each seed is one more call, so the periods are compared over `len(SEEDS)` calls."""
    online = tf.Variable(np.random.default_rng(0).normal(size=A), dtype=tf.float32)

    def after(update: Callable[..., Any], *arguments: Any) -> tf.Tensor:
        target = tf.Variable(tf.zeros([A]))
        with tf.control_dependencies([update([target], [online], *arguments)]):
            return target.read_value()

    def adding(periodically: Callable[..., Any]) -> Callable[..., Any]:
        return lambda targets, _: periodically(lambda: targets[0].assign_add(online), 3)

    yield (
        "update_target_variables",
        after(trfl.update_target_variables, 0.3),
        after(graph.update_target, 0.3),
    )
    yield (
        "periodic_target_update",
        after(trfl.periodic_target_update, 2, 0.3),
        after(graph.periodic_target_update, 2, 0.3),
    )
    yield "periodically", after(adding(trfl.periodically)), after(adding(graph.periodically))


def values_and_gradients(results: Any, inputs: list[tf.Tensor]) -> tuple[list, list]:
    """The results as floats, and the gradients of a randomly weighted sum of them."""
    values = [tf.cast(result, tf.float32) for result in tf.nest.flatten(results)]
    weights = [tf.random.stateless_normal(tf.shape(v), [0, i]) for i, v in enumerate(values)]
    gradients = tf.gradients(values, inputs, weights, unconnected_gradients="zero")
    return values, [tf.convert_to_tensor(gradient) for gradient in gradients]


def difference(theirs: list[np.ndarray], ours: list[np.ndarray]) -> float:
    """The largest difference: absolute for values up to 1, and relative for larger ones."""
    if list(map(np.shape, theirs)) != list(map(np.shape, ours)):
        return np.inf
    gaps = [np.max(abs(a - b) / np.maximum(1, abs(a))) for a, b in zip(theirs, ours, strict=True)]
    return float(np.max(gaps, initial=0))


def compare(family: Callable[[Inputs], Iterator[Pair]]) -> Iterator[tuple[str, list[float]]]:
    """For each pair and seed: the op's name, and the differences in values and in gradients."""
    with tf.Graph().as_default(), tf.Session() as session:
        inputs = Inputs()
        fetches = [
            (name, [values_and_gradients(results, inputs.floats()) for results in sides])
            for name, *sides in family(inputs)
        ]
        session.run(tf.global_variables_initializer())
        for seed in SEEDS:
            for name, sides in fetches:
                yield name, list(map(difference, *session.run(sides, inputs.feed(seed))))


def main() -> int:
    tf.logging.set_verbosity(tf.logging.ERROR)
    families = (
        one_step,
        distributional,
        multi_step,
        retrace,
        vtrace,
        policy_gradients,
        others,
        divergences,
        updates,
    )
    worst: dict[str, np.ndarray] = {}
    for family in families:
        for name, differences in compare(family):
            worst[name] = np.maximum(worst.get(name, 0), differences)
    names = [name for name, _ in inspect.getmembers(trfl, inspect.isfunction)]
    names.append("factorised_kl_gaussian")
    failed = [name for name in names if not np.all(worst.get(name, np.nan) <= TOLERANCE)]
    print(f"{'op':40}{'values':>10}{'gradients':>11}")
    for name in names:
        values, gradients = worst.get(name, (np.nan, np.nan))
        print(f"{name:40}{values:10.1e}{gradients:11.1e}{'  DIFFERS' if name in failed else ''}")
    print(f"{len(names) - len(failed)} of {len(names)} ops agree to {TOLERANCE:g}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
