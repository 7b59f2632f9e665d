import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents.actions import action_head
from rltk.graph import make_key
from tests.support import ACTION_SPACES, initialise


def test_a_mixed_action_is_the_product_of_its_parts(session):
    space = ACTION_SPACES["mixed"]
    head = action_head(space, initial_log_std=0)
    # Three logits, two means, and the logits of two bits.
    outputs = tf.tile([[0, np.log(2), 0, 0.5, 0, np.log(3), -np.log(3)]], [4000, 1])
    policy, uniform = (head.distribution(tf.cast(x, tf.float32)) for x in (outputs, 0 * outputs))
    mode = policy.mode()
    initialise(session)
    action, log_prob, entropy, kl, drawn, parameters = session.run(
        [
            head.to_env(mode),
            policy.log_prob(mode),
            policy.entropy(),
            policy.kl(uniform),
            head.to_env(policy.sample(make_key(0))),
            head.parameters(policy),
        ]
    )
    first = tf.nest.map_structure(lambda x: x[0], action)
    np.testing.assert_equal(first, {"tool": 6, "use": ([0.5, 2], [1, 0])})
    assert space.contains(first)
    np.testing.assert_allclose(log_prob, np.log(0.5 * 0.75**2 / (2 * np.pi)), 1e-5)
    choices = 1.5 * np.log(2) + 2 * (np.log(4) - 0.75 * np.log(3))
    np.testing.assert_allclose(entropy, choices + np.log(2 * np.pi * np.e), 1e-5)
    np.testing.assert_allclose(kl, np.log(12) - choices + 0.125, 1e-4)
    tool, bits = drawn["tool"] == 6, drawn["use"][1]
    both = np.mean(tool & (bits[:, 0] == 1))
    np.testing.assert_allclose([tool.mean(), *bits.mean(0), both], [0.5, 0.75, 0.25, 0.375], 0.1)
    assert parameters.keys() == {"logits_tool", "mean_use_0", "log_std_use_0", "logits_use_1"}
    np.testing.assert_allclose(parameters["logits_use_1"][0], [np.log(3), -np.log(3)], 1e-6)
