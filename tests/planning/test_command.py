import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from experiments import dqn, swarm
from rltk import agents
from rltk.data import read_transitions
from rltk.envs import EnvSpec
from rltk.graph import state_variable
from rltk.settings import DQNSettings
from rltk.settings.resuming import read_stored_flags
from rltk.training import Demonstrations
from rltk.training.evaluation import episode_seed
from rltk.training.export import export_policy, policy_graph
from tests.planning.mazes import Maze, Scripted, shortest_path
from tests.support import assert_same_state, initialise, result_of, saved_state

MAZE = "--env=tests.planning.mazes:Maze"


def run(folder, *flags):
    assert swarm.main([f"--logdir={folder}", *flags]) == 0
    return result_of(folder)


def test_it_balances_the_pole_and_leaves_a_gif_and_demonstrations(tmp_path, session):
    result = run(tmp_path, "--eval_max_steps=80")
    assert (result["driver"], result["eval_returns"]) == ("compiled", [80])
    # Walkers stop at the game's end, so a short game spends only a part of the budget.
    assert 256 * 6 < result["samples_per_action"] <= 256 * 120 and not result["copy_random_state"]
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames > 40

    columns, game = read_transitions(tmp_path / "transitions.npz"), gymnasium.make("CartPole-v1")
    seen = [game.reset(seed=episode_seed(0))[0], *(game.step(x)[0] for x in columns["action"])]
    np.testing.assert_array_equal(columns["observation"], seen[:-1])
    np.testing.assert_array_equal(columns["next_observation"], seen[1:])
    assert columns["truncated"].nonzero()[0].tolist() == [79] and not columns["terminated"].any()

    spec, step = EnvSpec(game.observation_space, game.action_space), state_variable("step")
    agent = agents.DQNAgent(DQNSettings(replay_size=200))
    learner = agent.make_learner(agent.make_policy(spec, step), spec, step, 3)
    demonstrations = Demonstrations(tmp_path / "transitions.npz", spec, learner, 3)
    initialise(session)
    demonstrations.load(session)
    stored = session.run(learner.replay.sample(2_000, [0, 1]).observation)
    assert set(map(tuple, stored)) == set(map(tuple, seen[:-1]))

    flags = [f"--demonstrations={tmp_path / 'transitions.npz'}", "--driver=host", "--steps=5"]
    assert dqn.main([f"--logdir={tmp_path / 'dqn'}", "--eval_episodes=1", *flags]) == 0
    saved = saved_state(tmp_path / "dqn").values()
    assert any(np.array_equal(x[:80], seen[:-1]) for x in saved if x.ndim == 2)


@pytest.mark.slow
def test_the_swarm_outlasts_random_shooting_on_cartpole_at_one_budget(tmp_path):
    flags = ["--walkers=16", "--horizon=30", "--gif=false", "--eval_episodes=3"]
    fmc, shooting = (run(tmp_path / x, *flags, f"--planner={x}") for x in ("fmc", "shooting"))
    assert fmc["samples_per_action"] <= shooting["samples_per_action"] * 1.05 <= 16 * 30 * 1.05
    assert fmc["eval_return_mean"] > shooting["eval_return_mean"]


def test_a_resumed_wave_equals_an_unbroken_one(tmp_path, capsys):
    flags = [MAZE, "--planner=wave", "--eval_max_steps=20", "--gif=false"]
    whole = run(tmp_path / "whole", *flags[:-1], "--eval_episodes=2")
    assert whole["eval_returns"] == [-shortest_path()] * 2 and whole["eval_terminations"] == 2
    assert "warning: no game.gif" in capsys.readouterr().err
    assert run(tmp_path / "parts", *flags, "--steps=2")["eval_return_mean"] == -2
    assert "the score is that of the open game" in capsys.readouterr().err
    run(tmp_path / "parts", *flags, "--eval_episodes=2", "--steps=1000")
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    files = [read_transitions(tmp_path / name / "transitions.npz") for name in ("whole", "parts")]
    np.testing.assert_equal(*files)


class Fickle(Scripted):
    """Safe for the simulator's trial and first search. Then every simulated step is fatal."""

    def __init__(self):
        super().__init__(self.judge)
        self.restores = 0

    def restore_state(self, state):
        self.history, self.restores = state, self.restores + 1

    def judge(self, history, rng):
        return history[-1], self.restores > 16 + 8 * 6, {}


def test_a_short_wave_keeps_its_last_path_when_a_search_dies(tmp_path):
    flags = ["--planner=wave", "--walkers=8", "--horizon=6", "--gif=false", "--eval_max_steps=6"]
    flags.append(f"--env={__name__}:Fickle")
    once, often = (run(tmp_path / f"{k}", *flags, f"--replan_every={k}") for k in (6, 2))
    assert (once["samples"], often["samples"]) == (8 * 6, 8 * 6 + 8 * 4)
    actions = [read_transitions(tmp_path / k / "transitions.npz")["action"][:5] for k in "62"]
    np.testing.assert_array_equal(*actions)


class Heading(agents.Policy):
    """Goes right if it can, and otherwise down."""

    def make_policy(self, spec, step):
        return self

    def act(self, timestep, state, key, greedy=False):
        return agents.PolicyStep(tf.where_v2(timestep.action_mask[:, 3], 4, 2), {}, state)


def test_an_exported_policy_leads_the_walkers(tmp_path, capsys):
    spec = EnvSpec(Maze.observation_space, Maze.action_space, masked=True)
    export_policy(policy_graph(Heading().make_policy, spec), {"step": 0}, tmp_path / "run/policy")
    flags = [f"--prior={tmp_path / 'run'}", "--prior_epsilon=0", "--walkers=1", "--horizon=1"]
    flags += ["--env=tests.planning.mazes:GraphMaze", "--steps=4", "--gif=false"]
    assert run(tmp_path / "swarm", *flags)["driver"] == "host"
    assert "a search this short ignores rewards" in capsys.readouterr().err
    assert read_transitions(tmp_path / "swarm/transitions.npz")["action"].tolist() == [2, 2, 4, 4]

    for step, status in ((0, 0), (1, 2)):
        export_policy(
            policy_graph(Heading().make_policy, spec), {"step": step}, tmp_path / "run/policy"
        )
        assert (
            swarm.main([*flags, f"--logdir={tmp_path / 'swarm'}", f"--steps={5 + step}"]) == status
        )
    assert "the weights of --prior have changed" in capsys.readouterr().err


def test_atari_reports_frames_and_records_what_an_agent_sees(tmp_path):
    pytest.importorskip("ale_py")
    flags = ["--env=ALE/Breakout-v5", "--walkers=3", "--horizon=4", "--repeat=2", "--gif=false"]
    result = run(tmp_path, *flags, "--skip_steps=3", "--eval_max_steps=9", "--copy_random_state")
    assert (result["samples"], result["most_frames_per_search"]) == (30, 48)
    assert result["copy_random_state"] and result["driver"] == "host"
    columns = read_transitions(tmp_path / "transitions.npz")
    assert columns["observation"].shape == (9, 84, 84, 1) and not columns["action"][:3].any()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--env=Blackjack-v1"], "BlackjackEnv cannot be planned in"),
        ([MAZE, "--driver=compiled"], "--driver=compiled is not possible"),
        (["--driver=compiled", "--copy_random_state"], "needs --driver=host"),
        (["--replan_every=4"], "--replan_every needs --planner=wave"),
        (["--prior=nowhere"], "holds no exported policy"),
        (["--samples=5"], "less than one move of every walker"),
        (["--repeat=50"], "--horizon=40 is less than --repeat=50"),
        (["--walkers=1", "--freeze_best"], "--walkers=2 or more"),
    ],
)
def test_a_mistake_gets_one_message_and_no_folder(tmp_path, capsys, flags, words):
    assert swarm.main([f"--logdir={tmp_path / 'run'}", *flags]) == 2
    assert words in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_only_a_run_that_chooses_no_search_gets_the_one_for_control(tmp_path):
    def walkers(name, *flags):
        run(tmp_path / name, "--nogif", "--steps=0", "--driver=host", *flags)
        return read_stored_flags(tmp_path / name)["walkers"]

    assert walkers("chosen", "--balance=2") == walkers("chosen") == "100"
    assert walkers("off", "--search_preset=none") == "100"
    assert walkers("wave", "--planner=wave") == "1024"
    assert walkers("rules", "--terminal=death") == "256"
    assert walkers("whole numbers", "--env=tests.planning.mazes:Scripted") == "100"


@pytest.mark.slow
def test_a_wave_with_no_flags_finds_the_flag_where_rewards_are_costs(tmp_path):
    result = run(tmp_path, "--env=MountainCar-v0", "--planner=wave", "--nogif")
    assert result["eval_return_mean"] > -130
