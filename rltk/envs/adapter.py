"""An in-graph environment behind Gymnasium's interface."""

import copy
from typing import Any, Self

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces
from gymnasium.envs.registration import load_env_creator

from rltk.envs.base import GraphEnv
from rltk.envs.spaces import map_space, placeholders, tensor_specs
from rltk.envs.stepping import step_graph_env
from rltk.errors import UserError
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.sessions import flat_callable, open_session
from rltk.graph.types import Nest


class GymnasiumAdapter(gymnasium.Env):
    """One copy of a `GraphEnv`. It applies no time limit.

    `render_mode` may be `"rgb_array"` if `env` has a `render` method. The adapter shares one graph
    and session with its copies, and these are freed with the last of them.
    """

    _state: list[np.ndarray] | None
    _keys: list[np.ndarray]

    def __init__(self, env: GraphEnv, render_mode: str | None = None) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.info_specs, self.graph_env = env.info_specs, env
        modes = [] if type(env).render is GraphEnv.render else ["rgb_array"]
        self.metadata = {"render_modes": modes, "render_fps": env.frames_per_second}
        self._begin(render_mode)
        with tf.Graph().as_default():
            key = tf.placeholder(tf.int32, [2])
            start, observation = env.reset(key, 1)
            self._layout = state = map_leaves(lambda x: tf.placeholder(x.dtype, x.shape), start)
            action = placeholders(tensor_specs(env.action_space), 1)
            result = step_graph_env(env, state, action, key).result
            ends = [result.reward, result.terminated, result.truncated]
            # Observations and masks stay as they are, for the host to read like any others.
            info = result.info | {"action_mask": env.action_mask(result.state)}
            start_info = {"action_mask": env.action_mask(start)}
            session, feeds = open_session(), leaves((key, state, action))
            self._reset = _Call(session, [key], start, observation, [], start_info)
            self._step = _Call(session, feeds, result.state, result.observation, ends, info)
        self._action_dtypes = [part.dtype.as_numpy_dtype for part in leaves(action)]

    @property
    def graph_state(self) -> Any:
        """The `GraphEnv`'s state, as arrays with a batch of one; `None` before `reset`."""
        return None if self._state is None else pack_leaves(self._layout, self._state)

    def copy(self, render_mode: str | None = None) -> Self:
        """Another environment, with its own episodes and random numbers. It builds no graph."""
        other = copy.copy(self)
        other._begin(render_mode)
        return other

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Starts an episode, and returns `(observation, info)`. `options` is ignored."""
        super().reset(seed=seed)
        self._keys = []
        self._state, observation, _, info = self._reset(self._key())
        return observation, info

    def step(self, action: Any) -> Any:
        """Returns `(observation, reward, terminated, truncated, info)` after `action`."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        space = self.action_space
        if not isinstance(space, spaces.Discrete):
            parts = leaves(map_space(lambda _, value: np.asarray(value), space, action))
        elif space.start <= action < space.start + space.n:
            parts = [action]
        else:
            raise UserError(f"the action {action} is not in {space}")
        rows = [np.array([x], dtype) for x, dtype in zip(parts, self._action_dtypes, strict=True)]
        self._state, observation, ends, info = self._step(self._key(), *self._state, *rows)
        return observation, float(ends[0]), bool(ends[1]), bool(ends[2]), info

    def render(self) -> Any:
        """A picture of the state, or `None` without a `render_mode` or before `reset`."""
        if self.render_mode is None or self._state is None:
            return None
        return self.graph_env.render(map_leaves(lambda part: part[0], self.graph_state))

    def _begin(self, render_mode: str | None) -> None:
        if render_mode and render_mode not in self.metadata["render_modes"]:
            raise UserError(f"{type(self.graph_env).__name__} does not draw {render_mode} pictures")
        self.render_mode = render_mode
        self._np_random = self._np_random_seed = None
        self._state, self._keys = None, []

    def _key(self) -> np.ndarray:
        # One call to the generator costs as much as a dozen ops.
        if not self._keys:
            self._keys = list(self.np_random.integers(2**31, size=(16, 2), dtype=np.int32))[::-1]
        return self._keys.pop()


def make_registered(graph_env: str, render_mode: str | None = None, **options: Any) -> Any:
    """Gymnasium's entry point for the `GraphEnv` class at `module:name`, with its time limit."""
    env: Any = load_env_creator(graph_env)(**options)
    adapter, limit = GymnasiumAdapter(env, render_mode), env.max_episode_steps
    return gymnasium.wrappers.TimeLimit(adapter, limit) if limit else adapter


class _Call:
    """Runs a batch of one. The state stays a flat list, and the rest lose their batch axis."""

    def __init__(
        self,
        session: tf.Session,
        feeds: list[tf.Tensor],
        state: Nest,
        observation: Nest,
        ends: list[tf.Tensor],
        info: dict[str, Any],
    ) -> None:
        info = {name: value for name, value in info.items() if leaves(value)}
        self._state_size, self._rows = len(leaves(state)), (observation, ends, info)
        self._is_flat = all(map(tf.is_tensor, (observation, *info.values())))
        self._names, self._info_start = sorted(info), 1 + len(ends)
        self._call = flat_callable(session, leaves((state, self._rows)), feeds)

    def __call__(self, *feeds: np.ndarray) -> tuple[Any, ...]:
        outputs = self._call(*feeds)
        rows = [value[0] for value in outputs[self._state_size :]]
        state = outputs[: self._state_size]
        if not self._is_flat:
            return state, *pack_leaves(self._rows, rows)
        # Walking a nest costs more than a simple environment's step.
        info = dict(zip(self._names, rows[self._info_start :], strict=True))
        return state, rows[0], rows[1 : self._info_start], info
