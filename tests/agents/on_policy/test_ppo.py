import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import PPOAgent, PPOLearner
from rltk.envs import EnvSpec
from rltk.settings import PPOSettings
from tests.agents.blocks import biases, learner_after

SPEC = EnvSpec(spaces.Box(0, 1, (1,)), spaces.Discrete(2))


def update(session, kind, **flags):
    """The metrics and logits after one update, on two steps in which action 0 paid 1."""
    flags |= {"rollout_length": 2, "minibatches": 1, "learning_rate": 0.1, "max_grad_norm": 0}
    agent = kind(PPOSettings(normalize_advantages=False, **flags), biases)
    extras = {"raw_action": np.zeros((2, 1), np.int32), "state": (), "next_state": ()}
    learner = learner_after(session, agent, SPEC, [0, 0], [1, 1], extras=extras)
    return session.run(learner.update([0, 0])), session.run(tf.trainable_variables()[0])


# One Adam step makes the logits (0.1, -0.1), and action 0's ratio 1.0997. Then mean(old - new) is
# -0.095, and the mean of ratio - 1 - log(ratio) is 0.00466, which is 1.5 times 0.00311.
@pytest.mark.parametrize(("target_kl", "steps"), [(0.003, 1), (0.0032, 2)])
def test_target_kl_ends_an_update_before_the_step(session, target_kl, steps):
    metrics, logits = update(session, PPOAgent, target_kl=target_kl)
    assert metrics["gradient_steps"] == steps
    assert logits == pytest.approx([0.1 * steps, -0.1 * steps], abs=2e-3)


def test_a_further_term_is_one_method(session):
    class Learner(PPOLearner):
        def loss(self, steps, prediction):
            loss, metrics = super().loss(steps, prediction)
            penalty = 2 * prediction.distribution.log_prob(steps.action)
            return loss + penalty, metrics | {"penalty": tf.reduce_mean(penalty)}

    class Agent(PPOAgent):
        learner_class = Learner

    metrics, logits = update(session, Agent, epochs=1)
    assert metrics["penalty"] == pytest.approx(2 * np.log(0.5))
    assert logits == pytest.approx([-0.1, 0.1], abs=2e-3)
