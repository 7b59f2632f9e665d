import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk import returns


def column(*steps):
    return np.array(steps)[:, None]


REWARDS, VALUES, NEXT_VALUES = column(1.0, 0, 2), column(0.5, 1, 1.5), column(1, 1.5, 2)
DISCOUNTS, BOOTSTRAP = column(0.9, 0.9, 0.9), np.array([2.0])
RETURNS, ERRORS = column(4.078, 3.42, 3.8), column(1.4, 0.35, 2.3)

# Each gives the full discounted return from rewards `r`, discounts `d`, values `v` and bootstrap.
FULL_RETURNS = {
    "discounted_returns": lambda r, d, v, last, **ends: returns.discounted_returns(
        r, d, last, **ends
    ),
    "discounted_sum": lambda r, d, v, last, **ends: returns.discounted_sum(
        r, d, last, True, **ends
    ),
    "generalized_advantages": lambda r, d, v, last, **ends: (
        returns.generalized_advantages(r, d, v, last, 1, **ends).returns
    ),
    "lambda_returns": lambda r, d, v, last, **ends: returns.lambda_returns(
        r, d, tf.concat([v[1:], [last]], 0), 1, **ends
    ),
    "n_step_returns": lambda r, d, v, last, **ends: returns.n_step_returns(
        r, d, tf.concat([v[1:], [last]], 0), 10**9, **ends
    ),
    "vtrace": lambda r, d, v, last, **ends: (
        returns.vtrace(tf.zeros_like(r), d, r, v, last, **ends).vs
    ),
    "retrace": lambda r, d, v, last, **ends: returns.retrace(
        tf.zeros_like(r), d, r, v, v, last, **ends
    ),
}
every_target = pytest.mark.parametrize("target", FULL_RETURNS.values(), ids=FULL_RETURNS)


@every_target
def test_full_returns(target):
    assert_allclose(target(REWARDS, DISCOUNTS, VALUES, BOOTSTRAP), RETURNS)


@every_target
@pytest.mark.parametrize(("discount", "expected"), [(0.5, 3), (0.0, 1)], ids=["limit", "both"])
@pytest.mark.parametrize("later", [100.0, np.nan])
def test_nothing_crosses_a_truncation(target, discount, expected, later):
    ends = {"truncated": column(True, False), "final_values": column(4, np.nan)}
    actual = target(column(1, later), column(discount, 0.5), column(7, later), [later], **ends)
    assert_allclose(actual, column(expected, 1.5 * later))


@every_target
def test_nothing_crosses_a_termination(target):
    actual = target(column(1, np.nan), column(0, 0.5), column(7, np.inf), [np.inf])
    assert actual[0].numpy() == [1]


@every_target
def test_a_truncation_on_the_last_step_overrides_the_bootstrap(target):
    ends = {"truncated": column(True), "final_values": column(10.0)}
    assert_allclose(target(column(1.0), column(0.9), column(0.0), [-5.0], **ends), column(10))


@every_target
def test_half_a_truncation_is_refused(target):
    arguments = (REWARDS, DISCOUNTS, VALUES, BOOTSTRAP)
    with pytest.raises(ValueError, match="`final_values` must be given with `truncated`"):
        target(*arguments, truncated=REWARDS > 0)
    with pytest.raises(ValueError, match="`truncated` must be given with `final_values`"):
        target(*arguments, final_values=VALUES)


@every_target
def test_further_axes_are_independent(target):
    def two_heads(array, factor=-1):
        return np.stack([array, factor * array], -1)

    heads = two_heads(REWARDS), two_heads(DISCOUNTS, 1), two_heads(VALUES), two_heads(BOOTSTRAP)
    assert_allclose(target(*heads), two_heads(RETURNS))


@pytest.mark.parametrize("name", sorted(FULL_RETURNS.keys() - {"discounted_sum"}))
def test_targets_carry_no_gradient(name):
    inputs = [tf.constant(array) for array in (REWARDS, DISCOUNTS, VALUES, BOOTSTRAP)]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        target = FULL_RETURNS[name](*inputs)
    assert tape.gradient(target, inputs) == [None] * 4


@pytest.mark.parametrize(("shape", "jit_compile"), [([None, None], True), (None, False)])
def test_unknown_shapes(session, shape, jit_compile):
    def all_targets(*arguments):
        targets = {name: target(*arguments) for name, target in FULL_RETURNS.items()}
        return list(targets.values()), tf.gradients(targets["discounted_sum"], arguments[0])[0]

    inputs = [tf.placeholder(tf.float64, shape) for _ in range(3)]
    inputs.append(tf.placeholder(tf.float64, shape and [None]))
    targets, gradient = tf.function(all_targets, jit_compile=jit_compile, autograph=False)(*inputs)
    for start in (0, 2):
        arrays = [*(array[start:] for array in (REWARDS, DISCOUNTS, VALUES)), BOOTSTRAP]
        feed = dict(zip(inputs, arrays, strict=True))
        assert_allclose(session.run(targets, feed), [RETURNS[start:]] * len(targets))
        assert_allclose(session.run(gradient, feed), column(1, 1.9, 2.71)[: 3 - start])


def test_a_stray_axis_is_refused_at_run_time(session):
    rewards, discounts, bootstrap_value = (tf.placeholder(tf.float64) for _ in range(3))
    target = returns.discounted_returns(rewards, discounts, bootstrap_value)
    with pytest.raises(tf.errors.InvalidArgumentError, match="`bootstrap_value` must be of shape"):
        session.run(target, {rewards: REWARDS, discounts: DISCOUNTS, bootstrap_value: [BOOTSTRAP]})


@pytest.mark.parametrize(
    ("lambda_", "expected"),
    [
        (0, ERRORS),
        (0.5, column(2.02325, 1.385, 2.3)),
        (1, RETURNS - VALUES),
        (column(1.0, 0, 1), column(1.715, 0.35, 2.3)),
    ],
)
def test_advantages(lambda_, expected):
    actual = returns.generalized_advantages(REWARDS, DISCOUNTS, VALUES, BOOTSTRAP, lambda_)
    assert_allclose(actual, [expected, expected + VALUES])
    assert_allclose(
        returns.lambda_returns(REWARDS, DISCOUNTS, NEXT_VALUES, lambda_), actual.returns
    )


def test_settings_out_of_range_are_refused():
    with pytest.raises(ValueError, match="`lambda_` must be at least 0 and at most 1"):
        returns.generalized_advantages(REWARDS, DISCOUNTS, VALUES, BOOTSTRAP, 1.5)
    with pytest.raises(ValueError, match="`n` must be at least 1"):
        returns.n_step_returns(REWARDS, DISCOUNTS, NEXT_VALUES, 0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be at most T"):
        returns.discounted_sum(REWARDS, DISCOUNTS, BOOTSTRAP, sequence_lengths=[4])


@pytest.mark.parametrize(("n", "expected"), [(1, ERRORS + VALUES), (2, column(2.215, 3.42, 3.8))])
def test_n_step_returns(n, expected):
    assert_allclose(returns.n_step_returns(REWARDS, DISCOUNTS, NEXT_VALUES, n), expected)


@pytest.mark.parametrize(("reverse", "expected"), [(False, (3, 3.5, 0)), (True, (3, 4, 0))])
def test_running_sums_skip_padding(reverse, expected):
    sums = returns.discounted_sum(column(1, 2, np.nan), column(0.5, 0.5, 9), [4], reverse, [2])
    assert_allclose(sums, column(*expected))


def test_lambda_returns_bootstrap_from_the_last_real_step():
    padded = column(1, 1.5, np.nan)
    actual = returns.lambda_returns(REWARDS, DISCOUNTS, padded, 1, sequence_lengths=[2])
    assert_allclose(actual, column(2.215, 1.35, 0))


def test_lambda_returns_can_be_differentiated():
    lambda_ = tf.constant(0.0, tf.float64)
    with tf.GradientTape() as tape:
        tape.watch(lambda_)
        first = returns.lambda_returns(REWARDS, DISCOUNTS, NEXT_VALUES, lambda_, back_prop=True)[0]
    assert_allclose(tape.gradient(first, lambda_), 0.9 * 0.35)
