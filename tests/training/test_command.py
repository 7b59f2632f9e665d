"""Commands made from an agent class, and --agent."""

import pytest

from experiments import dqn, ppo
from rltk.agents import Agent, DQNAgent, PPOAgent
from rltk.settings import DQNSettings, setting
from rltk.training import agent_command
from tests.support import result_of

HERE = "tests.training.test_command"


class BonusSettings(DQNSettings, gamma=0.5):
    """With a bonus."""

    bonus: float = setting(0.0, "Added to every reward.")


class Bonus(DQNAgent):
    """Has a flag of its own."""

    settings_class = BonusSettings


class Clashing(DQNAgent):
    class settings_class(DQNSettings):
        seed: int = setting(0, "Every agent has this one.")


class Demanding(DQNAgent):
    def __init__(self, a, b, c):
        pass


class Unfinished(Agent):
    pass


def test_a_users_agent_has_its_own_flags_and_resumes_from_its_folder(tmp_path):
    words = ["--steps=8", "--driver=host", "--eval_episodes=1", "--bonus", "2", "--hidden=4"]
    assert dqn.main([*words, f"--agent={HERE}:Bonus", f"--logdir={tmp_path}"]) == 0
    assert result_of(tmp_path)["steps"] == 8
    *_, method = dqn.main.settings(f"--logdir={tmp_path}")
    assert (method.bonus, method.gamma, method.huber_delta) == (2, 0.5, 0)


def test_help_lists_a_users_flags(capsys):
    assert dqn.main([f"--agent={HERE}:Bonus", "--help"]) == 0
    assert "--bonus=0.0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("BonusSettings", "expected a subclass of rltk.agents.Agent"),
        ("Unfinished", "does not define make_learner, make_policy"),
        ("Demanding", "must take (settings, network)"),
        ("Clashing", "declares --seed"),
        ("Absent", "has no function or class Absent"),
    ],
)
def test_an_unusable_agent_is_named(name, cause, capsys):
    assert dqn.main([f"--agent={HERE}:{name}"]) == 2
    assert cause in capsys.readouterr().err


def test_an_agent_class_becomes_a_command(capsys):
    main = agent_command(Bonus, num_envs=4, bonus=1.5)
    assert main(["--dry_run"]) == 0
    assert {"--num_envs=4", "--bonus=1.5", "--actors=0"} <= set(capsys.readouterr().out.split())
    assert agent_command(PPOAgent)(["--actors=1"]) == 2
    with pytest.raises(ValueError, match="no flag gama"):
        agent_command(Bonus, gama=0.5)


def test_a_commands_defaults_and_recipes_are_available_from_python():
    assert ppo.main.settings()[2].num_envs == 8
    assert dqn.main.settings()[-1].huber_delta == 0
    assert dqn.main.settings("--flagfile=dqn_acrobot.cfg")[1].env == "Acrobot-v1"
