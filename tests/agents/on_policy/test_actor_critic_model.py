import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import losses
from rltk.agents import ActorCriticModel, Optimizer
from rltk.agents.actions import BoxActions
from rltk.networks import FeedForward, LinearHead, MLPHead, RunningMoments
from rltk.settings import OnPolicySettings
from tests.support import ACTION_SPACES, initialise, plain_network

X = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


def reached(loss, variables):
    gradients = tf.gradients(loss, variables)
    return {
        v.op.name for v, gradient in zip(variables, gradients, strict=True) if gradient is not None
    }


def test_raw_actions_honour_both_bounds():
    actions = BoxActions(ACTION_SPACES["box"])
    own = actions.to_env(tf.constant([[0.0, 0.0], [3.0, -0.5]]))
    assert own.numpy().tolist() == [[0, 2], [1, 1]]
    assert actions.to_raw(own).numpy().tolist() == [[0, 0], [1, -0.5]]
    precise = spaces.Box(-0.1, np.pi, (2,), np.float64)
    assert precise.contains(BoxActions(precise).to_env(tf.constant([[-9.0, 9.0]]))[0].numpy())


def test_a_multi_discrete_policy_is_the_product_of_its_masked_parts(session):
    model = ActorCriticModel(lambda x, size: 0 * plain_network(x, size), ACTION_SPACES["multi"])
    policy = model.predict(X[:1], [[True, True, False, True, True]]).distribution
    initialise(session)
    values = session.run([policy.log_prob([[1, 2]]), policy.entropy(), policy.kl(policy)])
    np.testing.assert_allclose(values, [[-np.log(4)], [np.log(4)], [0]], atol=1e-6)


def test_each_loss_reaches_only_its_own_network(session):
    model = ActorCriticModel(plain_network, spaces.Box(-1, 1, (2,)), name="m")
    prediction = model.predict(X[:1], is_training=True)
    assert prediction.value.shape == [1]
    log_prob = prediction.distribution.log_prob(prediction.distribution.sample())
    policy_loss = losses.reinforce(log_prob, 1 - prediction.value).loss
    actor = {"m/log_std", "m/network/actor/hidden", "m/network/actor/output"}
    assert reached(policy_loss, model.trainable_variables) == actor
    critic = {"m/network/critic/hidden", "m/network/critic/output"}
    assert reached(prediction.value, model.trainable_variables) == critic
    with pytest.raises(ValueError, match="must be of shape"):
        model.loss(prediction, policy_loss, [[1.0]])


def test_the_loss_weighs_its_terms(session):
    settings = OnPolicySettings(value_weight=0.1, entropy_weight=0.08)
    model = ActorCriticModel(lambda x, n: 0 * plain_network(x, n), spaces.Discrete(2), settings)
    loss, _ = model.loss(model.predict(X[:1], is_training=True), [7.0], [3.0])
    initialise(session)
    assert session.run(loss) == pytest.approx([7 + 0.9 - 0.08 * np.log(2)])


def test_a_detached_auxiliary_loss_trains_only_its_own_layer(session):
    settings = OnPolicySettings(auxiliary={"heading": 16, "place": 4}, auxiliary_detached="place")
    model = ActorCriticModel(FeedForward, spaces.Discrete(2), settings)
    logits = model.predict(X).auxiliary
    assert len(reached(logits["place"], model.trainable_variables)) == 2
    assert len(reached(logits["heading"], model.trainable_variables)) == 8


@pytest.mark.parametrize("core", ["lstm", "gru"])
def test_outputs_after_a_reset_equal_a_fresh_run(session, core):
    model = ActorCriticModel(FeedForward, spaces.Discrete(2), OnPolicySettings(core=core))
    start, first = model.initial_state(1), np.arange(6)[:, None] == 3
    whole = model.predict(X, first=first, state=start).value
    state, stepped = start, []
    for row in X[3:]:
        prediction = model.predict(row[None], first=[False], state=state)
        state, stepped = prediction.state, [*stepped, prediction.value[0]]
    unbroken = model.predict(X, first=np.zeros((6, 1), bool), state=start).value
    initialise(session)
    whole, stepped, unbroken = session.run([whole, stepped, unbroken])
    np.testing.assert_allclose(whole[3:], stepped, atol=1e-6)
    assert not np.allclose(unbroken[3:], stepped, atol=1e-4)


def test_the_linear_head_scales_its_weights_but_not_its_bias():
    head = LinearHead(2, logit_scale=10)
    assert head([[1.0]], "passed").auxiliary == "passed"
    for variable in head.variables:
        variable.assign(tf.ones_like(variable))
    logits, value, _ = head([[1.0]])
    assert (logits.numpy().tolist(), value.numpy().tolist()) == ([[11, 11]], [2])


def test_the_mlp_head_clips_gradients_and_keeps_the_value_from_the_policy(session):
    head = MLPHead(3)
    logits, value, _ = head(X[:1], policy_input=X[1:2])
    [bias] = [v for v in head.variables if "policy" in v.name and v.shape == [3]]
    assert all("value" in name for name in reached(value, head.variables))
    initialise(session)
    assert session.run(tf.gradients(100 * tf.reduce_sum(logits), bias))[0].tolist() == [10] * 3


def test_the_norm_limit_applies_to_the_step_that_runs(session):
    weights = tf.Variable([0.0, 0.0], use_resource=True)
    optimizer = Optimizer(tf.train.GradientDescentOptimizer(1.0), [weights], max_grad_norm=5)
    step = optimizer.minimize(tf.reduce_sum(weights * [3e6, 4e6]))
    initialise(session)
    assert session.run(step) == pytest.approx(5e6)
    assert session.run(weights) == pytest.approx([-3, -4])


def test_gradients_weighted_outside_equal_the_batch_gradient(session):
    model = ActorCriticModel(FeedForward, spaces.Discrete(2))
    observation, action = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int32, [None])
    log_prob = model.predict(observation).distribution.log_prob(action)
    actions, weights = np.arange(6) % 2, np.float32([2, -1, 0.5, 1, -3, 0])
    variables = [v for v in model.trainable_variables if "actor/" in v.name]
    batch = tf.gradients(tf.reduce_mean(losses.reinforce(log_prob, weights).loss), variables)
    single = tf.gradients(-log_prob, variables)
    fed = [tf.placeholder(tf.float32, v.shape) for v in variables]
    apply = Optimizer(tf.train.GradientDescentOptimizer(1.0), variables).apply(fed)
    initialise(session)
    start, expected = session.run([variables, batch], {observation: X, action: actions})
    steps = [session.run(single, {observation: X[[i]], action: actions[[i]]}) for i in range(6)]
    means = [np.tensordot(weights, parts, 1) / 6 for parts in zip(*steps, strict=True)]
    session.run(apply, dict(zip(fed, means, strict=True)))
    for before, after, gradient in zip(start, session.run(variables), expected, strict=True):
        np.testing.assert_allclose(before - after, gradient, atol=1e-6)


def test_running_moments_match_numpy_over_uneven_batches():
    moments, rows = RunningMoments([3]), 1000 + 5 * X
    np.testing.assert_array_equal(moments.normalize(rows), rows)
    for part in (rows[:1], rows[1:4], rows[4:]):
        moments.update(part)
    standard = moments.normalize(rows)
    np.testing.assert_allclose(standard, (X - X.mean(0)) / X.std(0), atol=1e-3)
    np.testing.assert_allclose(moments.denormalize(standard), rows, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "features"), [((84, 84, 4), 3136), ((10, 10, 4), 1024), ((4, 9, 2), 72), ((7,), 7)]
)
def test_the_default_network_picks_convolutions_by_size(shape, features):
    network = FeedForward(2, [5])
    assert network(tf.zeros([1, *shape])).shape == [1, 2]
    assert [features, 5] in [v.shape for v in network.variables]
