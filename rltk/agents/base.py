"""What drivers need from an agent."""

import abc
import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import tensorflow.compat.v1 as tf

from rltk.envs.spaces import EnvSpec
from rltk.graph import TimeStep, Transition
from rltk.graph.types import Nest, TensorLike

Metrics = dict[str, tf.Tensor]


class PolicyStep(NamedTuple):
    """The environment's own `action`, a dict of `extras` for the learner, and the next `state`."""

    action: Nest
    extras: dict[str, tf.Tensor]
    state: Nest


class Policy(abc.ABC):
    """Chooses actions. It makes its variables when constructed, and never assigns them."""

    exported_extras: tuple[str, ...] = ()
    """The `extras` that an exported policy returns beside the action."""

    def initial_state(self, batch_size: int) -> Nest:
        """The `[batch_size, ...]` state before any step; `()` for a policy without memory.

        If it is a dict with a `last_action`, evaluation writes its random actions there.
        """
        return ()

    @abc.abstractmethod
    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        """Acts on a batch. A policy with memory restarts it where `timestep.first` is set."""


@dataclasses.dataclass(frozen=True)
class Cadence:
    """`updates` updates each time the step count reaches a multiple of `every`, from `start` on."""

    every: int
    updates: int = 1
    start: int = 0

    def updates_by(self, step: Any) -> Any:
        """How many updates are due in all, once `step` (an int or a tensor) steps are taken."""
        rounds = step // self.every - (max(self.start, 1) - 1) // self.every
        return self.updates * (max if isinstance(step, int) else tf.maximum)(rounds, 0)

    def next_stop(self, step: Any) -> Any:
        """The first step after `step` at which updates may be due."""
        return (step // self.every + 1) * self.every


class Learner(abc.ABC):
    """Learns from transitions. It makes all its variables when constructed."""

    cadence: Cadence
    summaries: tf.Tensor | None = None
    """Scalar summaries that go to TensorBoard with each row of metrics."""
    steps_per_update: int = 1
    """About how many gradient steps an update takes. It tells a driver whether compiling pays."""

    @abc.abstractmethod
    def observe(self, transitions: Transition) -> tf.Operation:
        """Stores consecutive transitions, `[T, num_envs, ...]`. T varies, and must not matter."""

    @abc.abstractmethod
    def update(self, key: TensorLike) -> Metrics:
        """Learns once. Returns scalar metrics by name; evaluating any of them runs the update."""

    def truncate_episodes(self) -> tf.Operation:
        """Marks the newest transitions truncated, because the next ones start new episodes.

        The host driver runs this on resuming. Only a learner that links transitions needs it.
        """
        return tf.no_op()

    def switch_actor(self, actor: TensorLike) -> tf.Operation:
        """Notes that the next blocks come from this Ray actor: an int64 scalar, counted from 0.

        Only a learner that links transitions needs it. An actor that replaces another takes its
        number, and its first steps have `first` set.
        """
        return tf.no_op()


class Agent(abc.ABC):
    """A method and its settings. It owns no variables, so it can be built in any graph.

    `step` is an int64 variable of environment steps, which the driver advances.
    """

    learns_from_actors: bool = True
    """Whether it can learn from Ray actors, which play with weights that lag the learner's."""
    flag_defaults: Mapping[str, Any] = MappingProxyType({})
    """Defaults for flags outside its own settings, such as the network's, in whichever command."""

    def for_actors(self, actors: int) -> Self:
        """The agent to build when that many Ray actors feed its learner; usually this one."""
        return self

    @abc.abstractmethod
    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> Policy:
        """Builds the policy alone: all that evaluation and export need."""

    @abc.abstractmethod
    def make_learner(self, policy: Any, spec: EnvSpec, step: tf.Variable, num_envs: int) -> Learner:
        """Builds the learner that trains `policy`."""
