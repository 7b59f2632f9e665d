"""The options of the best MuJoCo recipes, on values worked by hand."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import ActorCriticModel, PPOAgent, PPOLearner
from rltk.agents.on_policy.reward_scaling import RewardScaler
from rltk.envs import EnvSpec
from rltk.errors import UserError
from rltk.networks import FeedForward
from rltk.settings import PPOSettings
from tests.agents.blocks import biases, episodes, learner_after
from tests.support import initialise

SPEC = EnvSpec(spaces.Box(0, 1, (1,)), spaces.Discrete(2))


class Watched(PPOLearner):
    def loss(self, steps, prediction):
        loss, metrics = super().loss(steps, prediction)
        return loss, metrics | {"advantage": tf.reduce_mean(steps.advantage)}


class WatchedAgent(PPOAgent):
    learner_class = Watched


def update(session, step=0, **flags):
    """The metrics, logits and value after an update on two episodes in which action 0 paid 1.

    Until its gradient changes much, each Adam step moves a weight by 0.1.
    """
    fixed = {"rollout_length": 2, "minibatches": 1, "learning_rate": 0.1, "max_grad_norm": 0}
    fixed |= {"normalize_advantages": False, "normalize_returns": False, "epochs": 2}
    agent = WatchedAgent(PPOSettings(**fixed | flags), biases)
    extras = {"raw_action": np.zeros((2, 1), np.int32), "state": (), "next_state": ()}
    learner = learner_after(session, agent, SPEC, [0, 0], [1, 1], extras=extras)
    session.run(learner.step.assign(step))
    return session.run(learner.update([0, 0])), *session.run(tf.trainable_variables())


@pytest.mark.parametrize(("again", "mean"), [(False, 1), (True, (1 + 0.9) / 2)])
def test_recomputed_advantages_follow_the_critic_but_ratios_keep_their_base(session, again, mean):
    metrics, _, _ = update(session, recompute_advantages=again)
    assert metrics["advantage"] == pytest.approx(mean, abs=1e-3)
    assert metrics["approx_kl"] == pytest.approx(0.00466 / 2, abs=1e-4)


# Without a gradient, Adam's second step is 0.067.
@pytest.mark.parametrize(("limit", "moved"), [(0, 0.2), (0.15, 0.2), (0.05, 0.167)])
def test_a_value_past_its_clip_gets_no_gradient(session, limit, moved):
    assert update(session, value_clip_range=limit)[2] == pytest.approx([moved], abs=2e-3)


@pytest.mark.parametrize(("step", "clipped"), [(0, 0), (100, 0.5)])
def test_the_clip_follows_its_schedule(session, step, clipped):
    assert update(session, step, clip=((0, 0.2), (100, 0.05)))[0]["clipped_share"] == clipped


def test_a_minibatch_may_be_given_by_size(session):
    assert update(session, minibatch_steps=1)[0]["gradient_steps"] == 4
    with pytest.raises(UserError, match="does not divide a rollout's 10 steps"):
        PPOSettings(minibatch_steps=4).count_minibatches(10)
    with pytest.raises(UserError, match="multiple of --rollout_length=8"):
        PPOSettings(minibatch_steps=4, rollout_length=8, core="gru").count_minibatches(16)


def test_rewards_are_divided_by_the_deviation_of_sums_that_span_rollouts(session):
    scale = RewardScaler(0.5, 1)
    initialise(session)
    whole = episodes(SPEC, [0] * 4, [2, 4, 8, -2], length=3)
    for part, sums in ((slice(2), [2, 5]), (slice(2, 4), [2, 5, 10.5, -2])):
        timestep = whole.timestep._replace(first=whole.timestep.first[part])
        rollout = whole._replace(timestep=timestep, reward=whole.reward[part])
        assert session.run(scale(rollout)) == pytest.approx(rollout.reward / np.std(sums))


@pytest.mark.parametrize("kind", ["normal", "orthogonal"])
def test_only_the_policys_last_layer_starts_small(session, kind):
    network = functools.partial(FeedForward, hidden=(64,) * 11, weight_init=kind)
    model = ActorCriticModel(network, spaces.Discrete(2), PPOSettings(policy_init_scale=0.01))
    model.predict(tf.zeros([1, 64]))
    initialise(session)
    weights = session.run([x for x in model.trainable_variables if x.shape.rank == 2])
    # A truncated normal has 0.88 of the deviation.
    hidden, last = (2**0.5, 1) if kind == "orthogonal" else (0.88, 0.88)
    expected = [hidden] * 11 + [0.01 * last] + [hidden] * 11 + [last]
    assert [np.linalg.norm(w, axis=0).mean() for w in weights] == pytest.approx(expected, rel=0.2)
    assert np.allclose(weights[0].T @ weights[0], 2 * np.eye(64), atol=1e-4) == (
        kind == "orthogonal"
    )
