"""Every source of data gives the steps that were played."""

import json
import shutil

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces

from experiments import dqn, evaluate, offline
from rltk.data import write_transitions
from rltk.data.space_records import space_as_record, space_from_record
from rltk.envs import EnvSource, EnvSpec
from rltk.errors import UserError, collecting_warnings
from rltk.offline import Dataset, load_dataset
from rltk.settings import EnvSettings
from tests.stored.runs import STORED
from tests.support import ACTION_SPACES, Nested, Pictures, result_of

TINY = ["--hidden=4", "--batch_size=4", "--eval_episodes=1", "--eval_every=0"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


class Numbered(gymnasium.Env):
    """Counts its frames from its seed. Episodes take 3 steps, and every second one terminates."""

    observation_space, action_space = spaces.Box(0, np.inf, (2,)), spaces.Discrete(2, start=3)
    count = episodes = 0

    def reset(self, *, seed=None, options=None):
        self.name, self.time = self.name if seed is None else seed % 1000, 0
        self.episodes += 1
        return self.frame(), {"action_mask": [1, 1]}

    def step(self, action):
        self.time += 1
        ends, terminates = self.time == 3, self.episodes % 2 == 0
        info = {"action_mask": [self.time != 1, 1]}
        return self.frame(), action + self.count, ends and terminates, ends and not terminates, info

    def frame(self):
        self.count += 1
        return np.float32([self.name, self.count])


def columns(rows=6, **changes):
    seen = np.arange(rows + 1.0)[:, None]
    steps = {
        "action": np.arange(rows) % 3,
        "reward": np.ones(rows),
        "terminated": np.arange(rows) == 2,
    }
    return {"observation": seen[:-1], "next_observation": seen[1:]} | steps | changes


def quietly_loaded(path, spec=None):
    with collecting_warnings(quiet=True) as said:
        return load_dataset(path, spec), said


@pytest.mark.parametrize(
    "space",
    [*ACTION_SPACES.values(), Nested.observation_space, Pictures.observation_space],
    ids=str,
)
def test_a_space_survives_json(space):
    assert space_from_record(json.loads(json.dumps(space_as_record(space)))) == space


@pytest.mark.parametrize("replay", ["--n_step=1", "--n_step=2"])
def test_a_runs_replay_comes_back_in_order_after_wrapping(replay):
    flags = [f"--env={__name__}:Numbered", "--num_envs=2", "--steps=62", "--replay_size=40"]
    assert dqn.main([*TINY, *flags, replay, "--logdir=run"]) == 0
    dataset = load_dataset("run")
    found = dataset.columns
    assert dataset.spec == EnvSpec(Numbered.observation_space, Numbered.action_space, masked=True)
    names, counts = found["observation"].T.astype(int)
    assert len(dataset) >= 30 and np.count_nonzero(np.diff(names)) == 1 and counts[-1] == 41
    assert (found["next_observation"] == found["observation"] + [0, 1]).all()
    assert (found["reward"] == found["action"] + counts + 1).all()
    assert (found["terminated"] == (counts % 8 == 7)).all()
    assert (found["truncated"] == (counts % 8 == 3)).all()
    assert len(dataset.episode_returns()) == np.count_nonzero((counts % 4 == 1) & (counts < 41))
    is_oldest = np.diff(names, prepend=-1) != 0
    assert (found["first"] == (counts % 4 == 1) | is_oldest).all()
    assert (found["action_mask"][:, 0] == (counts % 4 != 2))[~is_oldest].all()


def test_a_released_run_needs_its_environment_named():
    shutil.copytree(STORED / "format-1" / "sac", "run")
    with pytest.raises(UserError, match="give --env=Pendulum-v1"):
        load_dataset("run")
    dataset = load_dataset("run", EnvSource(EnvSettings(env="Pendulum-v1")).spec)
    assert dataset.columns["first"].tolist() == [True] + [False] * 7
    with pytest.raises(UserError, match="not laid out"):
        load_dataset("run", EnvSource(EnvSettings()).spec)
    with pytest.raises(UserError, match="ppo run, which has no replay"):
        load_dataset(STORED / "format-1" / "ppo")


@pytest.mark.parametrize("env", ["CartPole-v1", "tests.support:Nested"])
def test_recordings_hold_the_scored_episodes_and_open_in_minari(env, capsys):
    assert dqn.main([*TINY, f"--env={env}", "--steps=8", "--logdir=run"]) == 0
    words = ["--logdir=run", "--eval_episodes=12", "--eval_epsilon=0.5", "--eval_max_steps=11"]
    for output in ("steps.npz", "tests/dqn-v0"):
        capsys.readouterr()
        assert evaluate.main([*words, f"--record={output}"]) == 0
    score = json.loads(capsys.readouterr().out)["eval_return_mean"]
    theirs, ours = minari.load_dataset("tests/dqn-v0"), load_dataset("steps.npz")
    assert np.mean([x.rewards.sum() for x in theirs]) == score == ours.episode_returns().mean()
    assert theirs.total_episodes == len(ours.episode_returns()) == 12
    assert (theirs.spec.env_spec is not None) == (env == "CartPole-v1")
    for name in ("tests/dqn-v0", "minari/tests/dqn-v0", "minari/tests/dqn-v0/data"):
        np.testing.assert_equal(load_dataset(name).columns, ours.columns)
    assert ours.spec == EnvSource(EnvSettings(env=env)).spec
    for output, cause in {"tests/dqn-v0": "already exists", "a.csv": "give an .npz"}.items():
        assert evaluate.main([*words, f"--record={output}"]) == 2
        assert cause in capsys.readouterr().err
    assert minari.load_dataset("tests/dqn-v0").total_steps == len(ours)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_that_minari_wrote_trains_with_dict_observations():
    random, episodes = np.random.default_rng(0), []
    for _ in range(40):
        seen = {"flag": random.integers(2, size=6), "place": random.normal(size=(6, 2))}
        ends = np.arange(5) == 4
        steps = {"rewards": np.ones(5), "terminations": ends, "truncations": ends & False}
        episodes.append(
            minari.data_collector.EpisodeBuffer(
                observations=seen, actions=seen["flag"][:-1], **steps
            )
        )
    space = spaces.Dict(flag=spaces.Discrete(2), place=spaces.Box(-9, 9, (2,), np.float64))
    minari.create_dataset_from_buffers(
        "flags-v0", episodes, observation_space=space, action_space=spaces.Discrete(2)
    )
    words = ["--data=flags-v0", "--hidden=8", "--steps=200", "--learning_rate=0.01", "--logdir=run"]
    assert offline.main(words) == 0
    result = result_of("run")
    assert result["held_out/accuracy"] == 1 and result["data_return_mean"] == 5
    assert "eval_return_mean" not in result and not result["warnings"]


def test_minari_is_not_left_to_import_what_a_dataset_names(tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "metadata.json").write_text('{"env_spec": "{}"}')
    with pytest.raises(UserError, match="does not state its spaces"):
        load_dataset("theirs")


def test_spaces_are_guessed_with_a_warning():
    write_transitions("a.npz", columns())
    dataset, [said] = quietly_loaded("a.npz")
    assert dataset.spec.action_space == spaces.Discrete(3) and "Discrete(3)" in said
    assert dataset.episode_returns().tolist() == [3]
    write_transitions("a.npz", columns(action=np.linspace([0, -3], [0.5, 2], 6)))
    assert quietly_loaded("a.npz")[0].spec.action_space == spaces.Box(
        *np.float32([[-1, -3], [1, 2]])
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"reward": [0, 0, np.nan, 0, 0, 0]}, "column reward, row 2"),
        ({"terminated": None}, "column terminated is missing"),
        ({"observation": np.full((6, 1), 1e300)}, "column observation, row 0"),
    ],
)
def test_bad_columns_are_refused_by_name_and_leave_no_folder(changes, cause, capsys, tmp_path):
    np.savez("a.npz", **{name: x for name, x in columns(**changes).items() if x is not None})
    assert offline.main(["--data=a.npz", "--logdir=run"]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_data_that_would_not_fit_in_memory_are_refused(monkeypatch):
    write_transitions("a.npz", columns(600, info_frames=np.zeros((600, 99))))
    for module in ("rltk.memory", "rltk.offline.loading"):
        monkeypatch.setattr(f"{module}.free_memory", lambda: 900)
    with pytest.raises(UserError, match="of them in column info_frames"):
        load_dataset("a.npz")
    with pytest.raises(UserError, match=r"the replay of .* memory"):
        load_dataset(STORED / "format-1" / "sac")


@pytest.mark.parametrize("length", [1, 10, 1000])
def test_held_out_rows_are_long_pieces_and_about_their_share(length):
    steps = columns(1000, terminated=np.arange(1000) % length == length - 1)
    train, held = Dataset(steps, EnvSpec(spaces.Box(0, 1, (1,)), spaces.Discrete(3))).split(0.2)
    assert sorted([*train, *held]) == list(range(1000)) and 150 <= len(held) <= 200
    assert np.count_nonzero(np.diff(held) > 1) < 200 / min(length, 50)


def test_masks_must_allow_the_logged_actions_unless_the_environment_has_none():
    mask = np.tile([1, 0, 1], (6, 1))
    write_transitions("a.npz", columns(action_mask=mask, next_action_mask=mask))
    with pytest.raises(
        UserError, match="column action, row 1: expected an action that its action_mask"
    ):
        quietly_loaded("a.npz")
    dataset, [said] = quietly_loaded("a.npz", EnvSpec(spaces.Box(0, 9, (1,)), spaces.Discrete(3)))
    assert not dataset.spec.masked and "masks are not used" in said
