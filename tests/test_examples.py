"""The example programs learn. Each has a process of its own, since absl's flags are global."""

import re

import pytest

from tests.fresh import run_script
from tests.support import ROOT

# Each threshold lies far from both the untrained and the trained scores of other seeds.
RUNS = {
    "policy_gradient.py --actions=categorical": lambda mean_return: mean_return > -3.5,
    "policy_gradient.py --actions=gaussian": lambda mean_return: mean_return > -2.5,
    "td_actor_critic.py": lambda mean_return: mean_return > 80,
    "double_dqn.py": lambda mean_return: mean_return > 0.4,
    "vq_bottleneck.py --bottleneck=vq": lambda error: error < 0.05,
    "vq_bottleneck.py --bottleneck=em": lambda error: error < 0.05,
}
SCRIPT = """
import runpy, sys
sys.argv = {arguments}
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    assert "rltk.training" not in sys.modules
"""


@pytest.mark.parametrize("command", RUNS)
def test_training_meets_a_threshold_that_the_untrained_model_misses(command, tmp_path):
    program, *flags = command.split()
    arguments = [str(ROOT / "examples" / program), *flags]
    output, log = run_script(SCRIPT.format(arguments=arguments), tmp_path)
    scores = dict(re.findall(r"(before|after) training: (\S+)", output))
    is_good = RUNS[command]
    assert not is_good(float(scores["before"])), output
    assert is_good(float(scores["after"])), output
    assert "deprecated" not in log
