"""The priors, the loss and the acting agent."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow_probability as tfp
from gymnasium import spaces
from numpy.testing import assert_allclose

from rltk import abstraction, bottlenecks, envs
from rltk.abstraction import AbstractionSettings, PlanSettings
from rltk.graph import TimeStep, fold_in
from tests.support import initialise

RNG = np.random.default_rng(0)
Z, NEXT_Z, ACTION = RNG.normal(size=(6, 3)), RNG.normal(size=(6, 3)), np.arange(6) % 2
MIXTURE = RNG.normal(size=(4, 3)), RNG.uniform(0.5, 2, (4, 3)), RNG.dirichlet(np.ones(4))
LOGITS, NOBODY = RNG.normal(size=(2, 4, 4)), np.zeros(6, bool)


def components():
    return tfp.distributions.MultivariateNormalDiag(MIXTURE[0], np.sqrt(MIXTURE[1]))


def gmm(z):
    start = tfp.distributions.Categorical(probs=MIXTURE[2])
    return tfp.distributions.MixtureSameFamily(start, components()).log_prob(z).numpy()


def hmm(logits=LOGITS, action=ACTION, ended=NOBODY):
    return abstraction.hmm_log_likelihood(Z, action, NEXT_Z, ended, *MIXTURE, logits)


def test_the_hmm_matches_a_double_loop_and_terminal_rows_the_mixture():
    ended, moves = np.arange(6) > 3, tf.nn.softmax(LOGITS).numpy()
    now, then = (components().prob(z[:, None]).numpy() for z in (Z, NEXT_Z))
    total = sum(
        MIXTURE[2][k] * now[:, k] * moves[ACTION, k, j] * then[:, j] for k, j in np.ndindex(4, 4)
    )
    assert_allclose(hmm(ended=ended), np.where(ended, gmm(Z), np.log(total)))
    assert_allclose(bottlenecks.mixture_posterior(Z, *MIXTURE).log_likelihood, gmm(Z))


def test_the_hmm_matches_tensorflow_probability_for_one_action():
    start, step = (tfp.distributions.Categorical(x) for x in (np.log(MIXTURE[2]), LOGITS[0]))
    peer = tfp.distributions.HiddenMarkovModel(start, step, components(), num_steps=2)
    assert_allclose(hmm(action=0 * ACTION), peer.log_prob(np.stack([Z, NEXT_Z], 1)))


def test_transitions_equal_to_the_weights_give_two_mixture_terms():
    assert_allclose(hmm(np.log(np.tile(MIXTURE[2], (2, 4, 1)))), gmm(Z) + gmm(NEXT_Z))


def test_the_hmms_gradients_match_finite_differences():
    def score(z, logits):
        return abstraction.hmm_log_likelihood(z, ACTION, NEXT_Z, NOBODY, *MIXTURE, logits)

    for ours, numeric in zip(*tf.compat.v2.test.compute_gradient(score, [Z, LOGITS]), strict=True):
        assert_allclose(ours, numeric, atol=1e-5)


def test_an_action_that_does_not_exist_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="`action` must be from 0"):
        hmm(action=ACTION + 1)


def test_the_hmm_term_and_its_gradient_need_under_200_mb_at_a_thousand_clusters():
    from benchmarks.hmm_memory import peak_bytes

    assert 64e6 < peak_bytes(clusters=1000, batch_size=100, num_actions=16) < 200e6


def build(**options):
    model = abstraction.AbstractionModel(AbstractionSettings(hidden=(8,), **options), 2)
    now, then = (tf.constant(z, tf.float32) for z in (Z, NEXT_Z))
    targets = tf.constant(np.arange(12).reshape(6, 1, 2), tf.float32)
    return model, now, then, targets, model.loss(now, ACTION, targets, then, NOBODY, seed=[1, 2])


def test_the_loss_is_its_weighted_terms(session):
    weights = {"q_weight": 2, "entropy_weight": 0.3, "prior_weight": 0.05, "weight_decay": 0.1}
    model, now, _, _, (loss, terms) = build(latent_size=5, **weights)
    mean, log_std = model.encode(now)
    entropy = tfp.distributions.MultivariateNormalDiag(mean, tf.exp(log_std)).entropy()
    initialise(session)
    loss, terms, entropy, mean = session.run([loss, terms, entropy, mean])
    matrices = session.run([v for v in model.encoder_variables if v.op.name.endswith("/w")])
    decay = sum(np.square(matrix).sum() for matrix in matrices) / 2
    assert mean.shape == (6, 5)
    assert_allclose(terms.entropy, entropy, rtol=1e-5)
    expected = 2 * terms.q_loss - 0.3 * entropy - 0.05 * terms.log_likelihood + 0.1 * decay
    assert_allclose(loss, expected, rtol=1e-5)


def test_states_are_clustered_by_their_mean_without_noise(session):
    model, now, *_ = build(mean_spread=1)
    posteriors = model.posterior(now), model.prior(model.encode(now)[0]).responsibilities
    initialise(session)
    assert_allclose(*session.run(posteriors))


@pytest.mark.parametrize("both", [False, True])
def test_gradients_go_where_the_options_say(session, both):
    model, _, then, targets, (loss, _) = build(both_states=both, taken_action_only=both)
    wrt = [then, targets, model.prior.transition_logits]
    gradients = tf.gradients(loss, wrt, unconnected_gradients="zero")
    initialise(session)
    for_next, for_targets, for_moves = session.run(gradients)
    assert for_next.any() == both and for_moves.any()
    assert ((for_targets[:, 0] != 0) == (np.eye(2, dtype=bool)[ACTION] | (not both))).all()


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({}, [0, 1, 0]),
        ({"belief": "likeliest"}, [1, 0, 0]),
        ({"belief": "sampled"}, [0.6, 0.4, 0]),
        ({"temperature": 1}, [1 / (1 + np.e), np.e / (1 + np.e), 0]),
    ],
)
def test_the_agent_acts_on_its_belief_among_allowed_actions(session, options, shares):
    spec = envs.EnvSpec(spaces.Box(0, 1, (2,)), spaces.Discrete(3, start=5), masked=True)
    q_values = np.array([[1, 0, 9], [0, 4, 9]])
    policy = abstraction.AbstractPolicy(tf.identity, q_values, spec, PlanSettings(**options))
    belief, mask = (
        np.tile(np.float32([0.6, 0.4]), (4000, 1)),
        np.tile([True, True, False], (4000, 1)),
    )
    action = session.run(policy.act(TimeStep(belief, None, mask), (), fold_in([0, 0], 1)).action)
    assert_allclose(np.bincount(action - 5, minlength=3) / 4000, shares, atol=0.03)
