"""A resumed run keeps its own values, whatever today's defaults and recipes are."""

import pytest

from rltk.settings import Command, RunSettings, Settings, setting
from rltk.settings.resuming import as_stored


class Method(Settings):
    rate: float = setting(0.5, "Its default was 0.1 when the run began.")
    width: int = setting(8, "The recipe sets it.")
    trick: bool = setting(True, "Added since.", before=False)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("recipes", "run/checkpoints"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "recipes/best.cfg").write_text("--width=32\n--trick\n--steps=900")
    (tmp_path / "run/flags.cfg").write_text('--rate="0.1"\n--width=16\n--steps=70\n')
    (tmp_path / "run/checkpoints/step-000000000070.npz").touch()
    return Command(print, [RunSettings, Method], recipes=tmp_path / "recipes")


STORED = Method(rate=0.1, width=16, trick=False)


def test_defaults_give_way_to_the_run(command, capsys):
    run, method = command.settings("--logdir=run")
    assert (run.steps, method) == (70, STORED)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["best.cfg", "recipes/best.cfg", "mine.cfg"])
def test_a_shipped_recipe_gives_way_and_says_so(command, tmp_path, name, capsys):
    (tmp_path / "mine.cfg").write_text("--flagfile=best.cfg")
    run, method = command.settings(f"--flagfile={name}", "--logdir=run", "--steps=80")
    assert (run.steps, method) == (80, STORED)
    assert "keeps its own --width=16 --trick=false, not" in capsys.readouterr().err


def test_what_the_user_gives_is_kept_even_at_its_default(command, tmp_path):
    (tmp_path / "best.cfg").write_text("--flagfile=best.cfg\n--width=4")
    _, method = command.settings("--flagfile=best.cfg", "--rate=0.5", "--logdir=run")
    assert method == Method(rate=0.5, width=4, trick=False)


def test_without_a_checkpoint_there_is_nothing_to_keep(command, tmp_path):
    (tmp_path / "run/checkpoints/step-000000000070.npz").unlink()
    assert command.settings("--logdir=run")[1] == Method()
    assert command.settings("--logdir=new", "--flagfile=best.cfg")[1] == Method(width=32)


@pytest.mark.parametrize("text", ["--width=wide", "\0\1"])
def test_foreign_or_damaged_flags_are_left_to_the_checkpoint_to_refuse(command, tmp_path, text):
    (tmp_path / "run/flags.cfg").write_text(text)
    assert command.settings("--logdir=run")[1] == Method()


def test_python_callers_keep_what_they_left_to_defaults(command, capsys):
    assert as_stored(Method(width=8), "run") == Method(rate=0.1, width=8, trick=False)
    assert "keeps its own --rate=0.1, not" in capsys.readouterr().err
    assert as_stored(RunSettings(), "run") == RunSettings()
    assert as_stored(Method(), "new") == as_stored(Method(), "") == Method()
