"""Runs the graph tests of this folder again, in a fresh process after `disable_v2_behavior()`."""

from pathlib import Path

from tests.support import run_python

SCRIPT = """
import sys
import pytest
import tensorflow.compat.v1 as tf

class KeepGraphTests:
    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if "session" in item.fixturenames]

tf.disable_v2_behavior()
sys.stdout = sys.stderr
sys.exit(pytest.main(sys.argv[1:], [KeepGraphTests()]))
"""


def test_batch_norm_and_cores_work_with_v1_shapes_and_control_flow():
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("normalization", "recurrent")]
    _, report = run_python("-c", SCRIPT, "-q", "-p", "no:cacheprovider", *files)
    assert "passed" in report
