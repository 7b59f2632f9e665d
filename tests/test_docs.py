"""Every `python` block in the manual runs. A page's blocks share one fresh process."""

import re

import pytest

from tests.fresh import run_script
from tests.support import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TRAINS_AGENTS = ("control.md", "extending.md")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.slow if page.name in TRAINS_AGENTS else ())
        for page in PAGES
        if BLOCK.search(page.read_text())
    ],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path):
    run_script("\n".join(BLOCK.findall(page.read_text())), tmp_path)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "BUILD_NOTES.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles], target
