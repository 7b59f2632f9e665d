import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk import graph, losses
from rltk.sampling import Categorical
from tests.support import initialise


def compiled(function):
    return tf.function(function, jit_compile=True)


def variable(value, dtype=tf.float32):
    return tf.Variable(value, dtype=dtype, use_resource=True)


def two_arms(logits, advantages=(0.5, -0.5)):
    """`evaluate` for one draw of each arm from the policy as it is now."""
    old = Categorical(tf.stack([logits, logits]))

    def evaluate():
        new = Categorical(tf.stack([logits, logits]))
        loss, _ = losses.ppo(new.log_prob([0, 1]), old.log_prob([0, 1]), advantages, clip=None)
        return tf.reduce_mean(loss), tf.reduce_mean(old.kl(new))

    return evaluate


@pytest.fixture(params=[True, False], ids=["v2_control_flow", "v1_control_flow"])
def control_flow(request):
    (tf.enable_control_flow_v2 if request.param else tf.disable_control_flow_v2)()
    yield
    tf.enable_control_flow_v2()


@pytest.mark.parametrize(("limit", "expected"), [(10, [10, -10, 3]), (0, [100, -100, 3])])
def test_clipping_acts_backwards_only(session, limit, expected):
    logits = tf.constant([50.0, -50.0, 1.0])
    clipped = graph.clip_gradient(logits, limit)
    [gradient] = tf.gradients(clipped * [100, -100, 3], logits)
    assert session.run(clipped).tolist() == [50, -50, 1]
    assert session.run(gradient).tolist() == expected


def test_clipping_does_not_hide_a_nan_gradient_under_xla():
    gradient = compiled(lambda x, scale: tf.gradients(graph.clip_gradient(x, 1) * scale, x)[0])
    np.testing.assert_equal(gradient(tf.ones(2), tf.constant([np.nan, 7])).numpy(), [np.nan, 1])


def test_conjugate_gradients_match_a_direct_solve():
    rng = np.random.default_rng(0)
    root, b = rng.normal(size=(6, 6)), rng.normal(size=6)
    matrix = root @ root.T + np.eye(6)
    solution = graph.conjugate_gradients(lambda v: tf.linalg.matvec(matrix, v), b, 50)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, b), rtol=1e-9)
    first_step = graph.conjugate_gradients(lambda v: tf.linalg.matvec(matrix, v), b, 1)
    np.testing.assert_allclose(first_step, b * (b @ b) / (b @ matrix @ b))


@pytest.mark.parametrize(
    ("scale", "b", "expected"),
    [
        (2.0, [0.0, 0.0], [0, 0]),
        (2.0, [2.0, 4.0], [1, 2]),
        (0.0, [2.0, 4.0], [0, 0]),
        (2.0, [np.nan, 4.0], [np.nan, np.nan]),
        (2.0, [np.inf, 4.0], [np.nan, np.nan]),
        (np.nan, [2.0, 4.0], [np.nan, np.nan]),
    ],
)
def test_conjugate_gradients_stop_early_and_report_bad_input(scale, b, expected):
    np.testing.assert_equal(graph.conjugate_gradients(lambda v: scale * v, b).numpy(), expected)


def test_fisher_matrix_of_bare_logits():
    probs = np.array([0.5, 0.3, 0.2])
    logits, unused = variable(np.log(probs), tf.float64), variable(1.0, tf.float64)
    old = Categorical(np.log(probs))
    columns = [
        graph.fisher_product(lambda: old.kl(Categorical(logits)), [logits, unused], axis, 0.1)
        for axis in np.eye(4)
    ]
    fisher = np.pad(np.diag(probs) - np.outer(probs, probs), (0, 1))
    np.testing.assert_allclose(columns, fisher + 0.1 * np.eye(4), atol=1e-12)


@pytest.mark.parametrize(
    ("damping", "logit", "kl"), [(0, 0.141421, 0.009967), (0.1, 0.129099, 0.00831)]
)
def test_natural_gradient_step(damping, logit, kl):
    logits = variable([0.0, 0.0])
    step = graph.trust_region_step(two_arms(logits), [logits], damping=damping, backtracks=0)
    assert logits.numpy() == pytest.approx([logit, -logit], abs=1e-6)
    assert step.kl.numpy() == pytest.approx(kl, abs=1e-6)
    assert step.loss_change.numpy() == pytest.approx(-np.tanh(logit) / 2, abs=1e-6)


def test_each_run_of_a_graph_takes_one_step(control_flow, session):
    logits = variable([0.0, 0.0])
    step = graph.trust_region_step(two_arms(logits), [logits])
    initialise(session)
    assert session.run(step.kl) == pytest.approx(0.00831, abs=1e-6)
    assert session.run(logits) == pytest.approx([0.129099, -0.129099], abs=1e-6)
    for _ in range(30):
        assert session.run(step.accepted)
    assert session.run(tf.nn.softmax(logits))[0] > 0.95


@pytest.mark.parametrize(
    ("backtracks", "position", "attempts"), [(10, 0.64, 3), (2, 0, 2), (0, 1, 1)]
)
def test_line_search_takes_the_first_size_inside_the_region(backtracks, position, attempts):
    # The quartic term has no curvature at 0, so the full step of 1 overshoots.
    x = variable(0.0)
    step = graph.trust_region_step(
        lambda: (-x, x**2 / 2 + x**4), [x], max_kl=0.5, damping=0, backtracks=backtracks
    )
    assert x.numpy() == pytest.approx(position)
    assert (step.accepted.numpy(), step.attempts.numpy()) == (position > 0, attempts)
    assert step.loss_change.numpy() == pytest.approx(-position)


def test_line_search_refuses_a_worse_loss():
    x = variable(0.0)
    graph.trust_region_step(lambda: ((x - 0.3) ** 2, x**2 / 2), [x], max_kl=0.5, damping=0)
    assert x.numpy() == pytest.approx(0.8**3)


@pytest.mark.parametrize("backtracks", [0, 2])
@pytest.mark.parametrize("advantages", [(0.0, 0.0), (np.nan, 1.0)])
def test_zero_or_nan_advantages_change_nothing(advantages, backtracks):
    logits = variable([0.25, -1.0])
    step = graph.trust_region_step(two_arms(logits, advantages), [logits], backtracks=backtracks)
    assert logits.numpy().tolist() == [0.25, -1]
    assert step.accepted.numpy() == (advantages[0] == 0)
    assert (step.kl.numpy(), step.loss_change.numpy()) == (0, 0)


def test_steps_inside_a_compiled_loop_equal_separate_runs(session):
    rng = np.random.default_rng(0)
    observations, advantages = np.float32(rng.normal(size=(16, 3))), rng.normal(size=16)
    actions = rng.integers(2, size=16)
    network = snt.nets.MLP([4, 2], activation=tf.tanh)
    network(tf.constant(observations))

    def step():
        old = Categorical(network(tf.constant(observations)))

        def evaluate():
            new = Categorical(network(tf.constant(observations)))
            loss, _ = losses.ppo(
                new.log_prob(actions), old.log_prob(actions), advantages, clip=None
            )
            return tf.reduce_mean(loss), tf.reduce_mean(old.kl(new))

        return graph.trust_region_step(evaluate, network.trainable_variables).loss_change

    def three_steps():
        return tf.while_loop(lambda n, _: n < 3, lambda n, total: (n + 1, total + step()), (0, 0.0))

    initialise(session)
    start = session.run(network.variables)
    one_step = step()
    change = sum(session.run(one_step) for _ in range(3))
    expected = session.run(network.variables)
    session.run(
        [weight.assign(value) for weight, value in zip(network.variables, start, strict=True)]
    )
    assert change < -0.01
    assert session.run(compiled(three_steps)()[1]) == pytest.approx(change, rel=1e-3)
    for actual, weights in zip(session.run(network.variables), expected, strict=True):
        np.testing.assert_allclose(actual, weights, atol=1e-3)


def test_mistakes_are_named(session):
    x, reference = variable(0.0), tf.Variable(0.0, use_resource=False)
    stale = x**2
    mistakes = {
        "`variables` must be one or more": lambda: graph.trust_region_step(lambda: (x, x), []),
        "each listed once": lambda: graph.trust_region_step(lambda: (x, x), [x, x]),
        "use_resource=True": lambda: graph.trust_region_step(lambda: (x, x), [reference]),
        "`loss` must be built from": lambda: graph.trust_region_step(lambda: (stale, stale), [x]),
        "`loss` must be of shape": lambda: graph.trust_region_step(lambda: (x * [1, 2], x), [x]),
        "`max_kl` must be above 0": lambda: graph.trust_region_step(lambda: (x, x), [x], max_kl=0),
        "`kl` must be a function": lambda: graph.fisher_product(stale, [x], [1.0]),
        "`vector` must be of shape": lambda: graph.fisher_product(lambda: x**2, [x], [1.0, 2.0]),
    }
    for message, build in mistakes.items():
        with pytest.raises(ValueError, match=message):
            build()
