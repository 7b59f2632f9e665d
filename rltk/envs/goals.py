"""The reward and the end of an episode under any goal, by Gymnasium's goal convention."""

import copy
import dataclasses
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorEnv

from rltk.envs.base import GraphEnv
from rltk.envs.failures import explained
from rltk.envs.reading import read_reset, read_step
from rltk.errors import UserError, warn

_KEYS = ("achieved_goal", "desired_goal")
# A prime, so that a batch is seldom as long as a goal.
_TRIAL_STEPS = 13

GoalFunction = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


@dataclasses.dataclass(frozen=True)
class GoalRules:
    """An environment's functions of `[N, ...]` achieved and desired goals.

    Attributes:
        reward: Gives float32 `[N]`.
        terminated: Gives bool `[N]`; `None` if the environment has no `compute_terminated`.
        is_compilable: False if they call NumPy code.
    """

    reward: GoalFunction
    terminated: GoalFunction | None
    is_compilable: bool


def graph_goal_rules(env: GraphEnv, space: spaces.Space) -> GoalRules:
    """The rules of a `GraphEnv` whose `compute_reward` takes tensors, and an empty `info`."""
    _require_goals(space, hasattr(env, "compute_reward"))

    def checked(name: str, dtype: tf.DType) -> GoalFunction:
        def compute(achieved: tf.Tensor, desired: tf.Tensor) -> tf.Tensor:
            with explained(f"the environment's {name} failed"):
                result = tf.cast(getattr(env, name)(achieved, desired, {}), dtype)
            if not result.shape.is_compatible_with(achieved.shape[:1]):
                raise UserError(f"{name} must give one value for each row, not {result.shape}")
            return result

        return compute

    has_ends = hasattr(env, "compute_terminated")
    terminated = checked("compute_terminated", tf.bool) if has_ends else None
    return GoalRules(checked("compute_reward", tf.float32), terminated, is_compilable=True)


def host_goal_rules(made: Any, space: spaces.Space) -> GoalRules:
    """The rules of a new Gymnasium environment, which is closed once they are no longer used."""
    env = made.envs[0] if isinstance(made, SyncVectorEnv) else made
    if isinstance(env, VectorEnv):
        made.close()
        raise UserError(
            "--hindsight cannot reach compute_reward in this vector environment; name one of its "
            "members with --env, and give --num_envs"
        )
    trial = _Trial(env)
    weakref.finalize(trial, made.close)
    _require_goals(space, env.has_wrapper_attr("compute_reward"))
    trial.play()
    has_ends = env.has_wrapper_attr("compute_terminated")
    terminated = trial.as_op("compute_terminated", np.bool_, trial.ends) if has_ends else None
    reward = trial.as_op("compute_reward", np.float32, trial.rewards)
    return GoalRules(reward, terminated, is_compilable=False)


def _require_goals(space: Any, has_reward: bool) -> None:
    keys = space.keys() if isinstance(space, spaces.Dict) else ()
    missing = [f"the observation key {key}" for key in _KEYS if key not in keys]
    if missing := missing + ["a compute_reward method"] * (not has_reward):
        raise UserError(
            f"--hindsight needs a goal environment, and this one lacks {' and '.join(missing)}"
        )
    achieved, desired = (space[key] for key in _KEYS)
    is_array = not isinstance(achieved, spaces.Dict | spaces.Tuple)
    if not is_array or (achieved.shape, achieved.dtype) != (desired.shape, desired.dtype):
        raise UserError(
            "--hindsight needs achieved_goal and desired_goal to be arrays of one shape and dtype, "
            f"not {achieved} and {desired}"
        )


class _Trial:
    """A few random steps, on which the environment's functions are tried."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def play(self) -> None:
        env, rows = self._env, []
        with explained():
            env.action_space.seed(0)
            _, info = read_reset(env.reset(seed=0))
            for _ in range(_TRIAL_STEPS):
                mask = (
                    info.get("action_mask")
                    if isinstance(env.action_space, spaces.Discrete)
                    else None
                )
                action = env.action_space.sample(*([] if mask is None else [np.int8(mask)]))
                observation, reward, terminated, truncated, info = read_step(env.step(action))
                rows.append((*(copy.copy(observation[key]) for key in _KEYS), reward, terminated))
                if terminated or truncated:
                    _, info = read_reset(env.reset())
        *self._goals, self.rewards, self.ends = map(np.array, zip(*rows, strict=True))

    def as_op(self, name: str, dtype: Any, stepped: np.ndarray) -> GoalFunction:
        """The method `name` as a graph op. It should agree with what `step` gave."""
        method = self._env.get_wrapper_attr(name)

        def at_once(*goals: np.ndarray) -> Any:
            return method(*goals, np.full(len(goals[0]), {}))

        def by_row(*goals: np.ndarray) -> Any:
            return [np.asarray(method(*row, {})).item() for row in zip(*goals, strict=True)]

        # The convention asks for batches, but many a method reduces a batch to one number.
        try:
            call = at_once if np.shape(at_once(*self._goals)) == stepped.shape else by_row
        except Exception:
            call = by_row
        with explained(f"{name}, given an empty info, failed"):
            found = np.asarray(call(*self._goals), dtype)
        # An episode may also end for other reasons than its goal.
        agrees = found <= stepped if dtype is np.bool_ else np.isclose(found, stepped, atol=1e-5)
        if not agrees.all():
            row = agrees.argmin()
            warn(
                f"{name} gives {found[row]} where step() gave {stepped[row]}, so relabelled steps "
                "follow other rules than real ones"
            )

        def compute(*goals: np.ndarray) -> np.ndarray:
            own = map(np.ndarray.astype, goals, (x.dtype for x in self._goals))
            return np.asarray(call(*own), dtype)

        def op(achieved: tf.Tensor, desired: tf.Tensor) -> tf.Tensor:
            result = tf.numpy_function(compute, [achieved, desired], dtype)
            return tf.ensure_shape(result, achieved.shape[:1])

        return op
