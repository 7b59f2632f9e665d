"""The plot command, on run folders written by hand."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from experiments.plot import main
from rltk.reports.groups import find_groups


def write_run(name, metrics=None, *, result=None, failure=None, flags=""):
    folder = Path(name)
    folder.mkdir(parents=True)
    (folder / "flags.cfg").write_text(f"--seed={name[-1]}\n{flags}")
    if metrics is not None:
        (folder / "metrics.csv").write_text(f"step,episode_return,loss\n{metrics}")
    if result is not None:
        (folder / "result.json").write_text(json.dumps(result))
    if failure is not None:
        (folder / "failure.txt").write_text(failure)


def lines(name):
    return Path(name).read_text().splitlines()


def grouped(*arguments):
    return {
        group.label: [run.folder.name for run in group.runs] for group in find_groups(arguments)
    }


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run("runs/dqn_0", "10,1,\n20,,0.5\n30,3,0.25\n", result={"eval_return_mean": 100})
    write_run("runs/dqn_1", "10,3,\n30,7.5,\n", result={"eval_return_mean": 200})
    write_run("runs/dqn_2", "10,2,\n", failure="the loss became NaN\nat step 12\n")
    write_run("runs/other")


def test_failed_runs_are_listed_everywhere(capsys):
    assert main(["DQN=runs/dqn_*", "runs/other", "--output=out/f.svg"]) == 0
    assert lines("out/f.csv") == [
        "group,metric,step,n,mean,low,high,runs,failed,unfinished",
        "DQN,episode_return,10,3,2.0,1.0,3.0,3,1,0",
        "DQN,episode_return,30,2,5.25,3.0,7.5,3,1,0",
        "other,episode_return,,0,,,,1,0,1",
    ]
    assert lines("out/f_scores.csv")[1:] == [
        "DQN,eval_return_mean,2,150.0,100.0,200.0,3,1,0",
        "other,eval_return_mean,0,,,,1,0,1",
    ]
    assert lines("out/f_runs.csv")[2:] == [
        "DQN,runs/dqn_1,finished,200.0,",
        "DQN,runs/dqn_2,failed,,the loss became NaN at step 12",
        "other,runs/other,unfinished,,",
    ]
    texts = set(ElementTree.parse("out/f.svg").getroot().itertext())
    assert {"DQN (3 runs, 1 failed)", "other (1 run, 1 unfinished)", "Episode return"} <= texts
    printed = capsys.readouterr().out
    assert "runs/dqn_2 failed: the loss became NaN at step 12" in printed
    assert "| DQN   | 150   | 100 to 200 | 2 " in printed


def test_labels_stay_text():
    labels = ["_a", r"$\x$ & <b>", "=1+1"]
    assert main([*(f"{label}=runs/dqn_0" for label in labels), "--output=f.svg"]) == 0
    texts = set(ElementTree.parse("f.svg").getroot().itertext())
    assert {f"{label} (1 run)" for label in labels} <= texts
    assert lines("f.csv")[-1].startswith("'=1+1,")


def test_a_spreadsheet_copy_gives_the_same_numbers():
    assert main(["runs/dqn_1", "--output=before.pdf"]) == 0
    saved = "\ufeffStep;Episode Return;Loss\r\n30;7,5;\r\n;;\r\n10;3;\r\n"
    Path("runs/dqn_1/metrics.csv").write_bytes(saved.encode())
    assert main(["runs/dqn_1", "--output=after.png"]) == 0
    assert lines("after.csv") == lines("before.csv")
    assert Path("before.pdf").read_bytes().startswith(b"%PDF")


def test_other_jobs_report_their_own_score():
    write_run("vq", "1,,0.5\n", result={"loss": 0.25, "purity": 0.75})
    assert main(["vq", "--metric=loss", "--output=f.svg"]) == 0
    assert lines("f_scores.csv")[1] == "vq,loss,1,0.25,,,1,0,0"
    assert main(["vq", "--metric=loss", "--score=purity", "--output=f.svg"]) == 0
    assert lines("f_scores.csv")[1] == "vq,purity,1,0.75,,,1,0,0"


def test_ways_to_name_groups():
    seeds = ["dqn_0", "dqn_1", "dqn_2"]
    Path("runs/dqn_0.log").touch()
    expanded = sorted(map(str, Path("runs").iterdir()))
    assert grouped(*expanded) == grouped("runs/*") == {"dqn": seeds, "other": ["other"]}
    assert grouped("runs/") == {"runs": [*seeds, "other"]}
    assert grouped("runs/dqn_1/metrics.csv") == {"dqn_1": ["dqn_1"]}
    assert grouped("A=runs/dqn_0, runs/dqn_1", "A=runs/dqn_[12]") == {"A": seeds}


def test_names_with_signs_and_clashes():
    write_run("a/lr=1,[x]/seed0")
    write_run("b/lr=1,[x]/seed0")
    assert grouped("a/lr=1,[x]") == {"lr=1,[x]": ["seed0"]}
    assert grouped("lr=1=a/lr=1,[x]") == {"lr=1": ["seed0"]}
    assert list(grouped("a/*", "b/*")) == ["a/lr=1,[x]", "b/lr=1,[x]"]


def test_different_settings_are_averaged_only_on_request(capsys):
    write_run("lr_1", "1,1,\n", flags="--learning_rate=1")
    write_run("lr_2", "1,2,\n", flags="--learning_rate=2")
    assert grouped("lr_1", "lr_2") == {"lr_1": ["lr_1"], "lr_2": ["lr_2"]}
    assert main(["Both=lr_*", "--output=f.svg"]) == 0
    assert "Both: the runs differ in --learning_rate." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "found no run folder"),
        (["A=runs/dqn_0,runs/gone"], "nothing matches 'runs/gone'"),
        (["A="], "nothing matches ''"),
        (["A=."], "found no run folder in A=."),
        (["runs", "--metric=reward"], "any of: step, episode_return, loss"),
        (["runs", "--score=purity"], "try eval_return_mean"),
        (["runs", "--output=f.gif"], ".png, .pdf or .svg"),
        (["runs", "--output=runs/dqn_0/metrics.png"], "would replace the run's own"),
        (["runs", "--confidence=95"], "at most 0.999"),
    ],
)
def test_mistakes_get_one_message(capsys, argv, message):
    assert main(argv) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["runs"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("metrics.csv", "step,episode_return\n1,#REF!\n", "line 2, column 2 (episode_return)"),
        ("metrics.csv", "step,episode_return\n,1\n", "expected a step"),
        ("metrics.csv", "time,episode_return\n1,1\n", "no step column"),
        ("metrics.csv", "1,1\n", "needs a header"),
        ("result.json", '{"steps": ', "result.json, line 1: not JSON"),
        ("result.json", "[]", "expected a JSON object"),
    ],
)
def test_damaged_files_are_named(capsys, name, text, message):
    Path("runs/dqn_0", name).write_text(text)
    assert main(["runs"]) == 2
    assert message in capsys.readouterr().err
