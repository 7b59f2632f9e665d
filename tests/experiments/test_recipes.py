import importlib

import pytest

from benchmarks.scores import command_for, train
from experiments import RECIPES
from rltk.errors import UserError


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("*.cfg")))
def test_every_line_of_a_recipe_is_understood(recipe, capsys):
    command = importlib.import_module(f"experiments.{command_for(recipe)}")
    assert command.main([f"--flagfile={recipe}.cfg", "--dry_run"]) == 0
    assert "--steps=" in capsys.readouterr().out


def test_a_kept_run_is_not_reported_for_other_flags(tmp_path):
    flags = "--steps=8", "--driver=host", "--eval_every=0", "--eval_episodes=1"
    result = train("dqn", 0, tmp_path, *flags)
    assert result and train("dqn", 0, tmp_path, *flags) == result
    with pytest.raises(UserError, match="was run with --steps=8"):
        train("dqn", 0, tmp_path, *flags, "--gamma=0.5")
