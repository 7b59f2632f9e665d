import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import losses
from rltk.agents import DPIQNAgent, DQNAgent, DQNLearner, TDLoss
from rltk.envs import EnvSpec
from rltk.errors import UserError
from rltk.replay import FrameSource, ReplayBatch
from rltk.settings import DPIQNSettings, DQNSettings
from tests.agents.blocks import biases, learner_after, make_learner
from tests.support import initialise

SPEC = EnvSpec(
    spaces.Box(0, 1, (1,)),
    spaces.Discrete(300),
    info={"opponent_actions": tf.TensorSpec([1], tf.int32)},
)


def zeros_with_a_loss(observation, num_outputs):
    tf.losses.add_loss(tf.constant(100.0))
    return 0 * observation * tf.get_variable("w", [num_outputs])


@pytest.mark.parametrize(("n_step", "clip", "reward"), [(1, False, 5), (1, True, 1), (2, True, 1)])
def test_replay_keeps_large_actions_and_clips_only_when_asked(session, n_step, clip, reward):
    agent = DQNAgent(DQNSettings(n_step=n_step, clip_rewards=clip, batch_size=1), biases)
    batch = learner_after(session, agent, SPEC, [299], [5]).source.sample([0, 0])
    assert [x.item() for x in session.run([batch.action, batch.reward])] == [299, reward]


def test_priorities_follow_errors_and_weights_spare_the_networks_own_loss(session):
    settings = DQNSettings(prioritized=True, importance_exponent=1, huber_delta=0, batch_size=4000)
    learner = learner_after(session, DQNAgent(settings, zeros_with_a_loss), SPEC, [0, 1], [1, 9])
    loss, indices = learner.update([0, 0])["loss"], learner.replay.sample(50, [0, 1])
    assert session.run(loss) == pytest.approx(100 + (0.5 + 40.5) / 2, abs=1)
    assert np.unique(session.run(learner.replay.priorities(indices))) == pytest.approx([1, 3], 1e-5)
    # The second step is drawn three times as often, with a third of the weight.
    assert session.run(loss) == pytest.approx(100 + (0.5 + 40.5) / 4, abs=0.3)


def test_the_adaptive_weight_spares_the_networks_own_loss(session):
    agent = DPIQNAgent(DPIQNSettings(history=1, branch_width=2), zeros_with_a_loss)
    metrics = session.run(learner_after(session, agent, SPEC, [0], [1]).update([0, 0]))
    assert (metrics["q_cost"], metrics["pi_cost"]) == pytest.approx((0.5, np.log(300)), 1e-4)
    assert metrics["loss"] == pytest.approx(100 + 0.5 / np.log(300) ** 0.5 + np.log(300), 1e-5)


def test_another_target_is_one_method_that_sees_both_networks(session):
    class Learner(DQNLearner):
        def loss(self, batch, outputs, key):
            now = self.policy.model.target_q_values(batch.observation)
            loss, extra = losses.q_learning(
                outputs.q_values,
                batch.action,
                batch.reward + now[:, 0],
                batch.discount,
                outputs.next_target_q_values,
            )
            return TDLoss(loss, extra.td_error, {"next_online": outputs.next_q_values[0, 1]})

    class Agent(DQNAgent):
        learner_class = Learner

    spec = EnvSpec(SPEC.observation_space, spaces.Discrete(2, start=5), masked=True)
    learner = make_learner(Agent(DQNSettings(prioritized=True), biases), spec)
    model, seen = learner.policy.model, tf.ones([2, 1])
    initialise(session)
    session.run(
        [model.online_variables[0].assign([1, 2]), model.target_variables[0].assign([9, 4])]
    )
    batch = ReplayBatch(
        observation=seen,
        action=tf.constant([5, 6]),
        reward=tf.ones([2]),
        discount=tf.fill([2], 0.5),
        next_observation=seen,
        next_action_mask=tf.constant([[False, True], [False, False]]),
        weights=tf.constant([1, 0.25]),
    )
    metrics = session.run(learner.learn(batch, [0, 0]))
    # The targets are 1 + 9 + 0.5 * 4, and 1 + 9 where no action is allowed.
    assert metrics["loss"] == (11**2 / 2 + 0.25 * 8**2 / 2) / 2
    assert metrics["next_online"] == 2


def test_a_source_that_could_mix_actors_is_refused(session):
    class Forgetful(DQNAgent):
        def make_source(self, spec, step, num_envs):
            return FrameSource(self.settings, spec.transition(), num_envs, step)

    with pytest.raises(UserError, match="--actors=2, but the max_actors of this FrameSource is 1"):
        make_learner(Forgetful().for_actors(2), SPEC)
