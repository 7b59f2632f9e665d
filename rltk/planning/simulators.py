"""What planners need of a simulator, and the one for in-graph environments."""

import abc
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.envs import EnvSpec, GraphEnv, encode_observation, faults, step_graph_env
from rltk.envs.spaces import row_specs
from rltk.envs.stepping import read_timestep
from rltk.graph import fold_in, make_key, where_rows
from rltk.graph.nests import leaves
from rltk.graph.types import Nest, TensorLike
from rltk.planning.loops import only_if, repeat_while
from rltk.swarm.scores import flat_rows


class Position(NamedTuple):
    """Where `N` walkers stand: the simulator's `state`, its `observation` and any `action_mask`."""

    state: Nest
    observation: Nest
    action_mask: TensorLike = None


class Move(NamedTuple):
    """What came of holding one action for some steps. All but `position` are `[N]`.

    Attributes:
        position: Where the walkers now stand.
        reward: The float64 sum of the rewards.
        steps: The int32 count of steps taken.
        terminated: Whether the game reached a terminal state.
        truncated: Whether the simulator cut the game short.
        won: Whether the simulator calls that terminal state a success.
        life_lost: Whether a life was lost.
        penalised: Whether any reward was negative.
    """

    position: Position
    reward: TensorLike
    steps: TensorLike
    terminated: TensorLike
    truncated: TensorLike
    won: TensorLike
    life_lost: TensorLike
    penalised: TensorLike


class Simulator(abc.ABC):
    """Steps walkers from any `Position`.

    Attributes:
        spec: The spaces of what walkers see and do.
        position_specs: The `tf.TensorSpec`s of one walker's `Position`.
        compiles: Whether XLA can compile `advance`.
    """

    spec: EnvSpec
    position_specs: Position
    compiles: bool

    @abc.abstractmethod
    def advance(
        self, position: Position, action: tf.Tensor, repeats: tf.Tensor, key: tf.Tensor
    ) -> Move:
        """Holds each walker's `action` for its int32 `repeats` steps, which may be 0.

        A walker stops early if its game ends, or if its mask forbids the action.
        """

    def step(
        self, position: Position, action: tf.Tensor, repeats: tf.Tensor, key: tf.Tensor
    ) -> Move:
        """`advance` where no `repeats` is above 1."""
        return self.advance(position, action, repeats, key)

    def features(self, observation: Nest, scale: bool = False) -> tf.Tensor:
        """The `[N, D]` vectors between which distances are taken."""
        encoded = encode_observation(self.spec.observation_space, observation, scale)
        return tf.concat([flat_rows(part) for part in leaves(encoded)], axis=1)


class GraphSimulator(Simulator):
    """Simulates with a `GraphEnv`, whose `is_success` tells goals from deaths."""

    compiles = True

    def __init__(self, env: GraphEnv) -> None:
        self._env = env
        state, observation = env.reset(make_key(0), 1)
        masked = env.action_mask(state) is not None
        self.spec = EnvSpec(env.observation_space, env.action_space, masked)
        self.position_specs = row_specs(self.position(state, observation))

    def position(self, state: Nest, observation: Nest) -> Position:
        """The `Position` of what the environment's `reset` or `step` gave."""
        timestep, _ = read_timestep(self._env, state, observation, first=False)
        return Position(state, timestep.observation, timestep.action_mask)

    def step(
        self, position: Position, action: tf.Tensor, repeats: tf.Tensor, key: tf.Tensor
    ) -> Move:
        def everyone() -> tuple[Nest, ...]:
            stepped = step_graph_env(self._env, position.state, action, key)
            result, (observation, _, mask) = stepped.result, stepped.reached
            won = result.terminated & self._env.is_success(result)
            reward = tf.cast(result.reward, tf.float64)
            checks = faults.observation_checks(self.spec.observation_space, observation)
            # XLA drops assertions, but a search stops at a NaN reward, as at a NaN observation.
            for check in (*stepped.checks, *checks):
                if check.fault is not faults.Fault.NOT_FINITE:
                    is_bad = tf.reduce_any(check.bad, list(range(1, check.bad.shape.rank)))
                    reward = tf.where_v2(is_bad, np.float64("nan"), reward)
            reached = Position(result.state, observation, mask)
            return reached, reward, result.terminated, result.truncated, won

        moving, never = repeats > 0, tf.zeros_like(repeats, tf.bool)
        idle = position, tf.zeros_like(repeats, tf.float64), never, never, never
        stepped = only_if(tf.reduce_any(moving), everyone, idle)
        position, reward, terminated, truncated, won = where_rows(moving, stepped, idle)
        steps = tf.cast(moving, tf.int32)
        return Move(position, reward, steps, terminated, truncated, won, never, reward < 0)

    def advance(
        self, position: Position, action: tf.Tensor, repeats: tf.Tensor, key: tf.Tensor
    ) -> Move:
        def step_again(carried: tuple[tf.Tensor, Move]) -> tuple[tf.Tensor, Move]:
            index, so_far = carried
            moving = (index < repeats) & ~(so_far.terminated | so_far.truncated)
            if self.spec.masked:
                choice = action - int(self.spec.action_space.start)  # type: ignore[attr-defined]
                moving &= tf.gather(so_far.position.action_mask, choice, batch_dims=1)
            new = self.step(so_far.position, action, tf.cast(moving, tf.int32), fold_in(key, index))
            flags = (earlier | later for earlier, later in zip(so_far[3:], new[3:], strict=True))
            sums = so_far.reward + new.reward, so_far.steps + new.steps
            return index + 1, Move(new.position, *sums, *flags)

        zeros, most = tf.zeros_like(repeats), tf.reduce_max(repeats)
        start = Move(position, tf.cast(zeros, tf.float64), zeros, *[zeros > 0] * 5)
        return repeat_while(lambda carried: carried[0] < most, step_again, (tf.constant(0), start))[
            1
        ]
