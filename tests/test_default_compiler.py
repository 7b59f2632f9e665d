"""Whether NaN survives depends on the code that XLA emits, which conftest.py changes for speed."""

import pytest

from tests.fresh import rerun_tests
from tests.support import ROOT

PACKAGES = ("bottlenecks", "graph", "losses", "returns", "sampling")
COMPILES_WITH_NAN = r"""all(
    re.search(words, inspect.getsource(item.function))
    for words in (r"jit_compile|compiled\(", r"nan\b|np\.inf")
)"""


@pytest.mark.slow
def test_builders_answer_nan_in_the_same_way_with_the_compiler_that_users_get(tmp_path):
    folders = [ROOT / "tests" / package for package in PACKAGES]
    rerun_tests(folders, COMPILES_WITH_NAN, tmp_path, XLA_FLAGS="")
