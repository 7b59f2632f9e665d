import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing

from rltk.envs import EnvSource
from rltk.errors import UserError
from rltk.settings import EnvSettings
from rltk.training.evaluation import step_cap


def source_of(env, **settings):
    return EnvSource(EnvSettings(env=env, **settings))


def preprocess(env):
    return AtariPreprocessing(env, grayscale_newaxis=True)


def play(envs, seed, actions):
    """The observations, without a batch axis, and the steps of one environment."""
    first = envs.reset(seed)[0][0]
    steps = [envs.step([np.array([action])]) for action in actions]
    return np.array([first, *(step.reached[0][0] for step in steps)]), steps


def test_atari_equals_gymnasiums_preprocessing_up_to_the_true_last_frame(capfd):
    source = source_of("ALE/Pong-v5", env_kwargs={"max_num_frames_per_episode": 240})
    actions = np.random.default_rng(0).integers(6, size=60)
    observations, steps = play(source.host_envs(1), 3, actions)
    assert capfd.readouterr() == ("", "")
    reference = preprocess(gymnasium.make("PongNoFrameskip-v4"))
    expected = [reference.reset(seed=3)[0], *(reference.step(action)[0] for action in actions)]
    np.testing.assert_array_equal(observations, expected, strict=True)
    assert [step.truncated[0] for step in steps] == [False] * 59 + [True]
    assert not steps[-1].terminated[0]


def test_a_lost_life_ends_only_a_training_episode():
    source = source_of("BreakoutNoFrameskip-v4")
    assert step_cap(source, 0) == 15_000
    whole, game = play(source.host_envs(1), 0, [1] * 200)
    envs = source.host_envs(1, training=True)
    observations, lives = play(envs, 0, [1] * 200)
    np.testing.assert_array_equal(observations, whole)
    ends = np.flatnonzero([step.terminated[0] for step in lives])
    assert ends[4] == np.flatnonzero([step.terminated[0] for step in game])[0]
    for end in ends[:4]:
        np.testing.assert_array_equal(lives[end].timestep[0], lives[end].reached[0])
        assert lives[end].timestep[1].all()
    # A seed starts a new game even between two lives.
    play(envs, 0, [1] * (ends[0] + 1))
    np.testing.assert_array_equal(envs.reset(0)[0][0], whole[0])


def test_ram_and_other_options_reach_the_game():
    options = {"obs_type": "ram", "frameskip": 8, "repeat_action_probability": 0.5}
    settings = {"env_kwargs": options, "max_episode_steps": 30, "life_ends_episode": False}
    source = source_of("ALE/Breakout", **settings)
    envs = source.host_envs(1, render=True, training=True)
    observations, steps = play(envs, 0, [1] * 30)
    assert observations.shape == (31, 128)
    # This byte holds the lives.
    assert observations[-1, 57] < observations[0, 57] == 5
    assert not any(step.terminated[0] for step in steps)
    assert steps[-1].truncated[0]
    assert (envs.render().shape, source.frames_per_second) == ((210, 160, 3), 7.5)


def test_a_users_own_preprocessing_replaces_ours_only_on_request():
    wrapper = {"env_wrapper": "tests.envs.test_arcade:preprocess"}
    source = source_of("PongNoFrameskip-v4", atari_preprocessing=False, **wrapper)
    assert source.spec.observation_space.shape == (84, 84, 1)
    assert step_cap(source, 0) == 108_000
    with pytest.raises(UserError, match="a second time"):
        source_of("PongNoFrameskip-v4", **wrapper)


@pytest.mark.parametrize(
    "options",
    [
        {"frameskip": [2, 5]},
        {"screen_size": 10**6},
        {"obs_type": "grey"},
        {"repeat_action_probability": 25},
        {"continuous": True},
        {"frame_skip": 2},
    ],
)
def test_bad_atari_options_are_refused_by_name(options):
    with pytest.raises(UserError, match=min(options)):
        source_of("ALE/Pong-v5", env_kwargs=options)


@pytest.mark.parametrize(
    ("env", "module", "extra"),
    [
        ("ALE/Pong-v5", "ale_py", "atari"),
        ("PongNoFrameskip-v4", "ale_py", "atari"),
        ("MinAtar/Breakout-v0", "minatar.gym", "minatar"),
    ],
)
def test_a_missing_package_gives_the_install_line(monkeypatch, env, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(gymnasium.registry, env, raising=False)
    with pytest.raises(UserError, match=rf'pip install ".\[{extra}\]"'):
        source_of(env)


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_minatar_seed_decides_the_episode_whatever_came_before(game):
    source = source_of(f"MinAtar/{game}-v0", env_kwargs={"sticky_action_prob": 0.9})
    envs, actions = source.host_envs(1), np.random.default_rng(0).integers(6, size=100)
    first, _ = play(envs, 0, actions)
    for held in (1, 2):
        other, _ = play(envs, 1, [*actions, *[held] * 50])
        np.testing.assert_array_equal(play(envs, 0, actions)[0], first)
    assert not np.array_equal(other[:101], first)


def test_minatar_has_the_papers_settings_and_draws_ordinary_pictures():
    source = source_of("MinAtar/Asterix-v0")
    envs = source.host_envs(1, render=True)
    envs.reset(0)
    picture = envs.render()
    assert (picture.shape, picture.dtype) == ((240, 240, 3), np.uint8)
    assert picture.max() > 20
    assert source.spec.action_space.n == 6
    game = gymnasium.make(gymnasium.spec("MinAtar/Asterix-v0")).unwrapped.game
    assert (game.sticky_action_prob, game.env.ramping) == (0.1, True)


def test_a_game_without_an_idle_action_plays():
    observations, _ = play(source_of("ALE/Backgammon-v5").host_envs(1), 0, [0, 1, 2])
    assert observations.shape == (4, 84, 84, 1)


def test_freeways_clock_truncates():
    env = source_of("MinAtar/Freeway-v0").make_env()
    env.reset(seed=0)
    endings = [tuple(env.step(0)[2:4]) for _ in range(2_501)]
    assert set(endings[:-1]) == {(False, False)} and endings[-1] == (False, True)
