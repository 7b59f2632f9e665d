"""The manual's code runs, its commands parse, and its links and names exist."""

import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from docs.hooks import generated
from rltk.__main__ import AGENTS
from tests.fresh import run_script
from tests.support import ROOT

# The language, the file that the reader saves the block as, and the code.
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:rltk |python -m experiments\.)(\w+)(.*)", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Their shell commands are short enough to run in full.
WALKTHROUGHS = ("tutorial.md", "own-environment.md", "debugging.md")
SLOW = ("control.md", "extending.md", "migrating.md", *WALKTHROUGHS)


def blocks(page, language):
    found = BLOCK.findall(page.read_text("utf-8"))
    return [(name, code) for kind, name, code in found if kind == language]


def pages_with(language, slow=()):
    return [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in slow))
        for page in PAGES
        if blocks(page, language)
    ]


@pytest.mark.parametrize("page", pages_with("python", SLOW))
def test_examples_run(page, tmp_path):
    """A page's files are saved, then its commands run, and then its other code as one script."""
    code = blocks(page, "python")
    for name, text in code:
        if name:
            (tmp_path / name).write_text(text)
    if page.name in WALKTHROUGHS:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        script = "".join(text for _, text in blocks(page, "sh"))
        subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
        )
    run_script("\n".join(text for name, text in code if not name), tmp_path)


@pytest.mark.parametrize("page", [x for x in pages_with("sh") if x.id not in WALKTHROUGHS])
def test_commands_have_valid_flags(page):
    """Most train for minutes or hours, so they are read and not run."""
    script = "".join(text for _, text in blocks(page, "sh")).replace("\\\n", " ")
    for name, words in COMMAND.findall(script):
        flags = [word for word in shlex.split(words, comments=True) if word.startswith("--")]
        assert importlib.import_module(f"experiments.{name}").main.settings(*flags)
    for name in re.findall(r"python -m benchmarks\.(\w+)", script):
        assert (ROOT / "benchmarks" / f"{name}.py").exists()


def test_no_block_escapes_those_tests():
    kinds = {kind for page in PAGES for kind, *_ in BLOCK.findall(page.read_text("utf-8"))}
    assert kinds == {"python", "sh"}


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
def test_each_agent_has_a_page_and_its_metrics_are_explained(agent):
    assert (ROOT / "docs/agents" / f"{agent}.md").exists()
    explained = re.findall(r"`(\w+)`", (ROOT / "docs/metrics.md").read_text("utf-8"))
    assert set(generated.learner_metrics(agent)) <= set(explained)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "BUILD_NOTES.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles], target
