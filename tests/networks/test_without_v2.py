"""Runs the graph tests of this folder again, in a fresh process after `disable_v2_behavior()`."""

from pathlib import Path

import pytest

from tests.fresh import rerun_tests


@pytest.mark.slow
def test_batch_norm_and_cores_work_with_v1_shapes_and_control_flow(tmp_path):
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("normalization", "recurrent")]
    rerun_tests(files, "'session' in item.fixturenames", tmp_path, "tf.disable_v2_behavior()")
