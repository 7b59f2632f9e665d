"""Copies that share what they should not, and what Gymnasium's batching would hide."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from rltk.envs import EnvSource
from rltk.errors import UserError, collecting_warnings
from rltk.settings import EnvSettings
from tests.support import Counter

BUFFER, SIMULATOR = np.zeros(1, np.float32), Counter()


class Echo(Counter):
    """Shows its seed, then its action, in a buffer that all copies share."""

    def reset(self, *, seed=None, options=None):
        BUFFER[0] = 7 if seed is None else seed
        return BUFFER, {}

    def step(self, action):
        BUFFER[0] = action
        return BUFFER, 0.0, bool(action), False, {"half": action / 2 or 0}


def test_copies_with_one_buffer_each_keep_their_observation():
    envs = EnvSource(EnvSettings(), Echo).host_envs(3)
    assert envs.reset(4)[0].ravel().tolist() == [4, 5, 6]
    step = envs.step([np.array([0, 1, 0])])
    assert [step.reached[0].ravel().tolist(), step.timestep[0].ravel().tolist()] == [
        [0, 1, 0],
        [0, 7, 0],
    ]


def test_copies_that_hold_one_environment_are_refused():
    class Holder(Counter):
        def __init__(self):
            super().__init__()
            self.simulator = SIMULATOR

    with pytest.raises(UserError, match="the same Counter object twice"):
        EnvSource(EnvSettings(), Holder).host_envs(2)


def test_a_members_info_keeps_its_own_type():
    envs = EnvSource(EnvSettings(), lambda: SyncVectorEnv([Echo] * 2)).host_envs(2)
    envs.reset(0)
    envs.step([np.array([0, 1])])
    assert [envs.last_info(index)["half"] for index in (0, 1)] == [0, 0.5]


def test_scaled_pixels_after_a_black_frame_are_refused_in_a_users_workers():
    def make():
        space = spaces.Box(0, 255, (1,), np.uint8)
        return gymnasium.wrappers.TransformObservation(Counter(), lambda x: x / 255, space)

    with pytest.raises(UserError, match="does not fit the dtype"):
        EnvSource(EnvSettings(), lambda: AsyncVectorEnv([make] * 2))


def test_statistics_in_a_wrappers_function_draw_a_warning():
    def make():
        seen = []

        def centre(observation):
            seen.append(observation[0])
            return observation - np.mean(seen)

        return gymnasium.wrappers.TransformObservation(Counter(), centre, None)

    with collecting_warnings() as warnings:
        EnvSource(EnvSettings(), make)
    assert "keeps state from one episode to the next" in warnings[0]
