"""The API reference is complete and current."""

import pytest

from docs import make_api


@pytest.mark.parametrize("package", make_api.packages(), ids=lambda package: package.__name__)
def test_every_public_name_has_a_docstring(package):
    assert package.__doc__
    assert [entry.name for entry in make_api.entries(package) if not entry.doc] == []


def test_the_page_is_current():
    is_current = make_api.PAGE.read_text("utf-8") == make_api.render()
    assert is_current, "docs/api.md is stale: run python docs/make_api.py"
