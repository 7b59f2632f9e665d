import importlib

import pytest

from benchmarks.scores import command_for
from experiments import RECIPES


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("*.cfg")))
def test_every_line_of_a_recipe_is_understood(recipe, capsys):
    command = importlib.import_module(f"experiments.{command_for(recipe)}")
    # Flags are read in order, so an error about the last one means that the recipe had none.
    assert command.main([f"--flagfile={recipe}.cfg", "--stop_here"]) == 2
    assert "unknown flag --stop_here" in capsys.readouterr().err
