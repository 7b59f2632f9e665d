import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs import EnvSpec
from rltk.errors import UserError
from rltk.replay import FrameReplay
from rltk.training import Demonstrations
from tests.support import initialise

SPEC = EnvSpec(spaces.Dict(count=spaces.Box(0, 255, (1,), np.uint8)), spaces.Discrete(2, start=1))
# An episode that ends, one that the log breaks off, and one still open.
COUNTS = np.array([1, 2, 3, 11, 12, 21, 22])
COLUMNS = {
    "observation_count": COUNTS.astype(float),
    "action": 1 + COUNTS % 2,
    "reward": COUNTS / 2,
    "next_observation_count": COUNTS + 1,
    "terminated": COUNTS == 3,
}


class Keeper:
    def __init__(self, num_envs):
        self.replay = FrameReplay(SPEC.transition(), 60, num_envs, history=2)
        self.observe = self.replay.add


def build(path, num_envs=1, **changes):
    np.savez(path, **COLUMNS | changes)
    learner = Keeper(num_envs)
    return Demonstrations(path, SPEC, learner, num_envs), learner.replay


@pytest.mark.parametrize(
    ("num_envs", "before", "size"),
    [(1, [0, 1, 2, 0, 11, 0, 21], 7), (3, [0, 1, 2, 0, 11, 0, 0], 9)],
)
def test_every_row_arrives_once_and_no_history_crosses_a_break(
    session, tmp_path, num_envs, before, size
):
    demonstrations, replay = build(tmp_path / "t.npz", num_envs)
    initialise(session)
    for _ in range(2):
        demonstrations.load(session)
    window = replay.read(replay.sample(500, [0, 1]), 0.5)._replace(next_action_mask=())
    stored, window = session.run([replay.size(), window])
    states = [part["count"][..., 0] for part in (window.observation, window.next_observation)]
    rows = np.hstack([*states, window.action, window.reward, window.discount])
    expected = [before, COUNTS, COUNTS, COUNTS + 1, 1 + COUNTS % 2, COUNTS / 2, (COUNTS != 3) / 2]
    assert stored == size
    assert set(map(tuple, rows)) == set(zip(*expected, strict=True))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"action": COUNTS % 2}, "column action, row 1: expected one of 1 to 2"),
        ({"observation_count": COUNTS / 255}, "column observation_count, row 0: .* uint8 can hold"),
        (
            dict.fromkeys(["observation_count", "next_observation_count"], np.ones((7, 2))),
            r"column observation_count has shape \[2\], not \[1\]",
        ),
        ({"reward": COUNTS * 1e300}, "column reward, row 0"),
    ],
)
def test_a_file_that_does_not_fit_the_environment_is_refused(tmp_path, changes, words):
    np.savez(tmp_path / "t.npz", **COLUMNS | changes)
    with pytest.raises(UserError, match=words):
        Demonstrations(tmp_path / "t.npz", SPEC, None, 1)


def test_the_fingerprint_follows_the_values_and_not_their_spelling(tmp_path):
    prints = []
    for reward in (COUNTS / 2, np.float32(COUNTS / 2), COUNTS):
        with tf.Graph().as_default():
            prints.append(build(tmp_path / "t.npz", reward=reward)[0].fingerprint)
    assert prints[0] == prints[1] != prints[2]
