import collections
import json

import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium.utils.env_checker import check_env
from PIL import Image

from benchmarks.soccer_ceiling import make_planner, make_script
from benchmarks.soccer_reference import Duel, Rules
from benchmarks.soccer_rules import make_player, play_games
from experiments import dqn, evaluate
from rltk.envs import EnvSource, Soccer, SoccerState, adapter
from rltk.errors import UserError
from rltk.graph.nests import leaves, map_leaves
from rltk.settings import EnvSettings
from tests.support import result_of

RIGHT, UP, LEFT, DOWN, STAND = range(5)
KEY = np.int32([1, 2])


def games(places, carrier, defensive=0, count=1, clock=0):
    """`count` copies of one position."""
    width = Rules(len(places) // 2).width
    parts = [y * width + x for x, y in places], carrier, [defensive] * (len(places) - 1), clock
    return SoccerState(*(np.repeat(np.int32([part]), count, axis=0) for part in parts))


def step(env, state, action=STAND, key=KEY):
    actions = np.broadcast_to(np.int32(action), len(state.clock))
    return map_leaves(np.asarray, env.step(state, actions, key))


def places_of(cells, width):
    return [(cell % width, cell // width) for cell in cells.tolist()]


def actions_of(result):
    """`[B, P - 1]`, in the order of the players."""
    return np.hstack([result.info[name] for name in sorted(result.info, reverse=True)])


def assert_even(values, options):
    """`values` are drawn uniformly from `options`, within 4.5 standard errors."""
    counts, share = collections.Counter(values), 1 / len(options)
    assert counts.keys() == set(options)
    error = (len(values) * share * (1 - share)) ** 0.5
    np.testing.assert_allclose(list(counts.values()), len(values) * share, atol=4.5 * error)


@pytest.fixture(scope="module")
def duel():
    return Duel()


@pytest.mark.parametrize(
    ("play", "opponent", "expected"),
    [
        ("random", "offensive", -0.9920),
        ("random", "defensive", -0.1209),
        ("still", "offensive", -0.9790),
        ("still", "defensive", 0),
        ("best", "offensive", 0.9938),
        ("best", "defensive", 0.9999),
    ],
)
def test_games_average_the_exact_value_of_the_rules(duel, play, opponent, expected):
    exact, best_actions = duel.solve(opponent, play)
    assert len(duel.states) == 4140
    assert exact == pytest.approx(expected, abs=5e-5)
    player, count = make_player(duel, play, best_actions, seed=0), 4_000
    rewards = play_games(Soccer(opponent=opponent), player, count, seed=0, xla=False)
    assert rewards.mean() == pytest.approx(exact, abs=4 * max(rewards.std() / count**0.5, 1e-4))


@pytest.mark.parametrize(
    ("team_size", "style", "repeat"), [(1, "mixed", 2), (2, "mixed", 1), (2, "random", 1)]
)
def test_every_step_is_one_that_the_plain_rules_allow(team_size, style, repeat):
    rules, random, count, players = Rules(team_size), np.random.default_rng(0), 3000, 2 * team_size
    walkable = np.array(sorted(rules.walkable))
    # Crowds make conflicts common; spread-out players exercise the choice of a mark.
    centres = random.choice(walkable, count)[:, None]
    blur = random.random([count, len(walkable)]) * random.choice([1.5, 1.5, 40], [count, 1])
    starts = walkable[np.argsort(abs(walkable - centres).sum(axis=2) + blur)[:, :players]]
    parts = (
        random.permuted(starts @ [1, rules.width], axis=1),
        random.integers(players, size=count),
        random.integers(2, size=[count, players - 1]),
        np.zeros(count),
    )
    state, action = SoccerState(*map(np.int32, parts)), random.integers(5, size=count)
    mate = style if team_size > 1 else None
    env = Soccer(team_size, opponent=style, teammate=mate, action_repeat=repeat)
    result = step(env, state, action)
    for row, others in enumerate(actions_of(result)):
        places, carriers = places_of(state.cells[row], rules.width), [state.carrier[row]]
        for player, defensive in enumerate(state.defensive[row] if style == "mixed" else (), 1):
            assert others[player - 1] in rules.options(places, carriers[0], player, defensive)
        for _ in range(repeat):
            places, carriers = rules.resolve(places, carriers[0], [action[row], *others])
            if rules.reward(places, carriers[0]):
                break
        assert places_of(result.state.cells[row], rules.width) == places
        assert result.state.carrier[row] in carriers
        assert result.reward[row] == rules.reward(places, result.state.carrier[row])
    np.testing.assert_array_equal(result.terminated, result.reward != 0)
    assert set(result.reward) == {-1, 0, 1}
    assert (result.state.carrier != state.carrier).sum() > 50


ROW = [(4, 4), (5, 4), (6, 4), (7, 4)]
CROSS = [(4, 4), (5, 3), (6, 4), (9, 9)]
CASES = {
    "swap": (ROW, 0, [RIGHT, LEFT, STAND, STAND], [(5, 4), (4, 4), (6, 4), (7, 4)], [0]),
    "follow": (ROW, 0, [RIGHT] * 4, [(5, 4), (6, 4), (7, 4), (8, 4)], [0]),
    "chain": (ROW, 0, [RIGHT, RIGHT, RIGHT, STAND], ROW, [1]),
    "one transfer": (ROW, 2, [RIGHT, RIGHT, RIGHT, STAND], ROW, [3]),
    "three for one cell": (CROSS, 0, [RIGHT, DOWN, LEFT, DOWN], CROSS, [1, 2]),
    "others collide": (CROSS, 3, [RIGHT, DOWN, LEFT, DOWN], CROSS, [3]),
}


@pytest.mark.parametrize(
    ("places", "carrier", "actions", "after", "carriers"), CASES.values(), ids=CASES
)
def test_conflicts(places, carrier, actions, after, carriers):
    env = Soccer(2, opponent="random", teammate="random")
    result = step(env, games(places, carrier, count=20_000), actions[0])
    chosen = (actions_of(result) == actions[1:]).all(axis=1)
    assert {tuple(places_of(row, 13)) for row in result.state.cells[chosen]} == {tuple(after)}
    assert_even(result.state.carrier[chosen].tolist(), carriers)


@pytest.mark.parametrize(("team_size", "left", "height"), [(1, 3, 6), (2, 5, 10)])
def test_starts_are_uniform_and_distinct(team_size, left, height):
    state, _ = map_leaves(np.asarray, Soccer(team_size).reset(KEY, 10_000))
    for player, cells in enumerate(state.cells.T):
        first = 1 if player < team_size else left + 2
        half = [(x, y) for x in range(first, first + left) for y in range(height)]
        assert_even(places_of(cells, 2 * left + 3), half)
    assert (np.diff(np.sort(state.cells)) > 0).all()
    assert_even(state.carrier.tolist(), range(2 * team_size))
    modes = state.defensive @ 2 ** np.arange(2 * team_size - 1)
    assert_even(modes.tolist(), range(2 ** (2 * team_size - 1)))


def test_a_fixed_mode_takes_effect_and_lasts():
    env = Soccer(2, opponent="defensive", teammate="offensive")
    state, _ = map_leaves(np.asarray, env.reset(KEY, 200))
    result = step(env, state._replace(clock=state.clock + 59))
    assert (result.state.defensive == [0, 1, 1]).all()


@pytest.mark.parametrize(("number", "divisors"), [(3, 0), (7, 1), (11, 0), (40, 4)])
def test_modes_are_redrawn_on_steps_divisible_by_a_random_period(number, divisors):
    state = games(ROW, 0, count=10_000, clock=number - 1)
    changed = step(Soccer(2, opponent="switching"), state).state.defensive.mean(axis=0)
    expected = np.array([0, 1, 1]) * divisors / 7 / 2
    np.testing.assert_allclose(changed, expected, rtol=0.15)


def test_ties_and_random_players_draw_evenly():
    state = games([(1, 0), (8, 4), (4, 3), (2, 0)], carrier=0, count=10_000)
    mate, chaser, adjacent = actions_of(step(Soccer(2, teammate="half_random"), state)).T
    assert_even(chaser.tolist(), [UP, LEFT])
    assert_even(adjacent.tolist(), range(5))
    np.testing.assert_allclose(np.bincount(mate) / 10_000, [0.1, 0.1, 0.6, 0.1, 0.1], atol=0.02)
    for actions in actions_of(step(Soccer(2, opponent="random", teammate="random"), state)).T:
        assert_even(actions.tolist(), range(5))


def test_the_state_observation():
    [seen] = Soccer().observe(games([(1, 2), (7, 0)], carrier=1)).numpy()
    parts = np.split(seen, np.cumsum([9, 9, 6, 6, 17, 11]))
    assert [np.flatnonzero(part).tolist() for part in parts] == [[1], [7], [2], [0], [14], [3], [1]]


@pytest.mark.parametrize("kind", ["state", "pixels"])
def test_observations_tell_positions_apart_but_hide_modes_and_what_is_far(duel, kind):
    cells = np.int32([places for places, _ in duel.states]) @ np.int32([1, 9])
    state = SoccerState(cells, np.int32([c for _, c in duel.states]), cells[:, 1:] * 0, None)
    env = Soccer(observation=kind)
    seen = env.observe(state).numpy()
    assert env.observation_space.contains(seen[0])
    assert len({row.tobytes() for row in seen}) == 4140
    assert np.array_equal(seen, env.observe(state._replace(defensive=state.defensive + 1)))

    limited = Soccer(observation=kind, view_radius=2).observe(state).numpy()
    groups = collections.defaultdict(set)
    for row, ((own, other), carrier) in zip(limited, duel.states, strict=True):
        is_near = max(abs(own[0] - other[0]), abs(own[1] - other[1])) <= 2
        groups[row.tobytes()].add((own, other if is_near else None, carrier))
    assert len(groups) == len(set().union(*groups.values())) == sum(map(len, groups.values()))
    assert limited.reshape(4140, -1).any(axis=1).all()


def test_a_key_gives_the_same_games_under_xla():
    env = Soccer(
        2,
        opponent="switching",
        teammate="half_random",
        observation="pixels",
        view_radius=3,
        action_repeat=2,
    )

    def play(key):
        state, first = env.reset(key, 64)
        return leaves(
            (first, env.step(state._replace(clock=state.clock + 39), state.carrier, key + 1))
        )

    compiled = tf.function(play, jit_compile=True, autograph=False)(KEY)
    for ours, theirs in zip(play(KEY), compiled, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"oponent": "offensive"}, "oponent"),
        ({"opponent": "ofensive"}, "opponent must be one of mixed"),
        ({"teammate": "random"}, "teammate needs team_size 2"),
        ({"team_size": 3}, "team_size must"),
        ({"observation": "rgb"}, "observation must"),
        ({"view_radius": True}, "view_radius must"),
        ({"action_repeat": 10**9}, "action_repeat must"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(UserError, match=message):
        EnvSource(EnvSettings(env="rltk/Soccer-v0", env_kwargs=options))


def walk_up(envs, seed, steps=30):
    envs.reset(seed)
    return [envs.step([np.full(envs.num_envs, UP)]) for _ in range(steps)]


def test_adapters_share_one_session_and_keep_their_own_seeds(monkeypatch):
    sessions, open_session = [], adapter.open_session
    monkeypatch.setattr(adapter, "open_session", lambda: sessions.append(1) or open_session())
    source = EnvSource(EnvSettings(env="rltk.envs:Soccer"))
    three = walk_up(source.host_envs(3), seed=5)[-1].timestep[0]
    np.testing.assert_array_equal(three[2:], walk_up(source.host_envs(1), seed=7)[-1].timestep[0])
    assert len(np.unique(three, axis=0)) == 3
    assert len(sessions) == 1


@pytest.mark.parametrize("name", ["rltk/Soccer-v0", "rltk.envs:Soccer"])
def test_the_end_of_a_game_can_be_drawn_before_the_next_begins(name):
    envs, ends = EnvSource(EnvSettings(env=name, max_episode_steps=3)).host_envs(1, True), []
    envs.before_restart = lambda: ends.append(envs.render())
    walk_up(envs, seed=0, steps=3)
    [end] = ends
    assert (end != envs.render()).any()


def test_a_registered_game_is_stepped_as_one_batch_whose_size_does_not_matter():
    source = EnvSource(EnvSettings(env="rltk/Soccer2v2-v0", env_kwargs={"action_repeat": 5}))
    assert (source.why_host, source.time_limit) == ("", 20)
    shapes = {name: spec.shape for name, spec in source.spec.info.items()}
    assert shapes == {"opponent_actions": [2], "teammate_actions": [1]}
    steps, lengths = walk_up(source.host_envs(50), seed=5), np.zeros(50)
    for wide, narrow in zip(steps, walk_up(source.host_envs(1), seed=5), strict=True):
        np.testing.assert_array_equal(wide.timestep[0][:1], narrow.timestep[0])
        assert [part.shape for part in wide.info] == [(50, 2), (50, 1)]
        np.testing.assert_array_equal(wide.truncated, lengths == 19)
        np.testing.assert_array_equal(wide.terminated, np.array(wide.reward) != 0)
        ended = wide.terminated | wide.truncated
        np.testing.assert_array_equal(wide.timestep[1], ended)
        np.testing.assert_array_equal((wide.timestep[0] != wide.reached[0]).any(axis=1), ended)
        lengths = np.where(ended, 0, lengths + 1)
    assert steps[19].truncated.any()
    assert any(step.terminated.any() for step in steps)


def test_the_gymnasium_environment_passes_its_checker_and_truncates_at_step_100():
    env = gymnasium.make("rltk/Soccer-v0", opponent="defensive", render_mode="rgb_array")
    check_env(env.unwrapped, skip_close_check=True, skip_render_check=True)
    env.reset(seed=0)
    steps = [env.step(STAND) for _ in range(100)]
    assert [step[1:4] for step in steps] == [(0, False, False)] * 99 + [(0, False, True)]
    assert steps[0][4].keys() == {"opponent_actions"}
    assert env.render().shape == (240, 360, 3)
    with pytest.raises(UserError, match="action 5 is not in"):
        env.step(5)


def test_a_run_is_compiled_and_can_be_filmed(tmp_path, capsys):
    flags = ["--env=rltk/Soccer-v0", '--env_kwargs={"opponent": "offensive"}', "--steps=0"]
    assert (
        dqn.main(
            [
                *flags,
                "--hidden=8",
                "--replay_size=2000",
                "--eval_episodes=10",
                f"--logdir={tmp_path}",
            ]
        )
        == 0
    )
    result = result_of(tmp_path)
    assert result["driver"] == "compiled"
    assert result["eval_return_mean"] <= -0.8
    capsys.readouterr()
    gif = tmp_path / "game.gif"
    assert evaluate.main([f"--logdir={tmp_path}", f"--gif={gif}"]) == 0
    assert json.loads(capsys.readouterr().out)["eval_return_mean"] == result["eval_return_mean"]
    assert Image.open(gif).n_frames > 3


@pytest.mark.slow
def test_the_2v2_planner_improves_on_its_script():
    env, script = Soccer(2), make_script(Rules(2))
    players = script, make_planner(env, script, rollouts=8, seed=0)
    scripted, planned = (play_games(env, x, 100, seed=0, xla=True).mean() for x in players)
    assert planned > scripted + 0.2
