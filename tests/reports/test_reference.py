from pathlib import Path

import pytest

from experiments import plot
from rltk.reports.reference import read_reference
from tests.stored.runs import STORED

CLEAN = "label,step,value,deviation\nA <b>,10,1.5,0.5\nA <b>,20,2,\n,10,3,1\n"


def test_a_table_reads_the_same_as_a_spreadsheet_saves_it(tmp_path):
    saved = "\ufeffLabel;Step;Value;Deviation\r\nA <b>;10;1,5;0,5\r\n\r\nA <b>;20;2;\r\n;10;3;1\r\n"
    for text in (CLEAN, saved):
        (path := tmp_path / "a.csv").write_bytes(text.encode())
        assert read_reference(path) == {
            "A <b>": [(10, 1.5, 0.5), (20, 2, 0)],
            "Reference": [(10, 3, 1)],
        }


@pytest.mark.parametrize(
    ("text", "cause"),
    [(CLEAN, ""), ("step,score\n1,2\n", "step and value"), ("step,value\n1,\n", "line 2")],
)
def test_the_points_are_drawn_or_refused(text, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(text)
    flags = ["--metric=loss", "--reference_points=a.csv", "--output=figure.svg"]
    assert plot.main([str(STORED / "format-1" / "dqn"), *flags]) == (2 if cause else 0)
    assert cause in capsys.readouterr().err
    assert (
        not Path("figure.svg").exists()
        if cause
        else "A &lt;b&gt;" in Path("figure.svg").read_text()
    )
