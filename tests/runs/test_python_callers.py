"""Whole methods from Python, with their commands' defaults."""

import dataclasses
import functools
import shutil

import pytest

from experiments import gmm
from rltk import agents, clustering, training
from rltk.networks import FeedForward
from rltk.settings import (
    AgentSettings,
    DQNSettings,
    EnvSettings,
    NetworkSettings,
    RunSettings,
    SACSettings,
)
from tests.stored.runs import STORED
from tests.support import Counter, assert_same_state


def test_a_function_and_its_command_make_the_same_run(tmp_path):
    assert gmm.main(["--steps=3", f"--logdir={tmp_path / 'a'}"]) == 0
    result = clustering.train_gmm(*gmm.main.settings("--steps=3", f"--logdir={tmp_path / 'b'}"))
    assert result["steps"] == 3
    assert_same_state(tmp_path / "a", tmp_path / "b")


def test_an_agent_resumes_after_a_default_has_changed(tmp_path):
    def train(settings, steps):
        run = RunSettings(logdir=str(tmp_path), steps=steps)
        driving = AgentSettings(eval_every=0, eval_episodes=1)
        return training.train_agent(agents.DQNAgent(settings), run, None, driving, make_env=Counter)

    train(DQNSettings(), 4)
    later = DQNSettings.with_defaults(replay_size=500)
    assert "keeps its own --replay_size=100000" in train(later(), 8)["warnings"][0]
    with pytest.raises(ValueError, match="--replay_size was 100000, not 500"):
        train(later(replay_size=500), 12)


def test_a_released_programs_own_agent_class_resumes_without_a_warning(tmp_path):
    class Mine(agents.SACAgent):
        def __init__(self, **settings):
            network = functools.partial(FeedForward, hidden=[4])
            super().__init__(dataclasses.replace(SACSettings(), **settings), network)

    folder = shutil.copytree(STORED / "format-1/sac", tmp_path / "run")
    result = training.train_agent(
        Mine(batch_size=4, warmup=4, replay_size=32),
        RunSettings(logdir=str(folder), steps=10),
        EnvSettings(env="Pendulum-v1"),
        AgentSettings(driver="host", eval_every=0, eval_episodes=1),
        settings=[NetworkSettings(hidden=(4,))],
        command="sac",
    )
    assert (result["steps"], result["warnings"]) == (10, [])
