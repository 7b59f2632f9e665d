"""Host simulators for ale-py and for Gymnasium's classic control."""

import copy
from typing import Any

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces, wrappers
from gymnasium.envs import classic_control as classic

from rltk.envs.inspection import layers
from rltk.envs.reading import Info
from rltk.errors import UserError
from rltk.graph.types import Nest
from rltk.planning.host import HostSimulator, cannot_restore
from rltk.swarm import resize_frame

_ENDS_AT_A_GOAL = (classic.AcrobotEnv, classic.Continuous_MountainCarEnv, classic.MountainCarEnv)
_CLASSIC = (*_ENDS_AT_A_GOAL, classic.CartPoleEnv, classic.PendulumEnv)
_FRAME_SIZE = 42


def host_simulator(
    env: gymnasium.Env,
    *,
    masked: bool = False,
    copy_random_state: bool = False,
    atari_view: str = "ram",
) -> HostSimulator:
    """The simulator that suits `env`. One that cannot be restored is refused by name."""
    if env.has_wrapper_attr("save_state") and env.has_wrapper_attr("restore_state"):
        return HostSimulator(env, masked=masked, copy_random_state=copy_random_state)
    if type(env.unwrapped) in _CLASSIC:
        return ClassicControlSimulator(env, masked=masked, copy_random_state=copy_random_state)
    if type(env.unwrapped).__module__.startswith("ale_py."):
        return AtariSimulator(env, view=atari_view, copy_random_state=copy_random_state)
    raise cannot_restore(env.unwrapped, "its state cannot be saved and restored")


class ClassicControlSimulator(HostSimulator):
    """Acrobot, CartPole, Pendulum and both mountain cars."""

    def save(self, env: Any) -> Any:
        return copy.copy(env.unwrapped.state)

    def restore(self, env: Any, snapshot: Any) -> None:
        env.unwrapped.state = copy.copy(snapshot)
        # CartPole remembers having fallen, and then pays nothing.
        env.unwrapped.steps_beyond_terminated = None

    def _is_success(self, reward: float, info: Info) -> bool:
        return isinstance(self.env.unwrapped, _ENDS_AT_A_GOAL)


class AtariSimulator(HostSimulator):
    """An ale-py game. Its end is a success unless it comes with a lost life or a penalty.

    Args:
        env: A copy of the game, which the simulator takes over.
        view: What walkers see: "ram", "frames" at 42x42 in grey, or `env`'s own "observation".
        copy_random_state: Whether snapshots hold the emulator's random state too.

    Attributes:
        frames_per_step: Emulator frames in one step; the most, if that is random.
    """

    def __init__(
        self, env: gymnasium.Env, *, view: str = "ram", copy_random_state: bool = False
    ) -> None:
        if view not in ("ram", "frames", "observation"):
            raise UserError(f"an Atari view is ram, frames or observation, not {view!r}")
        game: Any = env.unwrapped
        self._game, self._view, skip = game, view, game._frameskip
        self.frames_per_step = skip if isinstance(skip, int) else skip[1] - 1
        changes_play = gymnasium.ActionWrapper | gymnasium.RewardWrapper
        self._is_direct = view != "observation" and isinstance(skip, int) and not game.continuous
        for layer in layers(env):
            self._is_direct &= not isinstance(layer, changes_play)
            if isinstance(layer, wrappers.AtariPreprocessing):
                self.frames_per_step *= layer.frame_skip
        super().__init__(env, copy_random_state=copy_random_state)

    def save(self, env: Any) -> Any:
        return env.unwrapped.ale.cloneState(include_rng=self.copy_random_state)

    def restore(self, env: Any, snapshot: Any) -> None:
        env.unwrapped.ale.restoreState(snapshot)

    def features(self, observation: Nest, scale: bool = False) -> tf.Tensor:
        if self._view == "frames":
            return tf.reshape(
                resize_frame(observation, _FRAME_SIZE, _FRAME_SIZE, "L"), [-1, _FRAME_SIZE**2]
            )
        return super().features(observation, scale)

    def _observation_space(self) -> spaces.Space:
        ale = self._game.ale
        shapes = {"ram": (ale.getRAMSize(),), "frames": (*ale.getScreenDims(), 3)}
        if self._view in shapes:
            return spaces.Box(0, 255, shapes[self._view], np.uint8)
        return self.env.observation_space

    def _step(self, action: Any) -> tuple[Any, ...]:
        if not self._is_direct:
            return self.env.step(action)
        # Straight to the emulator, since the wrappers would only prepare pictures.
        ale, button, reward = self._game.ale, self._game._action_set[action], 0.0
        for _ in range(self.frames_per_step):
            reward += ale.act(button)
        over = ale.game_over(with_truncation=False)
        return None, reward, over, ale.game_truncated(), {"lives": ale.lives()}

    def _seen(self, env: Any, observation: Any, info: Info) -> list[np.ndarray]:
        if self._view == "observation":
            return super()._seen(env, observation, info)
        ale = env.unwrapped.ale
        return [ale.getRAM() if self._view == "ram" else ale.getScreenRGB()]

    def _is_success(self, reward: float, info: Info) -> bool:
        return reward >= 0

    def _require_restorable(self, info: Info) -> None:
        # Sticky actions would fail the trial by chance.
        if not self._game.ale.getFloat("repeat_action_probability"):
            super()._require_restorable(info)
