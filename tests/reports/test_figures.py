"""What all figures share."""

from xml.etree import ElementTree

import pytest

from rltk.reports import PlotSettings, compare_runs


@pytest.mark.filterwarnings("error:Glyph")
def test_any_text_gives_well_formed_svg(tmp_path):
    (tmp_path / "metrics.csv").write_text("step,episode_return\n1,2\n2,3\n")
    odd, output = "<&\x1b\x07\udce9\uffff\t-->", tmp_path / "figure.svg"
    texts = {name: name + odd for name in ("title", "xlabel", "ylabel")}
    settings = PlotSettings(output=str(output), **texts)
    compare_runs([f"group{odd}={tmp_path}"], settings, note=lambda _: None)
    shown = "".join(ElementTree.parse(output).getroot().itertext())
    for name in (*texts, "group"):
        assert name + "<&" + 4 * "\N{REPLACEMENT CHARACTER}" + " -->" in shown
