"""Simulators that live outside the graph, and need only be saved and restored."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces, wrappers

from rltk.envs import EnvSpec, faults
from rltk.envs.inspection import layers
from rltk.envs.reading import Info, Reader, read_reset, read_step
from rltk.envs.spaces import space_parts
from rltk.errors import UserError
from rltk.graph import where_rows
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.planning.simulators import Move, Position, Simulator

_ROOT = -1
_NOT_FIRST = np.zeros(1, bool)
_TRIAL_STEPS = 8
# Wrappers that a walker can pass through without their state, if they have any.
_PASSIVE = (
    gymnasium.ActionWrapper,
    gymnasium.ObservationWrapper,
    gymnasium.RewardWrapper,
    wrappers.AtariPreprocessing,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.TimeLimit,
)


def cannot_restore(culprit: Any, why: str) -> UserError:
    """The error for an environment or wrapper that walkers cannot copy."""
    return UserError(
        f"{type(culprit).__name__} cannot be planned in: {why}. It needs save_state() and "
        "restore_state(state) methods that cover all its state, or a wrapper that has them, "
        "and must draw any random numbers from np_random"
    )


class HostSimulator(Simulator):
    """Steps walkers one by one through a Gymnasium environment, from a `tf.numpy_function`.

    The environment, or a wrapper, has `save_state()` and `restore_state(state)`; or a subclass
    overrides `save` and `restore`. It reports success in `info["is_success"]`, lives in
    `info["lives"]` and legal actions in `info["action_mask"]`. Snapshots stay on the host, and a
    `Position` holds their numbers, so one simulator serves one search at a time.

    Args:
        env: A copy of the game, which the simulator takes over. Its time limit is lifted.
        masked: Whether it gives action masks.
        copy_random_state: Whether snapshots hold `np_random`, so walkers foresee its draws.

    Attributes:
        failure: What the environment last raised; a session turns that into an `OpError`.
        before_move: Called before each move of the swarm. It may raise to stop the search.
    """

    compiles = False

    def __init__(
        self, env: gymnasium.Env, *, masked: bool = False, copy_random_state: bool = False
    ) -> None:
        self.env, self.copy_random_state = env, copy_random_state
        self.spec = EnvSpec(self._observation_space(), env.action_space, masked)
        self._reader, parts = Reader(self.spec), space_parts(self.spec.observation_space)
        self._has_discrete_parts = not all(isinstance(part, spaces.Box) for part in parts)
        observation, _, mask = self.spec.timestep()
        self.position_specs = Position(tf.TensorSpec([], tf.int32), observation, mask)
        self.failure: BaseException | None = None
        self.before_move: Callable[[], object] = lambda: None
        self._snapshots: dict[int, Any] = {}
        self._spare_generator = np.random.default_rng(0)
        for layer in layers(env):
            if hasattr(layer, "save_state"):
                break
            if isinstance(layer, gymnasium.Wrapper) and not isinstance(layer, _PASSIVE):
                raise cannot_restore(layer, "this wrapper may have state of its own")
        for layer in layers(env):
            if isinstance(layer, wrappers.TimeLimit):
                layer._max_episode_steps = np.iinfo(np.int64).max
        self._require_restorable(read_reset(env.reset(seed=0))[1])

    def save(self, env: gymnasium.Env) -> Any:
        """A snapshot of `env`, which is the real game or the simulator's copy."""
        return copy.deepcopy(env.get_wrapper_attr("save_state")())

    def restore(self, env: gymnasium.Env, snapshot: Any) -> None:
        """Puts `env` back to `snapshot`, which other walkers share and must not change."""
        env.get_wrapper_attr("restore_state")(copy.deepcopy(snapshot))

    def capture(self, game: gymnasium.Env, observation: Any, info: Info) -> Position:
        """The arrays of the next search's root: `game`, which has just given these two values."""
        self._snapshots = {_ROOT: self._snapshot(game, info)}
        root = pack_leaves(self.position_specs, [_ROOT, *self._seen(game, observation, info)])
        return map_leaves(
            lambda spec, x: np.array([x], spec.dtype.as_numpy_dtype), self.position_specs, root
        )

    def advance(
        self, position: Position, action: tf.Tensor, repeats: tf.Tensor, key: tf.Tensor
    ) -> Move:
        scalars = [tf.TensorSpec([], dtype) for dtype in (tf.float64, tf.int32, *[tf.bool] * 5)]
        layout = Move(self.position_specs, *scalars)
        specs, count = leaves(layout), repeats.shape.as_list()[0]

        def run(*arrays: np.ndarray) -> list[np.ndarray]:
            outputs = [np.zeros([count, *x.shape], x.dtype.as_numpy_dtype) for x in specs]
            try:
                self._advance_all(outputs, *arrays)
                if self._has_discrete_parts:
                    self._check(pack_leaves(layout, outputs))
            except BaseException as error:
                self.failure = error
                raise
            return outputs

        results = tf.numpy_function(
            run, [position.state, action, repeats, key], [x.dtype for x in specs]
        )
        for result, spec in zip(results, specs, strict=True):
            result.set_shape([count, *spec.shape.as_list()])
        move = pack_leaves(layout, results)
        reached = where_rows(move.steps > 0, move.position, position)
        return move._replace(position=reached._replace(state=move.position.state))

    def _advance_all(
        self,
        outputs: list[np.ndarray],
        numbers: np.ndarray,
        actions: np.ndarray,
        repeats: np.ndarray,
        key: np.ndarray,
    ) -> None:
        self.before_move()
        if _ROOT not in self._snapshots:
            raise UserError("call the simulator's capture() before running a search")
        generator, space = np.random.default_rng(key.view(np.uint32)), self.spec.action_space
        own = (
            actions.tolist() if isinstance(space, spaces.Discrete) else actions.astype(space.dtype)
        )
        snapshots = {_ROOT: self._snapshots[_ROOT]}
        for row, (number, times) in enumerate(zip(numbers.tolist(), repeats.tolist(), strict=True)):
            snapshots[row], outputs[0][row] = self._snapshots[number], row
            if times:
                snapshots[row], values = self._hold(snapshots[row], own[row], times, generator)
                for column, value in zip(outputs[1:], values, strict=True):
                    column[row] = value
        self._snapshots = snapshots

    def _check(self, move: Move) -> None:
        """Refuses observations outside their space. The search itself finds NaN."""
        seen = map_leaves(lambda x: x[move.steps > 0], move.position.observation)
        checks = faults.observation_checks(self.spec.observation_space, seen)
        if failure := faults.earliest_failure(checks):
            raise failure[1].error("(in the simulator)")

    def _hold(
        self, snapshot: Any, action: Any, times: int, generator: np.random.Generator
    ) -> tuple[Any, list[Any]]:
        """One walker's move: its new snapshot, and its row of a `Move` after the state."""
        state, own_generator, lives = snapshot
        # `restore` may overwrite the generator that it finds.
        self.env.unwrapped.np_random = self._spare_generator
        self.restore(self.env, state)
        self.env.unwrapped.np_random = copy.deepcopy(own_generator) or generator
        total, steps, life_lost, penalised = 0.0, 0, False, False
        while steps < times:
            # A copy, since an environment may change its action in place.
            own = action.copy() if isinstance(action, np.ndarray) else action
            observation, reward, terminated, truncated, info = read_step(self._step(own))
            before, lives = lives, info.get("lives", 0)
            total, steps = total + reward, steps + 1
            life_lost, penalised = life_lost or lives < before, penalised or reward < 0
            if terminated or truncated or not self._allows(action, info):
                break
        won = terminated and self._is_success(reward, info)
        outcome = [total, steps, terminated, truncated, won, life_lost, penalised]
        return self._snapshot(self.env, info), self._seen(self.env, observation, info) + outcome

    def _snapshot(self, env: gymnasium.Env, info: Info) -> tuple[Any, Any, int]:
        generator = copy.deepcopy(env.unwrapped.np_random) if self.copy_random_state else None
        return self.save(env), generator, info.get("lives", 0)

    def _seen(self, env: gymnasium.Env, observation: Any, info: Info) -> list[np.ndarray]:
        """The flat arrays of an observation and its mask."""
        timestep = self._reader.timestep([observation], _NOT_FIRST, [info])
        return [part[0] for part in timestep if part is not _NOT_FIRST]

    def _allows(self, action: int, info: Info) -> bool:
        mask = info.get("action_mask")
        return mask is None or mask[action - getattr(self.spec.action_space, "start", 0)]

    def _observation_space(self) -> spaces.Space:
        return self.env.observation_space

    def _step(self, action: Any) -> tuple[Any, ...]:
        return self.env.step(action)

    def _is_success(self, reward: float, info: Info) -> bool:
        return bool(info.get("is_success"))

    def _require_restorable(self, info: Info) -> None:
        """Plays a few steps, each twice from one snapshot, and compares what came of them."""
        snapshot, space = self._snapshot(self.env, info), copy.deepcopy(self.env.action_space)
        mask = info.get("action_mask")
        space.seed(0)
        for step in range(_TRIAL_STEPS):
            action = space.sample() if mask is None else space.sample(np.array(mask, np.int8))
            (_, first), (snapshot, second) = [
                self._hold(snapshot, action, 2, np.random.default_rng(step)) for _ in range(2)
            ]
            if not all(np.array_equal(a, b, True) for a, b in zip(first, second, strict=True)):
                names = " in ".join(type(x).__name__ for x in [*layers(self.env)][::-1])
                why = f"one action gave two results from one saved state of {names}"
                raise cannot_restore(self.env.unwrapped, why)
            *seen, _, _, terminated, truncated, _, _, _ = second
            mask = seen[-1] if self.spec.masked else None
            if terminated or truncated or not (mask is None or mask.any()):
                break
