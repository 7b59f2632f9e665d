"""What Munchausen, IQN, PQN and R2D2 add to the losses that tests/losses checks."""

import ast
import inspect
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

import rltk
from experiments import dqn, tqc
from rltk import agents, networks
from rltk.envs import EnvSource
from rltk.errors import UserError
from rltk.graph import TimeStep, Transition, make_key, state_variable
from rltk.graph.nests import map_leaves
from rltk.replay import SequenceBatch
from rltk.settings import (
    EnvSettings,
    LearningSettings,
    NetworkSettings,
    PQNSettings,
    R2D2Settings,
    RunSettings,
)
from rltk.training.export import export_policy, policy_graph
from rltk.training.saved import play_policy
from tests.support import initialise


def table(values):
    """A network whose output is `values`, whatever it sees."""

    def network(observation, num_outputs=None):
        row = tf.get_variable("row", initializer=np.float32(values))
        return row + 0 * tf.reduce_sum(observation, 1, keepdims=True)

    return network


def build(agent, num_envs=1):
    spec, step = EnvSource(EnvSettings()).spec, state_variable("step")
    policy = agent.make_policy(spec, step)
    return policy, agent.make_learner(policy, spec, step, num_envs)


@pytest.mark.parametrize(
    ("head", "values"),
    [
        (None, [0, 4]),
        (agents.QuantileHead(2), [-1, 1, 3, 5]),
        (agents.CategoricalHead(2, 0, 4), [50, 0, 0, 50]),
    ],
)
def test_each_head_bootstraps_from_the_policys_mixture(session, head, values):
    model, states = agents.DQNModel(table(values), head=head), tf.zeros([1, 1])
    probs = tf.constant([[0.25, 0.75]])
    target = model.expected_td_loss(model.outputs(states, states), [0], [0.0], [1.0], probs).target
    initialise(session)
    assert_allclose(session.run(target), [3], 1e-5)


def test_iqn_learns_each_quantile_at_its_own_level_and_only_online(session):
    network = networks.ImplicitQuantileNetwork(networks.FeedForward(8, []), 8, 2, 4)
    model = agents.IQNModel(network, double=False, head=agents.QuantileHead(4))
    states = tf.constant(np.random.default_rng(0).normal(size=(2, 5, 3)), tf.float32)
    outputs = model.outputs(states[0], states[1], key=make_key(0))
    loss = model.td_loss(outputs, [1] * 5, [1.0] * 5, [0.5] * 5).loss
    assert set(tf.gradients(loss, model.target_variables)) == {None}
    assert all(x is not None for x in tf.gradients(loss, model.trainable_variables))
    initialise(session)
    loss, levels, (_, _, selector, quantiles, following) = session.run(
        (loss, outputs.network.value[1], outputs[:5])
    )
    assert len(np.unique(levels)) == 20 and not np.allclose(selector, following.mean(2))
    errors = 1 + 0.5 * following[range(5), selector.argmax(1), None] - quantiles[:, 1, :, None]
    sizes = np.where(abs(errors) < 1, errors**2 / 2, abs(errors) - 0.5)
    assert_allclose(loss, (abs(levels[..., None] - (errors < 0)) * sizes).mean(2).sum(1), 1e-5)
    with pytest.raises(ValueError, match="`key` is needed"):
        model.outputs(states[0], states[1])


def test_pqn_targets_use_each_next_value_and_bootstrap_at_a_time_limit(session):
    settings = PQNSettings(rollout_length=3, minibatches=1, gamma=0.5, q_lambda=0.5, reward_scale=2)
    _, learner = build(agents.PQNAgent(settings, table([1, 8])), num_envs=3)
    timestep, no = TimeStep(tf.zeros([3, 3, 4]), tf.zeros([3, 3], tf.bool)), [False] * 3
    terminated = tf.constant([no, [False, True, False], no])
    truncated = tf.constant([no, [False, False, True], no])
    extras = {"value": tf.constant([[99.0] * 3, [2] * 3, [4] * 3])}
    rollout = Transition(timestep, (), tf.ones([3, 3]) / 2, terminated, truncated, timestep, extras)
    targets = learner.targets(rollout, make_key(0))
    initialise(session)
    assert_allclose(session.run(targets).T, [[2.3125, 3.25, 5], [1.75, 1, 5], [2.75, 5, 5]])


def test_radam_follows_the_papers_warm_up(session):
    weight = tf.Variable(0.0, use_resource=True)
    optimizer = agents.radam([weight], LearningSettings(learning_rate=1), state_variable("step"))
    step = optimizer.apply([2.0])
    initialise(session)
    path = [0] + [(session.run(step), session.run(weight))[1] for _ in range(20)]
    count = np.arange(6, 21)
    length = 1999 - 2 * count * 0.999**count / (1 - 0.999**count)
    factor = np.sqrt((length - 4) * (length - 2) * 1999 / (1995 * 1997 * length))
    assert_allclose(-np.diff(path), [0] * 5 + list(factor), 1e-3)


def test_r2d2_replays_what_its_actor_saw_and_keeps_gradients_from_the_burn_in(session):
    policy, learner = build(agents.R2D2Agent(R2D2Settings(burn_in=2, trace_length=3, features=8)))
    observation = tf.constant(np.random.default_rng(0).normal(size=(7, 2, 4)), tf.float32)
    first = tf.constant([[time == 0, time in (0, 4)] for time in range(7)])
    state, steps, acted = policy.initial_state(2), [], []
    for time in range(7):
        timestep = TimeStep(observation[time], first[time])
        acted.append(policy.act(timestep, state, make_key(time), greedy=True).extras["q_values"])
        steps.append(policy.act(timestep, state, make_key(time)))
        state = steps[-1].state
    stored = map_leaves(tf.stop_gradient, steps[1].extras)
    actions = tf.stack([step.action for step in steps[1:-1]])
    batch = SequenceBatch(
        TimeStep(observation[1:], first[1:]), actions, *[None] * 4, stored, None, None
    )
    q, _ = policy.network(*learner._burn_in(policy.network, batch, make_key(0)))
    [gradient] = tf.gradients(q, observation)
    initialise(session)
    replayed, acted, gradient = session.run([rltk.returns.unscale_values(q), acted[3:], gradient])
    assert_allclose(replayed, acted, atol=1e-5)
    assert not gradient[:3].any() and gradient[3:].all()


def test_r2d2_draws_an_epsilon_for_each_episode_evenly_in_the_logarithm(session):
    policy, _ = build(agents.R2D2Agent(R2D2Settings(epsilon=1, least_epsilon=0.01, features=4)))
    start = TimeStep(tf.ones([20_000, 4]), tf.ones([20_000], tf.bool))
    step = policy.act(start, policy.initial_state(20_000), make_key(0))
    best = policy.act(start, policy.initial_state(20_000), make_key(0), greedy=True).action
    later = policy.act(start._replace(first=~start.first), step.state, make_key(1))
    initialise(session)
    action, best, place, kept = session.run(
        [step.action, best, step.state["exploration"], later.state["exploration"]]
    )
    assert (place == kept).all()
    # One of two random actions differs, and the mean epsilon is 0.99 / log(100).
    assert_allclose(2 * np.mean(action != best), 0.215, atol=0.015)


@pytest.mark.parametrize("agent", [agents.PQNAgent, agents.R2D2Agent, agents.TQCAgent])
def test_an_agent_uses_only_names_that_a_users_agent_can_import(agent):
    public = {
        name
        for package in ("agents", "envs", "errors", "graph", "networks", "replay", "settings")
        for name in getattr(rltk, package).__all__
    }
    tree = ast.parse(inspect.getsource(sys.modules[agent.__module__]))
    imports = [
        x for x in tree.body if isinstance(x, ast.ImportFrom) and x.module.startswith("rltk.")
    ]
    type_aliases = {"Metrics", "Nest", "NetworkFactory", "TensorLike"}
    assert {alias.name for x in imports for alias in x.names} - type_aliases <= public


class Echo(rltk.agents.Policy):
    """Repeats its last action, and starts with 0."""

    def initial_state(self, batch_size):
        return {"last_action": tf.zeros([batch_size], tf.int32)}

    def act(self, timestep, state, key, greedy=False):
        action = tf.where_v2(timestep.first, 0, state["last_action"])
        return agents.PolicyStep(action, {}, {"last_action": action})


def test_a_policy_is_told_of_the_random_actions_of_evaluation(tmp_path):
    source, played = EnvSource(EnvSettings(env="MountainCar-v0")), []
    export_policy(policy_graph(lambda *_: Echo(), source.spec), {"step": 0}, tmp_path / "policy")
    play_policy(
        tmp_path / "policy",
        source,
        1,
        epsilon=0.1,
        on_step=lambda row, _: played.append(row.action),
    )
    # Untold, it would return to 0 after each random action, and play that nine times in ten.
    assert len(played) == 200 and np.mean(np.ravel(played) == 0) < 0.7


def test_pqn_keeps_its_layer_norm_in_any_command():
    own = rltk.training.agent_command(agents.PQNAgent).settings()
    borrowed = dqn.main.settings("--agent=rltk.agents:PQNAgent")
    for groups in (own, borrowed):
        assert [x.hidden_norm for x in groups if isinstance(x, NetworkSettings)] == ["layer"]


def test_what_cannot_work_is_refused_by_name(tmp_path, capsys):
    assert tqc.main(["--critics=64", "--quantiles=1024", f"--logdir={tmp_path}"]) == 2
    assert "lower --critics" in capsys.readouterr().err
    with pytest.raises(UserError, match="R2D2Agent replays sequences"):
        rltk.offline.train_offline(agents.R2D2Agent(), RunSettings(logdir=str(tmp_path)))
