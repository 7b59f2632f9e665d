import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import agents, envs, planning
from rltk.errors import UserError
from rltk.graph import TimeStep, state_variable
from rltk.graph.sessions import NestCallable, open_session
from rltk.planning import SwarmSettings
from rltk.planning.priors import PersistentPrior
from tests.planning.mazes import CELLS, DOWN, START, GraphMaze, Maze, Scripted, shortest_path


class Searcher:
    """One search on a host simulator, built once and run from any game."""

    def __init__(self, env, method="fmc", *arguments, masked=False, rules=None, **settings):
        self.env, self.simulator = env, planning.HostSimulator(env, masked=masked)
        planner = planning.Planner(self.simulator, SwarmSettings(**settings), rules=rules)
        with tf.Graph().as_default():
            root = envs.placeholders(self.simulator.position_specs, 1)
            key, steps_left = tf.placeholder(tf.int32, [2]), tf.placeholder(tf.int32, [])
            result = getattr(planner, method)(root, *arguments, steps_left=steps_left, seed=key)
            self._call = NestCallable(open_session(), result, (root, key, steps_left))

    def __call__(self, outcome=None, seed=0, steps_left=1000):
        self.game = type(self.env)()
        self.env.outcome, self.env.steps = outcome, 0
        root = self.simulator.capture(self.game, *self.game.reset(seed=0))
        return self._call((root, np.array([seed, 0]), steps_left))


@functools.cache
def scripted():
    settings = {"walkers": 24, "horizon": 8, "penalty_kills": True, "reward_limit": 100}
    return Searcher(Scripted(), **settings)


@functools.cache
def maze_wave():
    return Searcher(Maze(), "wave", 20, masked=True, walkers=48)


def nothing(history, rng):
    return 0, False, {}


@pytest.mark.parametrize(
    "death",
    [
        lambda fatal: (5 * fatal, fatal, {}),
        lambda fatal: (5 * fatal, False, {"lives": 3 - fatal}),
        lambda fatal: (-fatal, False, {}),
    ],
    ids=["terminal", "life lost", "penalty"],
)
def test_a_fatal_first_action_is_never_picked(death):
    for seed in range(5):
        decision = scripted()(lambda history, rng: death(int(history == (0,))), seed)
        assert decision.action != 0 and decision.shares[0] == 0
        assert decision.best_rewards[0] == -np.inf and decision.shares.sum() == pytest.approx(1)


def test_the_dead_do_not_vote_even_when_they_are_the_most():
    for seed in range(5):
        decision = scripted()(lambda history, rng: (0, history != (2,), {}), seed, steps_left=1)
        assert (decision.action, decision.samples) == (2, 24)


def test_when_all_die_the_search_stops_and_the_longest_lived_vote():
    decision = scripted()(lambda history, rng: (0, history != (1,), {}))
    assert (decision.action, decision.depth) == (1, 2) and decision.samples < 48


def test_ties_favour_no_action():
    decisions = [scripted()(nothing, seed, steps_left=1) for seed in range(150)]
    tied = [d.action for d in decisions if d.shares[0] == d.shares.max() in d.shares[1:]]
    assert 0 < tied.count(0) < len(tied)


def test_each_walker_reports_the_first_action_that_it_played():
    decision = scripted()(lambda history, rng: (10.0 * history[0], False, {}), steps_left=2)
    np.testing.assert_array_equal(decision.best_rewards, [0, 20, 40])


def test_a_goal_is_not_a_death():
    def outcome(history, rng):
        return float(history == (1,)), history == (1,), {"is_success": True}

    assert scripted()(outcome).shares[1] > 0.7


def test_the_budget_and_the_reward_limit_stop_a_search():
    assert scripted()(nothing).samples == 24 * 8
    assert scripted()(lambda history, rng: (40, False, {})).samples == 24 * 3


def test_the_key_decides_the_plan_even_in_a_game_of_chance():
    first, again, other = (
        scripted()(lambda history, rng: (rng.random(), False, {}), seed) for seed in (1, 1, 2)
    )
    np.testing.assert_equal(first, again)
    assert first.best_rewards.max() != other.best_rewards.max()


def test_what_the_simulator_raises_is_not_swallowed():
    with pytest.raises(tf.errors.OpError, match="could not convert"):
        scripted()(lambda history, rng: float("broken"))
    assert isinstance(scripted().simulator.failure, ValueError)
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be finite"):
        scripted()(lambda history, rng: (np.nan, False, {}))
    assert not scripted()(lambda history, rng: (np.nan, False, {}), steps_left=1).is_finite


def test_a_wave_finds_the_shortest_path_and_it_replays_exactly():
    for seed in range(3):
        path = maze_wave()(seed=seed)
        assert path.samples == maze_wave().env.steps
        game = maze_wave().game
        assert game.state == [START] and game.steps == 0
        rewards = [game.step(action)[1] for action in np.repeat(path.actions, path.repeats)]
        assert CELLS[game.state[0]] == "G" and sum(rewards) == path.reward == -shortest_path()


def test_the_compiled_search_is_the_host_search():
    with tf.Graph().as_default():
        simulator, key = planning.GraphSimulator(GraphMaze()), tf.placeholder(tf.int32, [2])
        root = simulator.position(*GraphMaze().reset(key))
        path = planning.Planner(simulator, SwarmSettings(walkers=48)).wave(root, 20, seed=key)
        assert any(op.node_def.attr["_XlaMustCompile"].b for op in key.graph.get_operations())
        call = NestCallable(open_session(), path, key)
    for seed in range(3):
        np.testing.assert_equal(call(np.array([seed, 0])), maze_wave()(seed=seed))


def test_held_actions_stop_at_walls_and_every_repeat_is_a_sample():
    repeats = {"repeat": 2, "repeat_mean": 3, "repeat_std": 2}
    search = Searcher(Maze(), masked=True, walkers=32, horizon=12, **repeats)
    decision = search()
    assert decision.action == DOWN and 32 * 4 < decision.samples == search.env.steps <= 32 * 12

    simulator = planning.GraphSimulator(GraphMaze())
    root = simulator.position(*GraphMaze().reset(None, 4))
    move = simulator.advance(root, tf.constant([2, 2, 2, 1]), tf.constant([0, 1, 9, 9]), [0, 0])
    np.testing.assert_array_equal(move.steps, [0, 1, 2, 1])
    np.testing.assert_array_equal(move.position.state - START, [0, 6, 12, -6])
    np.testing.assert_array_equal(move.reward, [0, -1, -2, -1])
    np.testing.assert_array_equal(move.terminated, [False, False, False, True])


def test_holds_are_the_floor_of_a_folded_normal_and_at_least_the_minimum():
    repeats = {"repeat": 2, "repeat_mean": 1, "repeat_std": 3, "reward_limit": 1}
    search = Searcher(Scripted(), walkers=2_000, horizon=100, terminal="goal", **repeats)
    normal = np.random.default_rng(0).normal(1, 3, 100_000)
    decision = search(lambda history, rng: (1, False, {}))
    assert decision.depth == pytest.approx(np.floor(np.maximum(2, abs(normal))).mean(), abs=0.1)
    # With this setting, an end that reports no success still keeps its vote.
    assert search(lambda history, rng: (1, history == (0,), {})).shares[0] > 0.25


def test_the_frozen_best_walker_restarts_the_dead_and_rules_replace_the_defaults():
    rules = planning.Rules(
        reward=lambda move: 2 * move.reward,
        death=lambda move: move.reward > 3,
        features=tf.sin,
        repeats=lambda key, count: tf.fill([count], 2),
    )
    search = Searcher(Scripted(), "wave", 50, rules=rules, walkers=8, samples=200, freeze_best=True)
    # Only the first move is safe, so the swarm goes on only from the frozen walker.
    path = search(lambda history, rng: (history[0] / 2 if len(history) < 3 else 9, False, {}))
    assert (path.actions[0], path.reward) == (2, 4) and path.samples > 200 - 8
    assert path.repeats.tolist()[:2] == [2, 0]


def test_continuous_walkers_vote_with_the_mean_of_the_living():
    box = spaces.Box(np.float32([0, 5]), np.float32([4, 5]))
    search = Searcher(Scripted(action_space=box), walkers=400, horizon=1, action_spread=2)
    decision = search(lambda history, rng: (0, history[0][0] < 2, {}))
    np.testing.assert_allclose(decision.action, [3.5, 5], atol=0.15)
    assert decision.shares is None


def test_shooting_spends_the_budget_on_the_best_rollout_and_never_clones():
    search, seen = Searcher(Scripted(), "shooting", walkers=24, horizon=8), []

    def tightrope(history, rng):
        seen.append(history)
        return 1, history[-1] != 1, {}

    decision = search(tightrope)
    assert decision.action == 1 and 24 * 7 < decision.samples == len(seen) <= 24 * 8
    assert decision.best_rewards[1] == max(map(len, seen)) < 8
    # On the same budget, cloning keeps a swarm alive to the horizon.
    assert scripted()(tightrope).depth >= 8


def test_a_path_holds_every_move_of_its_reward_when_the_budget_shortens_them():
    search = Searcher(Scripted(), "wave", 20, walkers=100, repeat=10, samples=1400)
    path = search(
        lambda history, rng: (1, history[0] > 0 and len(history) == 10, {"is_success": 1})
    )
    assert path.reward == path.repeats.sum() > 10


class Cut(Scripted):
    """Action 0 pays, and the environment then cuts the game short."""

    def step(self, action):
        observation, *_, info = super().step(action)
        return observation, float(action == 0), False, action == 0, info


def test_a_truncated_walker_keeps_its_vote_and_terminal_can_make_any_end_death():
    assert Searcher(Cut(), walkers=24, horizon=1)(nothing).shares[0] > 0
    search = Searcher(Scripted(), walkers=24, horizon=1, terminal="death")
    assert search(lambda history, rng: (1, history == (0,), {"is_success": True})).shares[0] == 0


@pytest.mark.parametrize(
    ("env", "state", "action", "won"),
    [
        (envs.MountainCar(), np.array([[0.49, 0.05]]), 2, True),
        (envs.Acrobot(), np.array([[3.0, 0, 0, 0]]), 1, True),
        (envs.CartPole(), np.array([[0, 0, 0.3, 0]]), 1, False),
        (envs.Recall(delay=1), (np.int32([2]), np.int32([1])), 2, True),
        (envs.Recall(delay=1), (np.int32([2]), np.int32([1])), 3, False),
        (envs.Pucks(2), (np.int32([4]), np.int32([[0, 0]])), 0, True),
    ],
)
def test_the_shipped_worlds_tell_goals_from_deaths(env, state, action, won):
    step = env.step(tf.nest.map_structure(tf.constant, state), tf.constant([action]), [0, 0])
    assert step.terminated[0] and bool(step.terminated & env.is_success(step)) == won


def test_an_agents_policy_can_be_the_prior(session):
    def always_right(observation, num_outputs):
        zero = observation[:, :1] * tf.get_variable("zero", initializer=0.0)
        return zero + 100.0 * np.arange(num_outputs, dtype=np.float32)

    simulator = planning.GraphSimulator(envs.CartPole())
    policy = agents.PPOAgent(network=always_right).make_policy(simulator.spec, state_variable("s"))
    prior = planning.MixedPrior(policy, simulator.spec.action_space, 0.2)
    planner = planning.Planner(simulator, SwarmSettings(walkers=1000, horizon=1), prior=prior)
    decision = planner.fmc(simulator.position(*envs.CartPole().reset([0, 0])), seed=[1, 2])
    session.run(tf.global_variables_initializer())
    np.testing.assert_allclose(session.run(decision.shares), [0.1, 0.9], atol=0.03)


def test_minimize_passes_local_minima_and_places_where_the_function_fails(session):
    def rastrigin(x):
        value = tf.reduce_sum((x - 1) ** 2 + 10 - 10 * tf.cos(2 * np.pi * (x - 1)), axis=1)
        return tf.where_v2(x[:, 0] < -2, np.nan, value + 3)

    settings = SwarmSettings(walkers=100, horizon=150)
    best = session.run(planning.minimize(rastrigin, [-5, -5], [5, 5], settings, seed=[0, 1]))
    np.testing.assert_allclose(best.x, [1, 1], atol=0.01)
    assert best.value == pytest.approx(3, abs=0.01) and best.samples <= 15_000
    with pytest.raises(ValueError, match="`high` must be finite and above"):
        planning.minimize(rastrigin, [0, 0], [1, 0])


def test_what_cannot_be_searched_is_refused():
    for space, words in [
        (spaces.MultiBinary(2), "Discrete or float Box"),
        (spaces.Box(0, np.inf), "finite bounds"),
    ]:
        with pytest.raises(UserError, match=words):
            planning.Planner(planning.HostSimulator(Scripted(action_space=space)))
    simulator = planning.GraphSimulator(GraphMaze())
    root = simulator.position(*GraphMaze().reset(None, 2))
    with pytest.raises(ValueError, match="fmc: `root` must be of shape"):
        planning.Planner(simulator).fmc(root)
    with pytest.raises(UserError, match="the swarm needs"):
        planning.Planner(simulator, SwarmSettings(walkers=2**20)).wave(root, 10**7)


def test_a_persistent_walker_keeps_its_action_unless_it_is_new_or_forbidden(session):
    space, count = spaces.Discrete(4, start=5), 4_000
    spec = envs.EnvSpec(spaces.Discrete(1), space, masked=True)
    prior = PersistentPrior(planning.UniformPrior(space), spec, 0.6)

    def share_kept(first, mask):
        timestep = TimeStep((), tf.fill([count], first), tf.constant([mask] * count))
        step = prior.act(timestep, ((), tf.fill([count], 6)), [0, 1])
        action, remembered = session.run([step.action, step.state[1]])
        assert (action == remembered).all()
        return np.mean(action == 6)

    assert share_kept(False, [True] * 4) == pytest.approx(0.6 + 0.4 / 4, abs=0.03)
    assert share_kept(True, [True] * 4) == pytest.approx(1 / 4, abs=0.03)
    assert share_kept(False, [True, False, True, True]) == 0
