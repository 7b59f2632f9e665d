import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow_probability as tfp

from rltk.sampling import Categorical, DiagonalGaussian, SquashedGaussian
from tests.fresh import run_script
from tests.sampling.support import (
    DRAWS,
    KEY,
    Q,
    assert_frequencies,
    assert_same_value_and_gradients,
    compiled,
    value_and_gradients,
)

INF, NAN = np.inf, np.nan
LOW, HIGH = np.float32([-1, 0, -3]), np.float32([1, 4, -2])
RANDOM = np.random.default_rng(0).normal(0, 0.5, (5, 2, 4, 3)).astype(np.float32)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, equal_nan=False)


def tfp_gaussian(mean, log_std):
    return tfp.distributions.MultivariateNormalDiag(mean, tf.exp(log_std))


def tfp_squashed(mean, log_std):
    to_box = tfp.bijectors.Shift((HIGH + LOW) / 2)(tfp.bijectors.Scale((HIGH - LOW) / 2))
    return to_box(tfp.bijectors.Tanh())(tfp_gaussian(mean, log_std))


def test_categorical_by_hand():
    skewed, uniform = Categorical(np.log(Q)), Categorical(np.zeros(4, np.float32))
    assert_close(skewed.entropy(), 1.142120)
    assert_close([skewed.kl(uniform), uniform.kl(skewed)], [0.244174, 0.311199])
    assert_close(skewed.log_probs, np.log(Q))
    assert skewed.mode() == uniform.mode() == 0
    _, gradient = value_and_gradients(lambda x: Categorical(x).log_prob(1), np.log(Q))
    assert_close(gradient, np.eye(4)[1] - Q)


def test_categorical_draws_allowed_actions_and_scores_them():
    mask = np.tile([True, True, False, False], (DRAWS, 1))
    action, log_prob = Categorical(np.tile(np.log(Q), (DRAWS, 1)), mask=mask).sample_and_log_prob(
        KEY
    )
    assert_frequencies(action, [0.625, 0.375, 0, 0])
    assert_close(log_prob, np.log([0.625, 0.375])[action])


def test_a_rare_action_keeps_its_log_prob_and_gradient():
    log_prob, gradient = value_and_gradients(lambda x: Categorical(x).log_prob(1), [0.0, -200.0])
    assert_close([log_prob, *gradient], [-200, -1, 1])


@pytest.mark.parametrize(
    ("logits", "method", "expected"),
    [
        ([0, 1, -INF], Categorical.entropy, [0.582203, 0.196612, -0.196612, 0]),
        ([0, 0, -INF], Categorical.entropy, [0.693147, 0, 0, 0]),
        ([0, 0, -INF], lambda policy: policy.kl(policy), [0, 0, 0, 0]),
        ([0, 0, -INF], lambda policy: policy.log_prob(0), [-0.693147, 0.5, -0.5, 0]),
        ([INF, 0, INF], Categorical.entropy, [0.693147, 0, 0, 0]),
    ],
)
def test_infinite_logits_leave_values_and_gradients_finite(logits, method, expected):
    def value_then_gradient(logits):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = method(Categorical(logits))
        return tf.concat([[value], tape.gradient(value, logits)], 0)

    assert_close(value_then_gradient(tf.constant(logits)), expected)
    assert_close(compiled(value_then_gradient, logits), expected)


def test_what_is_ruled_out_is_infinitely_unlikely():
    masked = Categorical([0.0, 0.0], mask=[True, False])
    assert masked.log_prob(1) == -INF
    assert Categorical([0.0, 0.0]).kl(masked) == INF


@pytest.mark.parametrize(
    ("policy", "action"),
    [
        (lambda: Categorical(Q), 4),
        (lambda: Categorical(Q), -1),
        (lambda: SquashedGaussian([0.0], 0.0), [1.01]),
        (lambda: SquashedGaussian([0.0], 0.0), [NAN]),
    ],
)
def test_an_action_out_of_range_is_an_error_or_nan(policy, action):
    with pytest.raises(tf.errors.InvalidArgumentError, match="log_prob: `action` must be"):
        policy().log_prob(action)
    assert np.isnan(compiled(lambda action: policy().log_prob(action), action))


def test_gaussian_by_hand():
    standard, wide = DiagonalGaussian([0.0], [0.0]), DiagonalGaussian([1.0], [np.log(2)])
    assert_close([standard.log_prob([0.0]), standard.entropy()], [-0.918939, 1.418939])
    assert_close([standard.kl(wide), wide.kl(standard)], [0.443147, 1.306853])
    assert_close(wide.mode(), [1])


def test_log_prob_of_a_draw_has_the_score_function_gradient():
    def log_prob(mean):
        policy = DiagonalGaussian(mean, 0.0)
        return policy.log_prob(policy.sample(KEY))

    draw = DiagonalGaussian(RANDOM[0], 0.0).sample(KEY)
    assert_close(value_and_gradients(log_prob, RANDOM[0])[1], draw - RANDOM[0])


def test_a_narrow_gaussian_scores_its_own_draw_exactly():
    _, narrow = DiagonalGaussian([100.0], -20.0).sample_and_log_prob(KEY)
    _, standard = DiagonalGaussian([0.0], 0.0).sample_and_log_prob(KEY)
    assert_close(narrow, standard + 20)


def test_squashing_rescales_the_action_and_the_density():
    assert_close(SquashedGaussian([0.0, 0.0], 0.0, [-1, 0], [1, 4]).mode(), [0, 2])
    assert_close(SquashedGaussian([0.0], 0.0, -2, 2).log_prob([0.0]), -1.612086)


def test_the_squashed_density_survives_saturation():
    def exact(mean):
        return SquashedGaussian(mean, 0.0).log_prob_unsquashed([20.0])

    def drawn(mean):
        return SquashedGaussian(mean, 0.0).sample_and_log_prob(KEY)[1]

    def on_the_bound(mean):
        return SquashedGaussian(mean, 0.0).log_prob([1.0])

    assert_close(np.hstack(value_and_gradients(exact, [20.0])), [37.6948, 0])
    assert_close(value_and_gradients(drawn, [20.0])[1], [2])
    assert np.isfinite(np.hstack(value_and_gradients(on_the_bound, [20.0]))).all()


def test_squashed_draws_never_pass_the_bounds():
    low, high = np.sort(np.random.default_rng(0).normal(0, 9, (2, DRAWS)).astype(np.float32), 0)
    action = SquashedGaussian(tf.zeros(DRAWS), 3.0, low, high).sample(KEY).numpy()
    assert ((low <= action) & (action <= high)).all()


def test_categorical_agrees_with_tfp():
    action, theirs = RANDOM[2].argmax(-1), tfp.distributions.Categorical
    assert_same_value_and_gradients(
        lambda a, b: summary(Categorical(a), action, Categorical(a).kl(Categorical(b))),
        lambda a, b: summary(theirs(a), action, theirs(a).kl_divergence(theirs(b))),
        *4 * RANDOM[:2],
    )


@pytest.mark.parametrize("log_std", [RANDOM[1], RANDOM[1, 0, 0]], ids=["each", "shared"])
def test_gaussian_agrees_with_tfp(log_std):
    def ours(*parameters):
        policy, other = DiagonalGaussian(*parameters[:2]), DiagonalGaussian(*parameters[2:])
        return summary(policy, RANDOM[4], policy.kl(other))

    def theirs(*parameters):
        policy, other = tfp_gaussian(*parameters[:2]), tfp_gaussian(*parameters[2:])
        return summary(policy, RANDOM[4], policy.kl_divergence(other))

    assert_same_value_and_gradients(ours, theirs, RANDOM[0], log_std, RANDOM[2], RANDOM[3])


def test_squashed_gaussian_agrees_with_tfp():
    action = LOW + (HIGH - LOW) * tf.sigmoid(RANDOM[4]).numpy()
    noise = DiagonalGaussian(tf.zeros_like(action), 0.0).sample(KEY)

    def ours(*parameters):
        policy = SquashedGaussian(*parameters[:2], LOW, HIGH)
        draw, log_prob = policy.sample_and_log_prob(KEY)
        kl = policy.kl(SquashedGaussian(*parameters[2:], LOW, HIGH))
        return tf.stack([tf.reduce_sum(draw, -1), log_prob, policy.log_prob(action), kl])

    def theirs(mean, log_std, *other):
        policy = tfp_squashed(mean, log_std)
        draw = policy.bijector(mean + tf.exp(log_std) * noise)
        kl = policy.distribution.kl_divergence(tfp_gaussian(*other))
        return tf.stack([tf.reduce_sum(draw, -1), *map(policy.log_prob, [draw, action]), kl])

    assert_same_value_and_gradients(ours, theirs, *RANDOM[:4])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Categorical([Q, Q]).log_prob([[0], [1]]), "log_prob: `action`"),
        (lambda: Categorical([Q, Q]).kl(Categorical([Q])), "kl: `other`"),
        (lambda: Categorical(Q).kl(DiagonalGaussian(Q, 0.0)), "kl: `other`"),
        (lambda: DiagonalGaussian([[0.0], [1.0]], 0.0).log_prob([0.0, 1.0]), "log_prob: `action`"),
        (lambda: DiagonalGaussian([Q, Q], 0.0).kl(DiagonalGaussian(Q, 0.0)), "kl: `other`"),
        (lambda: SquashedGaussian(Q, 0.0, 1, 1), "SquashedGaussian: `high`"),
        (lambda: SquashedGaussian(Q, 0.0, -INF, 1), "SquashedGaussian: `high`"),
        (lambda: SquashedGaussian(Q, 0.0, LOW, HIGH), "SquashedGaussian: `low`"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_fed_arguments_are_checked_at_run_time(session):
    action, high = tf.placeholder(tf.float32), tf.placeholder(tf.float32, [])
    policy = SquashedGaussian([[0.0], [0.0]], 0.0, -1.0, high)
    for fetch, feed, message in [
        (policy.log_prob(action), {action: [0, 0], high: 1}, "`action` must be"),
        (policy.sample(), {high: -2}, "`high` must be above `low`"),
        (policy.kl(SquashedGaussian([[0.0], [0.0]], 0.0)), {high: 2}, "the same bounds"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            session.run(fetch, feed)


def test_densities_do_without_the_slow_import_of_tfp(tmp_path):
    script = """
import sys
import tensorflow.compat.v1 as tf
from rltk.sampling import DiagonalGaussian

entropy = tf.function(lambda mean: DiagonalGaussian(mean, 0.0).entropy(), jit_compile=True)
print(f"{entropy(tf.zeros([1])):.4f}", "tensorflow_probability" in sys.modules)
"""
    assert run_script(script, tmp_path)[0].split() == ["1.4189", "False"]


def summary(policy, action, kl):
    return tf.stack([policy.log_prob(action), policy.entropy(), kl])
