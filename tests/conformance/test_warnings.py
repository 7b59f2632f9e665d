"""The tools that own variables make TensorFlow log nothing."""

import pytest

from tests.fresh import run_script

# TensorFlow gives each deprecation warning once, so only a new process can tell.
SCRIPT = """
import sys
import tensorflow.compat.v1 as tf
from rltk import adversarial, bottlenecks, graph, returns

def stateless(x):
    attack = adversarial.pgd(tf.identity, x, tf.argmax(x, 1), 0.1, 1, 0.1, restarts=2)
    sums = returns.discounted_sum(graph.clip_gradient(x, 1.0), x, x[0])
    return attack, bottlenecks.nearest_code(x, x), graph.adapt(tf.square, sums, 0.1)

def stateful(x):
    target, online = (tf.get_variable(name, [2]) for name in ("target", "online"))
    graph.periodic_target_update([target], [online], 2, tau=0.5)
    graph.parameter_summaries(graph.scope_variables(""))
    graph.moving_summary("mean", tf.reduce_mean(x))
    graph.MovingSummaries(["first", "second"]).update(x[0])
    weights = graph.state_variable("weights", [2], tf.float32)
    graph.trust_region_step(lambda: [tf.reduce_sum(weights**2)] * 2, [weights])
    quantizer, mixture = bottlenecks.Quantizer(2, restart_below=0.1), bottlenecks.GaussianMixture(2)
    return quantizer(x, True), mixture.initialize_from(x), mixture.em_step(x)

stateless(tf.zeros([3, 2]))
tf.function(stateless).get_concrete_function(tf.TensorSpec([None, 2]))
with tf.Graph().as_default():
    stateful(tf.placeholder(tf.float32, [None, 2]))
print("Now with reference variables", file=sys.stderr)
tf.disable_v2_behavior()
print("Again", file=sys.stderr)
stateful(tf.placeholder(tf.float32, [None, 2]))
"""


@pytest.mark.slow
def test_tensorflow_warns_of_nothing_but_the_users_own_call(tmp_path):
    _, log = run_script(SCRIPT, tmp_path)
    before, rest = log.split("Now with reference variables")
    own_call, after = rest.split("Again")
    # This shows that a warning would be seen.
    assert "WARNING:tensorflow" in own_call
    assert "WARNING:tensorflow" not in before + after
