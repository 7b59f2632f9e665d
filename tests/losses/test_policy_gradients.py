import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

from rltk import losses, returns, sampling
from rltk.graph import Optimizer
from tests.support import initialise

PROBS = np.array([0.5, 0.3, 0.15, 0.05])
DISCOUNTS, REWARDS = np.full((3, 1), 0.9), np.array([[1.0], [0], [2]])
VALUES, BOOTSTRAP = np.array([[0.5], [1], [1.5]]), np.array([2.0])
ACTIONS = np.zeros((3, 1), np.int32)


def gradients(build, *arrays):
    """The gradient of the loss for each of `arrays`, or `None`."""
    tensors = [tf.constant(np.asarray(array, np.float64)) for array in arrays]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        loss = build(*tensors)
    return tape.gradient(loss, tensors)


def test_policy_gradient_is_the_weighted_score():
    def loss(logits, advantage):
        return losses.policy_gradient(logits, 1, advantage).loss

    gradient, advantage_gradient = gradients(loss, np.log(PROBS), 2)
    assert_allclose(gradient, -2 * ([0, 1, 0, 0] - PROBS))
    assert advantage_gradient is None


def test_a_rare_action_keeps_its_gradient():
    logits = tf.constant([17.0, 0.0])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss, _ = losses.policy_gradient(logits, 1, 1)
    assert_allclose([loss, *tape.gradient(loss, logits)], [17, 1, -1], 1e-6)


def test_masked_logits_leave_losses_and_gradients_finite():
    logits = np.array([0, 1, -np.inf])
    assert_allclose(losses.policy_entropy(logits).loss, -0.582203, 1e-6)
    [gradient] = gradients(lambda x: losses.policy_entropy(x).loss, logits)
    assert_allclose(gradient, [-0.196612, 0.196612, 0], 1e-6)
    [gradient] = gradients(lambda x: losses.policy_gradient(x, 0, 1).loss, logits)
    assert_allclose(gradient, [-0.731059, 0.731059, 0], 1e-6)


def test_a_bad_action_is_an_error_or_nan_under_xla():
    arguments = (tf.zeros([1, 2]), tf.constant([2]), tf.ones([1]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="policy_gradient: `actions`"):
        losses.policy_gradient(*arguments)
    assert np.isnan(tf.function(losses.policy_gradient, jit_compile=True)(*arguments).loss)


def test_a_reparameterised_action_is_held_constant():
    import tensorflow_probability as tfp

    def loss(mean):
        return losses.policy_gradient(tfp.distributions.Normal(mean, 1), mean + 0.5, [2]).loss

    assert_allclose(gradients(loss, [3]), [[-1]])


def test_the_parts_of_a_nested_policy_add_up():
    policy = {"key": np.log([PROBS]), "stick": sampling.DiagonalGaussian(np.zeros((1, 1)), 0.0)}
    loss, _ = losses.policy_gradient(policy, {"key": np.array([0]), "stick": np.zeros((1, 1))}, [1])
    assert_allclose(loss, [np.log(2) + 0.918939], 1e-6)
    assert_allclose(losses.policy_entropy(policy).loss, [-1.142120 - 1.418939], 1e-6)
    assert_allclose(losses.policy_entropy([np.zeros((1, 2)), np.zeros((1, 5))], True).loss, [-1])
    with pytest.raises(ValueError, match="`actions` must be nested as `policy` is"):
        losses.policy_gradient(policy, np.array([0]), [1])
    with pytest.raises(ValueError, match="`policy` must be categorical to normalize"):
        losses.policy_entropy(policy, normalize=True)


def test_step_gradients_weighted_outside_equal_the_batch_gradient():
    features, actions = np.array([[1.0], [-2], [3]]), np.array([0, 1, 1])
    weights = returns.normalize(np.array([-22.0, 26, 20])).numpy()

    def gradient(rows, advantages):
        # One logit z for a binary action is the pair (z, 0).
        def loss(w):
            logits = tf.pad(features[rows] * w, [[0, 0], [0, 1]])
            return tf.reduce_mean(losses.policy_gradient(logits, actions[rows], advantages).loss)

        return gradients(loss, 0.3)[0]

    each = [gradient([row], [1]) for row in range(3)]
    assert_allclose(np.mean(weights * each), gradient([0, 1, 2], weights))


@pytest.mark.parametrize(
    ("ratio", "advantage", "clip", "objective", "slope", "clipped"),
    [
        (1.5, 1, 0.2, 1.2, 0, 1),
        (1.5, -1, 0.2, -1.5, -1.5, 1),
        (0.5, 1, 0.2, 0.5, 0.5, 1),
        (0.5, -1, 0.2, -0.8, 0, 1),
        (1.0, 3, 0.2, 3, 3, 0),
        (1.5, 1, None, 1.5, 1.5, 0),
    ],
)
def test_ppo(ratio, advantage, clip, objective, slope, clipped):
    arguments = (np.log(ratio) - 2, -2, advantage)
    loss, extra = losses.ppo(*arguments, clip=clip)
    assert_allclose([loss, *extra], [-objective, ratio, -np.log(ratio), clipped])
    gradient, *others = gradients(lambda *x: losses.ppo(*x, clip=clip).loss, *arguments)
    assert_allclose(gradient, -slope)
    assert others == [None, None]


def test_ppo_survives_an_overflowing_ratio_but_keeps_nan_under_xla():
    @tf.function(jit_compile=True)
    def loss_and_gradient(log_prob):
        loss, _ = losses.ppo(log_prob, [-200, 0], [1, 1])
        return loss, tf.gradients(loss, log_prob)[0]

    assert_allclose(loss_and_gradient(tf.constant([0, np.nan])), [[-1.2, np.nan], [0, np.nan]])


@pytest.mark.parametrize(
    ("clipping", "expected"), [((), [3, -4]), ((1,), [1, -1]), ((1, True), [0.6, -0.8])]
)
def test_dpg_follows_the_critic_and_leaves_it_alone(session, clipping, expected):
    action, weights = tf.constant([[1e9, 0.0]]), tf.constant([3.0, -4.0])
    loss, extra = losses.dpg(tf.reduce_sum(action * weights, -1), action, *clipping)
    gradient, critic_gradient = tf.gradients(loss, [action, weights])
    assert_allclose(session.run([-gradient, extra.dqda]), [[expected]] * 2, 1e-6)
    assert critic_gradient is None


def test_dpg_needs_a_critic_of_the_action():
    with pytest.raises(ValueError, match="dpg: `q` must be built from `action`"):
        losses.dpg(lambda action: tf.ones([1]), [[0.0]])
    with pytest.raises(ValueError, match="dpg: `q` must be a function of the action in eager"):
        losses.dpg(tf.ones([1]), [[0.0]])


def test_a2c_adds_three_losses_with_separate_gradients():
    def a2c(logits, values, bootstrap_value):
        arguments = (logits, values, ACTIONS, REWARDS, DISCOUNTS, bootstrap_value)
        return losses.a2c(*arguments, entropy_cost=0.08, value_cost=0.2)

    arrays = (np.zeros((3, 1, 2)), VALUES, BOOTSTRAP)
    advantages = np.array([[3.578], [2.42], [2.3]])
    loss, extra = a2c(*arrays)
    assert_allclose(loss, (advantages - 0.08) * np.log(2) + 0.1 * advantages**2)
    assert_allclose([extra.advantages, extra.returns], [advantages, advantages + VALUES])
    assert gradients(lambda *x: a2c(*x).extra.policy_loss, *arrays)[1:] == [None, None]
    _, value_gradient, bootstrap_gradient = gradients(lambda *x: a2c(*x).loss, *arrays)
    assert_allclose(value_gradient, -0.2 * advantages)
    assert bootstrap_gradient is None


def test_a_compiled_loss_can_be_differentiated_from_outside():
    @tf.function(jit_compile=True)
    def loss(logits, values):
        return losses.a2c(logits, values, ACTIONS, REWARDS, DISCOUNTS, BOOTSTRAP).loss

    assert_allclose(gradients(loss, np.zeros((3, 1, 2)), VALUES)[1], [[-3.578], [-2.42], [-2.3]])


def test_a2c_takes_a_policy_without_an_entropy():
    policy = sampling.SquashedGaussian(np.zeros((3, 1, 1)), 0.0)
    arguments = (policy, VALUES, np.zeros((3, 1, 1)), REWARDS, DISCOUNTS, BOOTSTRAP)
    _, extra = losses.a2c(*arguments, entropy_cost=None)
    assert_allclose(extra.policy_loss, 0.918939 * extra.advantages, 1e-6)
    with pytest.raises(ValueError, match="`policy` must be a policy with an entropy"):
        losses.a2c(*arguments)


def test_a_huge_return_moves_a2c_by_the_norm_limit(session):
    weights = tf.get_variable("weights", initializer=tf.zeros([1, 1, 3]))
    loss, _ = losses.a2c(weights[..., :2], weights[..., 2], [[0]], [[1e6]], [[0]], [0])
    step = Optimizer(tf.train.GradientDescentOptimizer(1), [weights], 5).minimize(loss)
    initialise(session)
    session.run(step)
    assert np.linalg.norm(session.run(weights)) == pytest.approx(5)


def test_impala_uses_vtrace_and_the_papers_costs():
    # The action has probability 0.4, against 0.2, 0.8 and 0.4 when it was taken.
    behaviour = np.log([[[0.2, 0.8]], [[0.8, 0.2]], [[0.4, 0.6]]])
    logits = np.log([[[0.4, 0.6]]] * 3)

    def impala(behaviour, logits, values):
        return losses.impala(behaviour, logits, ACTIONS, DISCOUNTS, REWARDS, values, BOOTSTRAP)

    vs, advantages = np.array([[2.989], [2.21], [3.8]]), np.array([[2.489], [1.21], [2.3]])
    expected = -advantages * np.log(0.4) + 0.25 * (vs - VALUES) ** 2 - 0.00025 * 0.673012
    assert_allclose(impala(behaviour, logits, VALUES).loss, expected)
    actual = gradients(lambda *x: impala(*x).loss, behaviour, logits, VALUES)
    assert actual[0] is None
    assert_allclose(actual[2], -0.5 * (vs - VALUES))


@pytest.mark.parametrize("method", ["td", "reinforce", "ppo", "a2c", "impala"])
def test_every_loss_learns_the_better_arm(session, method):
    weights = tf.get_variable("weights", initializer=tf.zeros([3]))
    logits, values = tf.broadcast_to(weights[:2], [1, 16, 2]), tf.fill([1, 16], weights[2])
    policy = sampling.Categorical(logits)
    actions, log_probs = policy.sample_and_log_prob()
    rewards, ends = tf.cast(actions, tf.float32), tf.zeros([1, 16])
    critic = losses.td_learning(values[0], rewards[0], ends[0], values[0])
    loss = {
        "td": lambda: critic.loss + losses.reinforce(log_probs[0], critic.extra.td_error).loss,
        "reinforce": lambda: losses.reinforce(log_probs, returns.normalize(rewards)).loss,
        "ppo": lambda: losses.ppo(log_probs, log_probs, rewards - values).loss,
        "a2c": lambda: losses.a2c(policy, values, actions, rewards, ends, ends[0]).loss,
        "impala": lambda: (
            losses.impala(policy, policy, actions, ends, rewards, values, ends[0]).loss
        ),
    }[method]()
    step = tf.train.GradientDescentOptimizer(0.5).minimize(tf.reduce_mean(loss))
    initialise(session)
    for _ in range(60):
        session.run(step)
    assert session.run(tf.nn.softmax(weights[:2]))[1] > 0.9
