"""Tasks that pay 1 for repeating the observation, 100 times, after Stable-Baselines3's tests.

Example: python -m experiments.ppo --env=benchmarks.identity:Box --gamma=0.4 --steps=20000
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class Identity(gymnasium.Env):
    """Shows a new draw from `space` on every step."""

    def __init__(self, space: spaces.Space) -> None:
        self.observation_space = self.action_space = space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self._steps, self._shown = 0, self.observation_space.sample()
        return self._shown, {}

    def step(self, action: Any) -> Any:
        reward, self._steps = float(self._is_right(action)), self._steps + 1
        self._shown = self.observation_space.sample()
        return self._shown, reward, False, self._steps == 100, {}

    def _is_right(self, action: Any) -> bool:
        return np.array_equal(action, self._shown)


class Discrete(Identity):
    """One of four numbers."""

    def __init__(self) -> None:
        super().__init__(spaces.Discrete(4))


class MultiDiscrete(Identity):
    """Two of them."""

    def __init__(self) -> None:
        super().__init__(spaces.MultiDiscrete([4, 4]))


class MultiBinary(Identity):
    """Four bits."""

    def __init__(self) -> None:
        super().__init__(spaces.MultiBinary(4))


class Box(Identity):
    """A number from -1 to 1, to within 0.5."""

    def __init__(self) -> None:
        super().__init__(spaces.Box(-1, 1, (1,)))

    def _is_right(self, action: Any) -> bool:
        return abs(action - self._shown).item() <= 0.5


class Mixed(Identity):
    """Both a tool, of three, and a force, to within 0.25."""

    def __init__(self) -> None:
        super().__init__(spaces.Dict(tool=spaces.Discrete(3), force=spaces.Box(-1, 1, (1,))))

    def _is_right(self, action: Any) -> bool:
        is_near = abs(action["force"] - self._shown["force"]).item() < 0.25
        return is_near and action["tool"] == self._shown["tool"]
