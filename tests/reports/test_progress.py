"""One run's curve, and saving figures."""

import math
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image

from rltk.errors import UserError
from rltk.reports.progress import draw_curve

ROWS = [
    {"step": 1000, "episode_return": 20.0},
    {"step": 2000, "episode_return": math.inf, "loss": 0.5},
    {"step": 3000, "episode_return": 90.0, "entropy": math.nan},
]


def texts(path):
    return {text.strip() for text in ElementTree.parse(path).getroot().itertext()}


def test_only_metrics_with_values_get_a_panel(tmp_path):
    metrics = ["episode_return", "loss", "entropy", "absent"]
    draw_curve(ROWS, tmp_path / "curve.svg", metrics, r"$\cost$ 5")
    found = texts(tmp_path / "curve.svg")
    assert {"Episode return", "Loss", "Steps", "2k", r"$\cost$ 5"} <= found
    assert not {"Entropy", "Absent"} & found


def test_no_rows_still_give_a_picture(tmp_path):
    draw_curve([], tmp_path / "curve.png", ["loss"], "Empty")
    with Image.open(tmp_path / "curve.png") as image:
        assert (image.format, image.size) == ("PNG", (640, 300))


@pytest.mark.parametrize("name", ["curve.pdf", "curve.SVG"])
def test_the_same_rows_give_the_same_bytes(tmp_path, name):
    for folder in "ab":
        draw_curve(ROWS, tmp_path / folder / name, ["loss"], "Run")
    assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"\.png, \.pdf or \.svg"):
        draw_curve(ROWS, tmp_path / "curve.bmp", ["loss"], "Run")
    assert not list(tmp_path.iterdir())


def test_importing_reports_loads_no_heavy_library():
    code = "import sys, rltk.reports; print({'tensorflow', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
