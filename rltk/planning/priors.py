"""Policies that propose the walkers' actions. Any `rltk.agents.Policy` can."""

from typing import Any

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import Policy, PolicyStep
from rltk.agents.actions import BoxActions
from rltk.envs.spaces import EnvSpec, bounded_entries
from rltk.errors import UserError
from rltk.graph import TimeStep, split_key, where_rows
from rltk.graph.types import Nest, TensorLike
from rltk.swarm.draws import uniform


def require_plannable(space: spaces.Space) -> None:
    """Raises `UserError` unless walkers can vote on actions of `space`."""
    is_continuous = isinstance(space, spaces.Box) and space.dtype.kind == "f"
    if not (is_continuous or isinstance(space, spaces.Discrete)):
        raise UserError(f"planning needs Discrete or float Box actions, not {space}")


class UniformPrior(Policy):
    """Draws evenly among the allowed actions of a Discrete space, or within a bounded Box.

    A Box is first widened `spread` times about its centre, and the draws are then clipped to it.
    """

    def __init__(self, action_space: spaces.Space, spread: float = 1.0) -> None:
        require_plannable(action_space)
        if isinstance(action_space, spaces.Box):
            bounded = bounded_entries(action_space)[0] | (action_space.low == action_space.high)
            if not bounded.all():
                raise UserError(f"uniform actions need finite bounds, which {action_space} lacks")
        self._space: Any = action_space
        self._spread = spread

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        count, space = tf.size(timestep.first), self._space
        if isinstance(space, spaces.Box):
            box = BoxActions(space)
            raw = 2 * tf.reshape(uniform(key, count * box.size), [-1, box.size]) - 1
            return PolicyStep(box.to_env(self._spread * raw), {}, state)
        if timestep.action_mask is None:
            index = tf.cast(uniform(key, count) * int(space.n), tf.int32)
        else:
            scores = tf.reshape(uniform(key, count * int(space.n)), [-1, int(space.n)])
            scores = tf.where_v2(timestep.action_mask, scores, -1.0)
            index = tf.argmax(scores, 1, output_type=tf.int32)
        return PolicyStep(index + int(space.start), {}, state)


class MixedPrior(Policy):
    """Follows `policy`, but draws from `UniformPrior` with probability `epsilon`."""

    def __init__(
        self, policy: Policy, action_space: spaces.Space, epsilon: float, spread: float = 1.0
    ) -> None:
        if not 0 <= epsilon <= 1:
            raise ValueError(f"MixedPrior: `epsilon` must be from 0 to 1, got {epsilon}")
        self._policy, self._epsilon = policy, epsilon
        self._uniform = UniformPrior(action_space, spread)

    def initial_state(self, batch_size: int) -> Nest:
        return self._policy.initial_state(batch_size)

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        own_key, uniform_key, choice_key = split_key(key, 3)
        action, extras, state = self._policy.act(timestep, state, own_key, greedy)
        strays = uniform(choice_key, tf.size(timestep.first)) < self._epsilon
        other = self._uniform.act(timestep, (), uniform_key).action
        return PolicyStep(where_rows(strays, other, action), extras, state)


class PersistentPrior(Policy):
    """Keeps a walker's last action with probability `persistence`, or else follows `policy`.

    Unlike a longer hold, this leaves the walkers free to clone after every move.
    """

    def __init__(self, policy: Policy, spec: EnvSpec, persistence: float) -> None:
        self._policy, self._spec, self._persistence = policy, spec, persistence

    def initial_state(self, batch_size: int) -> Nest:
        action = self._spec.action()
        last = tf.zeros([batch_size, *action.shape.as_list()], action.dtype)
        return self._policy.initial_state(batch_size), last

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        (memory, last), (own_key, choice_key) = state, split_key(key)
        action, extras, memory = self._policy.act(timestep, memory, own_key, greedy)
        keeps = ~timestep.first & (uniform(choice_key, tf.size(timestep.first)) < self._persistence)
        if timestep.action_mask is not None:
            start = int(getattr(self._spec.action_space, "start", 0))
            index = where_rows(timestep.first, action, last) - start
            keeps &= tf.gather(timestep.action_mask, index, batch_dims=1)
        action = where_rows(keeps, last, action)
        return PolicyStep(action, extras, (memory, action))
