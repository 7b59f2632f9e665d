"""Showing an agent what it last did, and what that paid."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class PreviousStep(gymnasium.Wrapper):
    """Observes a Dict: the `observation`, the last `action` and its `reward`, clipped to ±1.

    IMPALA's recurrent core has these inputs. A discrete action is one-hot, and at an episode's
    start both are zeros. On the command line: `--env_wrapper=rltk.envs:PreviousStep`.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._size = spaces.flatdim(env.action_space)
        self.observation_space = spaces.Dict(
            observation=env.observation_space,
            action=spaces.Box(-np.inf, np.inf, (self._size,)),
            reward=spaces.Box(-1, 1, (1,)),
        )

    def reset(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Starts an episode, showing zeros as the last action and reward."""
        observation, info = self.env.reset(**options)
        return _shown(observation, np.zeros(self._size), 0.0), info

    def step(self, action: Any) -> tuple[dict[str, Any], Any, bool, bool, dict[str, Any]]:
        """Takes `action`. Only the reward in the observation is clipped."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        shown = _shown(observation, spaces.flatten(self.action_space, action), float(reward))
        return shown, reward, terminated, truncated, info


def _shown(observation: Any, action: Any, reward: float) -> dict[str, Any]:
    parts = {"action": action, "reward": np.clip([reward], -1, 1)}
    return {"observation": observation} | {name: np.float32(x) for name, x in parts.items()}
