"""What the learner makes of actors' blocks. test_ray.py runs real actors."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk import agents
from rltk.envs import EnvSource
from rltk.errors import UserError
from rltk.graph import TimeStep, make_key
from rltk.graph.nests import leaves, map_leaves
from rltk.settings import ActorSettings, DQNSettings, EnvSettings
from rltk.training.drivers.fed import FedDriver
from rltk.training.drivers.ray_actors import ActorDriver
from tests.support import Counter, initialise


def counting_from(start, specs):
    """Four steps of one endless episode."""
    count = np.arange(start, start + 4, dtype=np.float32)[:, None, None]
    block = map_leaves(lambda x: np.zeros([4, 1, *x.shape], x.dtype.as_numpy_dtype), specs)
    return block._replace(
        timestep=TimeStep(count, count[..., 0] % 1000 == 0),
        reward=block.reward + 1,
        next_timestep=block.next_timestep._replace(observation=count + 1),
    )


@pytest.mark.parametrize(("shares", "full_returns"), [(2, 0.85), (1, 0.4)])
@pytest.mark.parametrize("prioritized", [False, True])
def test_replay_never_links_one_actors_steps_to_anothers(
    session, shares, full_returns, prioritized
):
    settings = DQNSettings(n_step=3, gamma=1, prioritized=prioritized, replay_size=200)
    agent, source = agents.DQNAgent(settings).for_actors(shares), EnvSource(EnvSettings(), Counter)
    driver = ActorDriver(agent, source, 1, 0, ActorSettings(actors=2, replay_shares=shares))
    specs = map_leaves(lambda x: tf.TensorSpec(x.shape[2:], x.dtype), driver._block)
    batch = driver.learner.source.sample(make_key(0))
    initialise(session)
    FedDriver.start(driver, session)
    driver._session = session
    for start in range(0, 40, 4):
        for actor in (0, 1):
            block = counting_from(1000 * (actor + 1) + start, specs)
            driver.feed(leaves(driver._route(actor, block)))
    now, reward, then = session.run([batch.observation, batch.reward, batch.next_observation])
    assert set(now[:, 0] // 1000) == {1, 2}
    np.testing.assert_array_equal((then - now)[:, 0], reward)
    assert np.mean(reward == 3) > full_returns


def test_an_agent_that_cannot_learn_from_lagging_weights_refuses_actors():
    source = EnvSource(EnvSettings(), Counter)
    with tf.Graph().as_default(), pytest.raises(UserError, match="PPOAgent cannot learn from"):
        ActorDriver(agents.PPOAgent(), source, 1, 0, ActorSettings(actors=1))
