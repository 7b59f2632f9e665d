"""Environments and wrappers that would make a run learn from, or report, the wrong numbers."""

import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from rltk.envs import EnvSource, EnvSpec
from rltk.errors import UserError
from rltk.planning import PlaySettings, SwarmSettings
from rltk.planning.job import SwarmJob
from rltk.runs import run_job
from rltk.settings import AgentSettings, EnvSettings, RunSettings
from rltk.training import acting, film_policy, score_policy, train_agent
from rltk.training.evaluation import play_episodes
from rltk.training.export import export_policy, policy_graph
from tests.envs.bad import LENGTH, Case, OnHost, Steady
from tests.support import Counter

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def source_of(make):
    return EnvSource(EnvSettings(), make)


def exported(folder, spec, action=0):
    export_policy(policy_graph(Steady(action).make_policy, spec), {"step": 0}, folder / "policy")
    return folder / "policy"


class Idle:
    """An actor that needs no session."""

    def seed(self, seed):
        pass

    def initial_state(self, batch_size):
        return []

    def act(self, timestep, state):
        return [np.zeros(len(timestep[0]), np.int32)], state


@pytest.mark.parametrize(
    ("name", "flag"),
    [("NormalizeObservation", "--normalize_observations"), ("NormalizeReward", "--normalize_ret")],
)
def test_running_statistics_are_refused_wherever_they_are(name, flag):
    single, vector = getattr(wrappers, name), getattr(wrappers.vector, name)
    for make in [
        lambda: wrappers.TimeLimit(single(Counter()), 9),
        lambda: vector(SyncVectorEnv([Counter])),
        lambda: SyncVectorEnv([lambda: single(Counter())] * 2),
        lambda: AsyncVectorEnv([lambda: single(Counter())]),
    ]:
        with pytest.raises(UserError, match=f"{name}.*{flag}"):
            source_of(make)
    with pytest.raises(UserError, match=flag):
        EnvSource(EnvSettings(env_wrapper=f"gymnasium.wrappers:{name}"))


def test_frozen_statistics_are_an_ordinary_wrapper():
    def make():
        env = wrappers.NormalizeObservation(Counter())
        env.update_running_mean = False
        return env

    assert play_episodes(Idle(), source_of(make).host_envs(1), 1, 0, 9).returns == [2]


def test_a_users_wrapper_that_remembers_earlier_episodes_draws_a_warning(capsys):
    class Fading(gymnasium.RewardWrapper):
        count = 0

        def reward(self, reward):
            self.count += 1
            return reward / self.count

    class Noisy(gymnasium.RewardWrapper):
        def reward(self, reward, random=np.random.default_rng(0)):  # noqa: B008
            return random.random()

    source_of(lambda: Noisy(Counter()))
    source_of(lambda: type("Plain", (gymnasium.Wrapper,), {})(Counter()))
    assert not capsys.readouterr().err
    source_of(lambda: Fading(Counter()))
    assert "wrapped in Fading, keeps state" in capsys.readouterr().err


def test_one_object_cannot_serve_as_two_environments():
    env = Counter(10)
    for make in [
        lambda: env,
        lambda: wrappers.TimeLimit(env, 99),
        lambda: SyncVectorEnv([lambda: env] * 2),
    ]:
        with pytest.raises(UserError, match="the same Counter object twice"):
            source_of(make).host_envs(2)
    source = source_of(lambda: env)
    source.host_envs(1)
    with pytest.raises(UserError, match="the same Counter object twice"):
        source.host_envs(1)


def test_what_an_async_worker_would_hide_is_refused():
    case = Case("", spaces.Box(0, 255, (1,), np.uint8), [np.array([0.2])] * 2)
    with pytest.raises(UserError, match=r"0\.2 does not fit the dtype"):
        source_of(lambda: AsyncVectorEnv([lambda: OnHost(case)]))
    with pytest.raises(UserError, match="reuses its observation's memory"):
        source_of(lambda: AsyncVectorEnv([Counter], autoreset_mode=AutoresetMode.SAME_STEP))


def test_evaluation_counts_no_step_that_only_resets():
    source = source_of(lambda: AsyncVectorEnv([lambda: Counter(3)] * 2, shared_memory=False))
    with contextlib.closing(source.host_envs(2)) as envs:
        returns, cut, _ = play_episodes(Idle(), envs, 5, 0, max_steps=3)
    assert (returns.tolist(), cut) == ([3] * 5, 0)


def test_a_time_limit_that_the_spec_hides_is_honoured():
    def limited():
        return wrappers.TimeLimit(Counter(np.inf), 12_000)

    for make in (limited, lambda: SyncVectorEnv([limited])):
        source = source_of(make)
        assert source.time_limit == source.step_cap == 12_000
    returns, cut, _ = play_episodes(Idle(), source_of(limited).host_envs(1), 1, 0, source.step_cap)
    assert (returns.tolist(), cut) == ([12_000], 0)
    assert source_of(lambda: Counter(12_000)).step_cap == 10_000


def test_a_run_says_that_it_cut_episodes_and_made_no_update(tmp_path, capsys):
    # As in `ppo`, whose default of 8 environments gives way to a vector environment's size.
    driving = AgentSettings.with_defaults(num_envs=8)(eval_episodes=3, eval_max_steps=4)

    def make():
        return SyncVectorEnv([lambda: Counter(4), lambda: Counter(5)])

    run = RunSettings(logdir=str(tmp_path), steps=2)
    result = train_agent(Steady(), run, driving=driving, make_env=make)
    assert (result["eval_episodes_cut"], result["updates"]) == (1, 0)
    cuts, untrained = result["warnings"]
    assert "1 of 3 evaluation episodes had not ended after 4 steps" in cuts
    assert "no update was made in 2 steps" in untrained and "due at step 4" in untrained
    score_policy(tmp_path, source_of(make), 3, max_steps=4)
    assert capsys.readouterr().err.count(cuts) == 2
    with pytest.raises(UserError, match="--num_envs=8, but the vector environment has 2"):
        train_agent(Steady(), run, driving=AgentSettings(num_envs=8), make_env=make)


def playing(actions, observations=None):
    env = OnHost(Case("", observations, (1, 1)) if observations else Case(""))
    env.action_space = actions
    return env


@pytest.mark.parametrize(
    ("made_for", "action", "other"),
    [
        ([spaces.Discrete(5)], 0, [spaces.Discrete(3)]),
        ([spaces.Discrete(3)], 1, [spaces.Discrete(3, start=1)]),
        ([spaces.MultiDiscrete([2, 3])], [0, 0], [spaces.MultiDiscrete([3, 2])]),
        ([spaces.Box(-2, 2)], [0.0], [spaces.Box(-1, 1)]),
        ([spaces.Discrete(2), spaces.Discrete(4)], 0, [spaces.Discrete(2), spaces.Discrete(9)]),
    ],
)
def test_a_policy_is_refused_on_other_spaces(tmp_path, made_for, action, other):
    source = source_of(lambda: playing(*made_for))
    policy = exported(tmp_path, source.spec, action)
    assert score_policy(policy, source, 1) == [LENGTH]
    with pytest.raises(UserError, match=r"does not fit the environment: it was made for"):
        score_policy(policy, source_of(lambda: playing(*other)), 1)


def test_other_bounds_on_observations_draw_a_warning(tmp_path, capsys):
    policy = exported(tmp_path, EnvSpec(spaces.Box(0, 5, (1,)), Counter.action_space))
    assert score_policy(policy, source_of(Counter), 1) == [2]
    assert "made for observations in Box(0.0, 5.0" in capsys.readouterr().err


def test_a_policy_without_a_record_never_plays_outside_the_space(tmp_path, monkeypatch, capsys):
    class PaysAction(OnHost):
        action_space = spaces.Box(-1, 1)

        def step(self, action):
            return super().step(action)[0], action[0], True, False, {}

    with monkeypatch.context() as patch:
        patch.setattr(acting, "SPACES", "unread")
        discrete = exported(tmp_path / "a", EnvSpec(Case("").space, spaces.Discrete(5)), 4)
        box = exported(tmp_path / "b", EnvSpec(Case("").space, spaces.Box(-2, 2)), [2.0])
    assert score_policy(discrete, source_of(lambda: playing(spaces.Discrete(5))), 1) == [LENGTH]
    with pytest.raises(UserError, match=r"action 4, which is outside Discrete\(3\)"):
        score_policy(discrete, source_of(lambda: playing(spaces.Discrete(3))), 1)
    assert score_policy(box, source_of(lambda: PaysAction(Case(""))), 1) == [1]
    assert "is clipped" in capsys.readouterr().err


@pytest.mark.parametrize("picture", [None, np.zeros((2, 2, 9)), OverflowError("too long")])
def test_filming_never_costs_the_score(tmp_path, capsys, picture):
    class Drawn(OnHost):
        def render(self):
            if isinstance(picture, Exception):
                raise picture
            return picture

    source = source_of(lambda render_mode=None: Drawn(Case("")))
    film_policy(exported(tmp_path, source.spec), source, tmp_path / "a.gif")
    search = SwarmSettings(walkers=2, horizon=2)
    play = PlaySettings(planner="shooting", eval_episodes=1, eval_max_steps=2)
    run = RunSettings(logdir=str(tmp_path / "run"))
    result = run_job("swarm", lambda: SwarmJob(source, search, play, 0), run)
    assert (result["eval_return_mean"], result["eval_episodes_cut"]) == (2, 1)
    errors = capsys.readouterr().err
    assert "no a.gif: " in errors and "no game.gif: " in errors
