import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import TransformObservation

from rltk.agents import DQNAgent
from rltk.envs import EnvSource, EnvSpec, encode_observation
from rltk.envs.recording import Recorder
from rltk.graph import Transition
from rltk.graph.sessions import NestCallable
from rltk.replay import FrameReplay, merge_time
from rltk.settings import DQNSettings, EnvSettings
from rltk.training.drivers.host import HostDriver
from tests.support import Counter, Nested, initialise


def stored(session, make, steps, num_envs=1):
    source = EnvSource(EnvSettings(), make)
    agent = DQNAgent(DQNSettings(replay_size=200, warmup=1000))
    driver = HostDriver(agent, source.host_envs(num_envs), seed=0)
    initialise(session)
    driver.start(session)
    _, totals = driver.advance(steps)
    assert session.run(driver.learner.replay.size()) == steps
    replay = driver.learner.replay
    batch = replay.sample(2000, [0, 0])
    if isinstance(replay, FrameReplay):
        batch = merge_time(replay.read(batch, agent.settings.gamma))
    return NestCallable(session, batch)(), totals


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_replay_holds_only_real_steps_in_every_autoreset_mode(session, mode):
    def make():
        # Gymnasium does not copy a final observation before the reset overwrites it.
        makers = [lambda n=n: TransformObservation(Counter(n), np.copy, None) for n in (2, 3)]
        return SyncVectorEnv(makers, autoreset_mode=mode)

    batch, totals = stored(session, make if mode else Counter, 24, num_envs=2)
    pairs = set(zip(batch.observation[:, 0], batch.next_observation[:, 0], strict=True))
    assert pairs == {(0, 1), (1, 2)} | ({(2, 3)} if mode else set())
    assert (batch.reward == 1).all()
    np.testing.assert_allclose(batch.discount, 0.99)
    assert totals["episode_return"] == totals["episode_length"] == (24, 10 if mode else 12)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_masks_and_nests_survive_vectorising(session, mode):
    def make():
        return VectorWrapper(SyncVectorEnv([Nested] * 3, autoreset_mode=mode))

    batch, _ = stored(session, make, 60)
    assert set(batch.action) == {10, 11, 12}
    assert not batch.next_action_mask.any()
    np.testing.assert_array_equal(batch.reward, batch.observation["cue"] + 5 == batch.action)


def test_a_natively_vectorised_environment(session):
    batch, totals = stored(session, lambda: gymnasium.make_vec("CartPole-v1", 2), 200)
    moved = batch.observation[:, 0] + 0.02 * batch.observation[:, 1]
    np.testing.assert_allclose(batch.next_observation[:, 0], moved, atol=1e-6)
    assert totals["episode_return"][1] >= 2


def test_an_environment_that_runs_far_ahead_skips_whole_episodes():
    recorder = Recorder(
        Transition(None, None, *EnvSpec(*[spaces.Discrete(2)] * 2).transition()[2:5], None), 2
    )
    for step in range(30_000):
        row = Transition([], [], [0, step % 100], [False] * 2, [False] * 2, [], [], [])
        recorder.add(row, np.array([step % 2 == 0, step % 100 == 0]))
    column = recorder.take().reward
    np.testing.assert_array_equal(column[:, 1], np.arange(15_000) % 99 + 1)


@pytest.mark.parametrize(
    ("space", "value", "expected"),
    [
        (spaces.Discrete(3, start=-1), 0, [0, 1, 0]),
        (spaces.MultiDiscrete([2, 3], start=[1, -1]), [2, -1], [0, 1, 1, 0, 0]),
        (spaces.Box(0, 255, (2,), np.uint8), [0, 51], [0, 0.2]),
        (spaces.Box(np.float32([0, -np.inf]), np.float32([4, 9])), [3.0, 7.0], [0.5, 7]),
    ],
)
def test_encoding_honours_every_field_of_a_space(space, value, expected):
    encoded = encode_observation(space, np.array([value]), scale=True)
    np.testing.assert_allclose(encoded, [expected], rtol=1e-6)
