"""The API reference is complete and current."""

import re

import pytest

from docs import make_api


@pytest.mark.parametrize("package", make_api.packages(), ids=lambda package: package.__name__)
def test_every_public_name_has_a_docstring(package):
    assert package.__doc__
    assert [entry.name for entry in make_api.entries(package) if not entry.doc] == []


def test_the_page_is_current():
    is_current = make_api.PAGE.read_text("utf-8") == make_api.render()
    assert is_current, "docs/api.md is stale: run python docs/make_api.py"


def test_no_docstring_is_inherited_from_a_dependency():
    # Such text changes with the dependency's version. Sphinx roles give it away: we use none.
    assert re.findall(r":(?:attr|class|func|meth):`[^`]*`", make_api.render()) == []
