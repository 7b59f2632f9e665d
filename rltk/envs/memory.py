"""Tasks that no policy without memory can solve."""

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.base import EnvStep, GraphEnv
from rltk.envs.classic import CartPole


class Recall(GraphEnv):
    """Shows one of `cues` cues, waits `delay` steps, and pays 1 for the action that names it.

    The observation is the cue, then `cues` while waiting, then `cues + 1` when the answer is due.
    Only the answer counts, so the best return without memory is `1 / cues`.
    """

    def __init__(self, cues: int = 4, delay: int = 8) -> None:
        if cues < 2 or delay < 1:
            raise ValueError(
                f"Recall needs at least 2 cues and a delay of 1, got {cues} and {delay}"
            )
        self._cues, self._delay = cues, delay
        self.observation_space = spaces.Discrete(cues + 2)
        self.action_space = spaces.Discrete(cues)

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
        cue = tf.random.stateless_uniform([batch_size], key, 0, self._cues, tf.int32)
        return (cue, tf.zeros_like(cue)), cue

    def step(self, state: tuple[tf.Tensor, ...], action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        cue, time = state
        answered = time >= self._delay
        observation = self._cues + tf.cast(time + 1 >= self._delay, tf.int32)
        reward = tf.cast(answered & tf.equal(action, cue), tf.float32)
        return EnvStep((cue, time + 1), observation, reward, answered)

    def is_success(self, step: EnvStep) -> tf.Tensor:
        return step.reward > 0


class PositionOnlyCartPole(CartPole):
    """`CartPole` that shows the cart's position and the pole's angle, but neither velocity."""

    def __init__(self) -> None:
        super().__init__()
        whole = self.observation_space
        assert isinstance(whole, spaces.Box)
        self.observation_space = spaces.Box(whole.low[::2], whole.high[::2])

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        state, observation = super().reset(key, batch_size)
        return state, observation[:, ::2]

    def step(self, state: tf.Tensor, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        step = super().step(state, action, key)
        return step._replace(observation=step.observation[:, ::2])
