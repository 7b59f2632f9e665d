import importlib

import pytest

from benchmarks.scores import command_for
from experiments import RECIPES


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("*.cfg")))
def test_every_line_of_a_recipe_is_understood(recipe, capsys):
    command = importlib.import_module(f"experiments.{command_for(recipe)}")
    assert command.main([f"--flagfile={recipe}.cfg", "--dry_run"]) == 0
    assert "--steps=" in capsys.readouterr().out
