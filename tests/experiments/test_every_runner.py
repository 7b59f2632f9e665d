"""What is particular to each command with a run folder. test_loop.py tests the loop they share."""

import os
import shutil
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest

from experiments import evaluate, plot
from rltk.__main__ import COMMANDS, TOOLS, main
from rltk.ownership import RECORD
from rltk.runs.checkpoints import FORMAT
from tests.stored.runs import FLAGS, STEPS, STORED, command, write_inputs
from tests.support import metrics_of, result_of, run_python, saved_state

every_runner = pytest.mark.parametrize("name", FLAGS)
QUICK = ("dqn", "sac", "gmm", "swarm")
# The defaults, cut short. `python -m benchmarks.defaults` runs them whole.
SHORT = "--steps=2 --eval_episodes=2 --eval_max_steps=3 --eval_attack_steps=1 --eval_restarts=1"
SHORT += " --sample_length=3 --refit_steps=2 --rows=200 --oracle_examples=100"
# test_every_agent.py compiles each agent.
SHORT += " --driver=host"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_runner_is_listed_and_stored():
    assert FLAGS.keys() == COMMANDS.keys() - set(TOOLS)
    assert FLAGS.keys() == {path.name for path in STORED.glob(f"format-{FORMAT}/*")}


def test_help_groups_the_commands_with_agents_first(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["rltk", "--help"])
    assert main() == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[2] == "Agents:" and lines[3].split()[0] == "dqn"
    assert sorted(x.split()[0] for x in lines if x.startswith("  ")) == sorted(COMMANDS)


def test_help_and_flag_errors_answer_without_tensorflow():
    script = """
import sys
from rltk.__main__ import COMMANDS, run
for name in COMMANDS:
    assert (run(name, ["--help"]), run(name, ["--no_such_flag"])) == (0, 2)
assert not {"tensorflow", "ray"} & sys.modules.keys()
"""
    assert run_python("-c", script)[0].count("--flagfile=FILE") == len(COMMANDS)


@pytest.mark.parametrize(
    ("name", "flag", "message"),
    [
        *((name, "--stesp=1", "did you mean --steps") for name in FLAGS),
        ("dqn", "--steps=many", "--steps=many"),
        ("dqn", "--seed=-1", "at least 0"),
        ("dqn", "--flagfile=absent.cfg", "not found"),
        ("dqn", "run", "stray word"),
    ],
)
def test_a_bad_flag_gives_one_line_and_no_folder(name, flag, message, capsys):
    assert command(name)([flag]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not os.listdir()


@pytest.mark.slow
@every_runner
def test_the_defaults_run_and_record_their_flags(name, capsys, monkeypatch):
    monkeypatch.setattr("rltk.data.photos._COUNTS", (64, 32, 32))
    monkeypatch.setattr("rltk.sequences.seqgan_job._SAMPLES", 1024)
    monkeypatch.setattr("rltk.sequences.seqgan_job._BISECTIONS", 1)
    monkeypatch.setattr("pydoc_data.topics.topics", {"if": topics["if"] + topics["for"]})
    assert command(name)(["--dry_run"]) == 0
    known = capsys.readouterr().out
    flags = [flag for flag in SHORT.split() if f"{flag.partition('=')[0]}=" in known]
    flags += [f"--data={STORED / 'transitions-1.npz'}"] * (name == "offline")
    assert command(name)(flags) == 0
    [folder] = Path("runs").iterdir()
    assert int(metrics_of(folder)[-1]["step"]) == result_of(folder)["steps"] >= 2
    assert command(name)([f"--flagfile={folder / 'flags.cfg'}", "--dry_run"]) == 0


@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(path, marks=() if path.name in QUICK else pytest.mark.slow)
        for path in sorted(STORED.glob("format-*/*"))
    ],
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_a_released_run_resumes_and_its_state_is_all_in_the_checkpoint(stored, tmp_path, capsys):
    name, folder = stored.name, shutil.copytree(stored, tmp_path / "run")
    # The run was made from tidy files. It would be refused if these were read any differently.
    write_inputs(name, untidy=True)
    # Gymnasium's environments cannot be saved, so a host agent repeats only from the same start.
    is_host_agent = "--driver=host" in (stored / "flags.cfg").read_text() and name != "swarm"
    middle = STEPS if is_host_agent else STEPS * 3 // 2
    flags = ["--flagfile=run.cfg", "--logdir=run", f"--steps={2 * STEPS}"]
    assert command(name)([*flags, f"--checkpoint_every={middle}"]) == 0
    assert f"from step {STEPS}." in capsys.readouterr().err
    reached = saved_state(folder)
    max(folder.glob("checkpoints/*")).unlink()
    # As in a released folder, every product must now be recognised without a record.
    (folder / RECORD).unlink()

    assert command(name)(flags) == 0
    assert f"from step {middle}." in capsys.readouterr().err
    np.testing.assert_equal(saved_state(folder), reached)
    rows = metrics_of(folder)
    assert result_of(folder)["steps"] == int(rows[-1]["step"]) == 2 * STEPS
    for old, new in zip(metrics_of(stored), rows, strict=False):
        assert old.items() <= new.items()


def test_a_run_does_not_write_over_the_file_that_it_reads(capsys):
    Path("sample.txt").write_text(text := "my only copy\n" * 99)
    assert command("char_rnn")(["--data=sample.txt", "--logdir=.", "--hidden=2"]) == 2
    assert "holds sample.txt" in capsys.readouterr().err and Path("sample.txt").read_text() == text


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*/dqn")))
def test_a_released_policy_is_scored_and_its_run_plotted(stored, capsys):
    shutil.copytree(stored, "run")
    assert evaluate.main(["--logdir=run", "--eval_episodes=1"]) == 0
    assert plot.main(["run", "--metric=loss"]) == 0
    assert "| run " in capsys.readouterr().out
