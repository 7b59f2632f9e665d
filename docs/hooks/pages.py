"""MkDocs hooks. The pages are plain Markdown, and these add what only the site has."""

import html
import os
import re
from pathlib import Path
from typing import Any

import generated
from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files

DOCS = Path(__file__).resolve().parent.parent
ROOT = DOCS.parent
_COPIED = {"index.md": ROOT / "README.md", "build-notes.md": ROOT / "BUILD_NOTES.md"}
_LINK = re.compile(r"(?<=\]\()(?!https?:)[\w./-]+(?=[#)])")
_MARKER = re.compile(r"<!-- (\w+):? ?(\w*) -->")
_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files: Files, config: Any) -> Files:
    """Adds the README, the API's pages, and a page for each file of code that a page links to."""
    pages = {uri: path.read_text("utf-8") for uri, path in _COPIED.items()}
    for path in [*_COPIED.values(), *DOCS.rglob("*.md")]:
        for link in _LINK.findall(path.read_text("utf-8")):
            target = (path.parent / link).resolve()
            if (uri := _uri_of(target)).startswith("source/"):
                pages[uri] = generated.source_page(target)
    for uri, text in (pages | generated.package_pages()).items():
        files.append(File.generated(config, uri, content=text))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Points each link at its place in the site, and fills in each `<!-- marker -->`."""
    uri = page.file.src_uri
    if uri.startswith(("source/", "reference/")):
        return markdown
    folder = _COPIED.get(uri, DOCS / uri).parent

    def relocate(link: re.Match[str]) -> str:
        return os.path.relpath(_uri_of((folder / link[0]).resolve()), Path(uri).parent)

    def fill(marker: re.Match[str]) -> str:
        return generated.SECTIONS[marker[1]](*filter(None, [marker[2]]))

    return _MARKER.sub(fill, _LINK.sub(relocate, markdown))


def on_page_content(content: str, **_: Any) -> str:
    """Turns formulas into MathML, which browsers draw without a script."""

    def draw(formula: re.Match[str]) -> str:
        latex = html.unescape(formula[2])
        if formula[1] == "span":
            return convert(latex)
        return f'<div class="formula">{convert(latex, display="block")}</div>'

    return _FORMULA.sub(draw, content)


def _uri_of(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    copies = {source: uri for uri, source in _COPIED.items()}
    return copies.get(path, f"source/{path.relative_to(ROOT).as_posix()}.md")
