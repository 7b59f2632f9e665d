"""In bfloat16 and float16, builders give float32's answer, rounded."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose, assert_array_equal

from rltk import adversarial, bottlenecks, graph, losses, returns, sampling
from rltk.graph.precision import machine_epsilon
from tests.conformance.harness import BATCH_SIZES, all_cases
from tests.support import initialise

PACKAGES = ("adversarial", "bottlenecks", "graph", "losses", "returns", "sampling", "swarm")
CASES = {title: case for title, case in all_cases().items() if title.startswith(PACKAGES)}
# Their results include sums that have to stay in float32. The swarm always works in it.
PARTLY_FLOAT32 = ("bottlenecks.em", "bottlenecks.restart_dead_codes", "swarm.")
KEY = [1, 2]

pytestmark = pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16], ids=lambda x: x.name)


def assert_rounded(actual, expected, dtype):
    assert_allclose(np.float64(actual), expected, machine_epsilon(dtype))


@pytest.mark.parametrize("title", CASES)
def test_results_and_draws_are_those_of_float32(title, dtype, monkeypatch):
    arrays = CASES[title].arrays("float32", BATCH_SIZES[0])
    floats = {name: tf.cast(x, dtype) for name, x in arrays.items() if x.dtype.kind == "f"}
    others = {name: tf.constant(x) for name, x in arrays.items() if name not in floats}
    results = CASES[title].build(others | floats)
    # Rounded probabilities no longer sum to 1 as closely as float32 demands.
    monkeypatch.setattr("rltk.losses.temporal._TOTAL_PROBABILITY_TOLERANCE", 0.05)
    references = CASES[title].build(others | {k: tf.cast(x, tf.float32) for k, x in floats.items()})
    tolerance = 4 * machine_epsilon(dtype)
    for actual, expected in zip(results, references, strict=True):
        if not expected.dtype.is_floating:
            assert_array_equal(actual, expected)
            continue
        assert_allclose(np.float64(actual), expected, tolerance, tolerance, equal_nan=False)
        if floats and not title.startswith(PARTLY_FLOAT32):
            assert actual.dtype == dtype


def test_a_codebook_follows_slow_moving_averages(dtype, session):
    x = tf.constant([[2.0]] * 8 + [[8.0]] * 8, dtype)
    quantizer = bottlenecks.Quantizer(2)
    start = quantizer.assign(tf.constant([[[0.0], [10.0]]], dtype))
    code = quantizer(x, is_training=True)
    initialise(session)
    session.run(start)
    update = session.make_callable(code.update)
    for _ in range(3000):
        update()
    assert_allclose(session.run(quantizer.codebook).ravel(), [1.987, 8.013], atol=1e-3)
    outputs = (code.quantized, code.loss, code.perplexity, quantizer.decode(code.index))
    assert {output.dtype for output in outputs} == {dtype}


def test_codebook_sums_leave_half_precision(dtype):
    codebook, counts = tf.ones([1, 1], dtype), tf.ones([1], dtype)
    state = bottlenecks.ema_codebook(2 * codebook, codebook, codebook, counts, codebook)
    assert_allclose(state.sums, [[1.001]], 1e-6)


def test_a_mixture_counts_every_point(dtype):
    data = tf.constant([[-4.0], [-2.0]] * 30_000 + [[2.0], [4.0]] * 10_000, dtype)
    mixture = bottlenecks.GaussianMixture(2)
    mixture.assign([tf.constant(x, dtype) for x in ([[-3], [3]], [[1], [1]], [0.5, 0.5])])
    step = mixture.em_step(data)
    assert_allclose(step.log_likelihood, -80_000 * (np.log(2 * (2 * np.pi) ** 0.5) + 0.5), 1e-3)
    assert_allclose(mixture.weights, [0.75, 0.25], 1e-3)
    assert mixture(data).responsibilities.dtype == dtype


def test_rare_exploration_keeps_its_rate(dtype):
    values = tf.tile(tf.constant([[1, 0]], dtype), [400_000, 1])
    # Half of the random actions are the worse one. The tolerance is four standard errors.
    assert np.mean(sampling.epsilon_greedy(values, 0.002, seed=KEY)) == pytest.approx(1e-3, 0.2)


def test_many_classes_add_up(dtype):
    logits = tf.zeros([50_000], dtype)
    policy = sampling.Categorical(logits)
    assert_rounded([-policy.log_prob(0), policy.entropy()], np.log(50_000), dtype)


def test_long_sums_do_not_stall(dtype):
    ones, zero = tf.ones([3000, 1], dtype), tf.zeros([1], dtype)
    assert_rounded(returns.discounted_returns(ones, ones, zero)[0], 3000, dtype)
    # A discount in float32, and a lambda from Python, are not rounded.
    expected, discounts = (1 - 0.999**3000) / 0.001, tf.fill([3000, 1], 0.999)
    assert_rounded(returns.discounted_returns(ones, discounts, zero)[0], expected, dtype)
    loss = losses.td_lambda(0 * ones, ones, ones, zero, lambda_=0.999)
    assert_rounded(loss.extra.target[0], expected, dtype)
    assert_rounded(returns.normalize(tf.constant([0, 300] * 40_000, dtype))[:2], [-1, 1], dtype)


def test_a_moving_average_keeps_moving(dtype, session):
    value = tf.placeholder(dtype, [])
    average = graph.moving_average(value, 0.999)
    initialise(session)
    averages = [session.run(average.update, {value: x}) for x in (1, 3)]
    assert_rounded(averages, [1, 2], dtype)


def test_small_gradient_steps_add_up(dtype):
    one = tf.ones([1, 1], dtype)
    assert_rounded(graph.adapt(lambda weight: weight, one, 2e-4, steps=100), 0.98, dtype)

    def classifier(x):
        return tf.concat([x, -x], 1)

    attack = adversarial.pgd(classifier, one, [0], 0.5, 100, 2e-4, clean_start=1.0, seed=KEY)
    assert_rounded(attack.inputs, 0.98, dtype)


def test_updates_that_rounding_would_swallow_are_refused(dtype):
    target, online = (tf.Variable(tf.constant(x, dtype)) for x in (5, 1))
    with pytest.raises(ValueError, match=f"`tau` must be at least .* which is {dtype.name}"):
        graph.update_target([target], [online], 0.005)

    @tf.function
    def update(tau):
        graph.update_target([target], [online], tau)

    with pytest.raises(tf.errors.InvalidArgumentError, match=f"which is {dtype.name}"):
        update(tf.constant(0.005))
    with pytest.raises(ValueError, match=f"must be float32 or float64, got {dtype.name}"):
        graph.trust_region_step(lambda: (target, target), [target])
    graph.update_target([target], [online], 0.25)
    assert float(target) == 4
