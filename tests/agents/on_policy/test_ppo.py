import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import PPOAgent
from rltk.envs import EnvSpec
from rltk.graph import TimeStep, Transition, state_variable
from rltk.settings import PPOSettings
from tests.support import initialise

SPEC = EnvSpec(spaces.Box(0, 1, (1,)), spaces.Discrete(2))


def biases(observation, num_outputs):
    return 0 * observation + tf.get_variable("bias", initializer=tf.zeros([num_outputs]))


# One Adam step makes the logits (0.1, -0.1), and action 0's ratio 1.0997. Then mean(old - new) is
# -0.095, and the mean of ratio - 1 - log(ratio) is 0.00466, which is 1.5 times 0.00311.
@pytest.mark.parametrize(("target_kl", "steps"), [(0.003, 1), (0.0032, 2)])
def test_target_kl_ends_an_update_before_the_step(session, target_kl, steps):
    flags = {"rollout_length": 2, "minibatches": 1, "learning_rate": 0.1, "max_grad_norm": 0}
    settings = PPOSettings(target_kl=target_kl, normalize_advantages=False, **flags)
    agent, step = PPOAgent(settings, biases), state_variable("step")
    learner = agent.make_learner(agent.make_policy(SPEC, step), SPEC, step, 1)
    yes, ones = np.ones((2, 1), bool), np.ones((2, 1), np.float32)
    seen = TimeStep(ones[..., None], yes)
    extras = {"raw_action": np.int32(0 * ones), "state": (), "next_state": ()}
    initialise(session)
    session.run(learner.observe(Transition(seen, None, ones, yes, ~yes, seen, extras, {})))
    assert session.run(learner.update([0, 0]))["gradient_steps"] == steps
    assert session.run(tf.trainable_variables()[0]) == pytest.approx(
        [0.1 * steps, -0.1 * steps], abs=2e-3
    )
