"""Starting values and EM, against worked examples, TFP and scikit-learn."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow_probability as tfp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

from rltk import bottlenecks as bn
from tests.support import initialise

KEY = [1, 2]
DATA = np.array([[0.0], [1], [4], [5]])
START = bn.Mixture(np.array([[0.0], [5]]), np.array([[4.0], [4]]), np.array([0.5, 0.5]))


def random_problem(points=60, width=3, components=4):
    rng = np.random.default_rng(0)
    return rng.normal(3, 2, (points, width)), bn.Mixture(
        rng.normal(3, 1, (components, width)),
        rng.uniform(1, 4, (components, width)),
        rng.dirichlet(np.full(components, 5)),
    )


def test_worked_example():
    shares, log_likelihood = bn.mixture_posterior(DATA, *START)
    assert_allclose(shares[:, 0], [0.957912, 0.867036, 0.132964, 0.042088], atol=1e-6)
    step = bn.em_step(DATA, *START)
    assert_allclose([np.sum(log_likelihood), *step[1:]], -9.099583, atol=1e-6)
    assert_allclose(step.mixture.means, [[0.804666], [4.195334]], atol=1e-6)
    assert_allclose(step.mixture.variances, 1.375842, atol=1e-6)
    assert_allclose(step.mixture.weights, 0.5)
    assert_allclose(bn.em_step(DATA, *step.mixture).log_likelihood, -7.531595, atol=1e-6)


def test_the_prior():
    plain = bn.em_step(DATA, *START).mixture.variances
    assert_array_equal(bn.em_step(DATA, *START, prior=(-1, 0)).mixture.variances, plain)
    step = bn.em_step(DATA, *START, prior=(1, 1))
    assert_allclose(step.mixture.variances, (2 * plain + 2) / 6)
    assert_allclose(step.objective - step.log_likelihood, -2 * (2 * np.log(4) + 1 / 4))


@pytest.mark.parametrize("prior", [None, (1, 1)])
def test_the_objective_never_falls_and_the_mean_is_kept(prior):
    (data, mixture), scores = random_problem(), []
    for _ in range(20):
        mixture, _, objective = bn.em_step(data, *mixture, prior=prior)
        scores.append(objective)
        assert_allclose(mixture.weights.numpy() @ mixture.means.numpy(), data.mean(0))
    assert np.all(np.diff(scores) > 0)


def test_one_component_fits_in_one_step_even_far_from_the_origin():
    data = random_problem()[0] + 1e9
    means, variances, weights = bn.em_step(data, *bn.start_mixture(data, 1, seed=KEY)).mixture
    assert_allclose([means[0], variances[0]], [data.mean(0), data.var(0)], rtol=1e-9)
    assert_array_equal(weights, [1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_likelihood_and_gradients_match_tfp(dtype):
    data, mixture = random_problem()
    inputs = data, means, variances, weights = [tf.constant(x, dtype) for x in (data, *mixture)]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        weights = weights / tf.reduce_sum(weights)
        ours = bn.mixture_posterior(data, means, variances, weights).log_likelihood
        theirs = tfp.distributions.MixtureSameFamily(
            tfp.distributions.Categorical(probs=weights),
            tfp.distributions.MultivariateNormalDiag(means, tf.sqrt(variances)),
        ).log_prob(data)
    assert_allclose(ours, theirs, rtol=1e-5)
    for own, other in zip(tape.gradient(ours, inputs), tape.gradient(theirs, inputs), strict=True):
        assert_allclose(own, other, rtol=1e-5, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Best performing initialization did not converge")
@pytest.mark.parametrize("compiled", [False, True])
def test_steps_over_several_chunks_match_scikit_learn(compiled):
    data, mixture = random_problem(10_001, 32, 5)
    peer = GaussianMixture(5, covariance_type="diag", max_iter=3, tol=0, reg_covar=0)
    peer.set_params(means_init=mixture.means, weights_init=mixture.weights, init_params="random")
    peer.set_params(precisions_init=1 / mixture.variances).fit(data)
    step = tf.function(bn.em_step, jit_compile=compiled, autograph=False)
    for _ in range(3):
        mixture, log_likelihood, _ = step(data, *mixture)
    for own, other in zip(mixture, [peer.means_, peer.covariances_, peer.weights_], strict=True):
        assert_allclose(own, other, rtol=1e-9)
    assert_allclose(log_likelihood / len(data), peer.lower_bound_)
    shares = bn.mixture_posterior(data, *mixture).responsibilities
    assert_allclose(shares, peer.predict_proba(data), atol=1e-9)


def test_empty_and_one_point_components_stay_usable():
    data = np.array([[0.0], [1], [100]])
    mixture = bn.Mixture([[0.5], [100], [1e4]], [[1.0], [1], [3]], np.ones(3) / 3)
    for _ in range(2):
        mixture, log_likelihood, _ = bn.em_step(data, *mixture)
    assert np.isfinite(log_likelihood)
    assert_allclose(mixture.means, [[0.5], [100], [1e4]])
    assert_allclose(mixture.variances, [[0.25], [1e-6], [3]])
    assert_allclose(mixture.weights, [2 / 3, 1 / 3, 0])


def test_starting_values():
    data = np.array([[0.0, 1], [0, 3], [2, 1], [4, 7]])
    for repeats in (1, 30):
        means, variances, weights = bn.start_mixture(data.repeat(repeats, 0), 4, seed=KEY)
        assert sorted(means.numpy().tolist()) == data.tolist()
        assert_allclose(variances, np.full((4, 2), data.var(0).sum() / 8))
        assert_array_equal(weights, [0.25] * 4)
    assert_array_equal(bn.start_mixture(np.ones((3, 1)), 1, seed=KEY).variances, [[1e-6]])
    for kept, given in zip(bn.start_mixture(DATA, 2, **START._asdict()), START, strict=True):
        assert_array_equal(kept, given)


def test_means_are_drawn_evenly_unless_spread(session):
    data = np.array([[0.0], [1], [2], [100]])
    means = [bn.start_mixture(data, 2, spread=spread).means for spread in (False, True)]
    has_outlier = np.mean([np.max(session.run(means), (1, 2)) > 2 for _ in range(300)], 0)
    assert_allclose(has_outlier, [0.5, 1], atol=0.08)


def test_too_few_distinct_rows_are_refused():
    def start(data):
        return bn.start_mixture(data, 5, seed=KEY).means

    with pytest.raises(tf.errors.InvalidArgumentError, match="at least 5 distinct rows"):
        start(DATA.repeat(3, 0))
    assert np.isnan(tf.function(start, jit_compile=True, autograph=False)(DATA)).all()


def test_the_module_needs_no_feed_to_initialise_and_moves_only_by_its_update(session):
    data, model = tf.placeholder(tf.float64, [None, 1]), bn.GaussianMixture(2)
    start, step = model.initialize_from(data), model.em_step(data)
    initialise(session)
    session.run(start, {data: DATA})
    assert set(session.run(model.means).ravel()) < {0, 1, 4, 5}
    session.run(model.assign(START))
    session.run(step.log_likelihood, {data: DATA})
    assert_allclose(session.run(step, {data: DATA}).log_likelihood, -9.099583, atol=1e-6)
    assert_allclose(session.run(model(DATA)).log_likelihood.sum(), -7.531595, atol=1e-6)
    assert tf.trainable_variables() == []
