"""Replay as a learner sees it: transitions go in, and batches come out."""

import abc
import math
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.graph import Transition, checked_arguments, schedule, state_variable
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.replay.frames import FrameReplay, Rescore
from rltk.replay.priorities import importance_weights
from rltk.replay.ring import Replay
from rltk.replay.rollout import merge_time
from rltk.settings.learning import ReplaySettings

# Keeps a transition that is predicted exactly from never being drawn again.
_LEAST_ERROR = 1e-6


class ReplayBatch(NamedTuple):
    """`B` samples, with the environment's own observations and actions.

    They make `N = B * U` rows, where `U` is the trained steps of a sample, usually 1.

    Attributes:
        observation: `[B, ...]`; with a `history` above 1, `[B, H, ...]`, oldest first.
        action: `[N, ...]`.
        reward: `[N]`, the discounted sum of the rewards up to `next_observation`.
        discount: `[N]`, the factor on that observation's value; 0 at a terminal state.
        next_observation: As `observation`.
        next_action_mask: Bool `[N, A]` of the actions allowed there, if the environment has masks.
        weights: `[N]` importance weights, or one for all rows.
        indices: `[B]`, where the source keeps the samples.
        valid: Bool `[N]`, false for padding; `None` if there is none.
        info: Further entries that the source keeps, by name.
        action_mask: Bool `[N, A]` of the actions that were allowed, if the source keeps them.
    """

    observation: Nest
    action: Nest
    reward: TensorLike
    discount: TensorLike
    next_observation: Nest
    next_action_mask: TensorLike = None
    weights: TensorLike = 1.0
    indices: TensorLike = None
    valid: TensorLike = None
    info: Nest = None
    action_mask: TensorLike = None

    def mean(self, losses: TensorLike) -> tf.Tensor:
        """The mean over the valid rows of `[N]` `losses` times their weights."""
        with checked_arguments("ReplayBatch.mean") as check:
            check.floats("reward", self.reward, "N")
            losses = check.floats("losses", losses, "N")
            losses *= tf.broadcast_to(self.weights, tf.shape(losses))
            return tf.reduce_mean(losses) if self.valid is None else _valid_mean(losses, self.valid)


class ReplaySource(abc.ABC):
    """Stores transitions, and draws batches from them. It makes its variables when constructed."""

    max_actors: float = 1
    """How many Ray actors' blocks it can keep apart; `math.inf` if it links no transitions."""
    relabels: bool = False
    """Whether it follows the `hindsight` setting, which is otherwise refused."""
    is_compilable: bool = True
    """Whether XLA can run `sample`. If not, the host driver compiles only the learner's `learn`."""

    @abc.abstractmethod
    def add(self, transitions: Transition) -> tf.Operation:
        """Stores consecutive transitions, `[T, num_envs, ...]`."""

    @abc.abstractmethod
    def sample(self, key: TensorLike) -> ReplayBatch:
        """Draws a batch. Add something first."""

    def update_priorities(self, batch: ReplayBatch, td_errors: TensorLike) -> tf.Operation:
        """Takes the `[N]` TD errors of a batch drawn since the last `add`."""
        return tf.no_op()

    def switch_actor(self, actor: TensorLike) -> tf.Operation:
        """Notes that the next blocks come from this actor, counted from 0."""
        return tf.no_op()


class UniformSource(ReplaySource):
    """Single transitions, drawn uniformly from a `Replay` kept as `buffer`. It keeps no `info`.

    Args:
        settings: Gives `replay_size`, `batch_size` and `gamma`.
        specs: A `Transition` of `tf.TensorSpec`s, such as `EnvSpec.transition()`.
        num_envs: Environments in a block.
    """

    max_actors = math.inf

    def __init__(self, settings: ReplaySettings, specs: Transition, num_envs: int) -> None:
        if settings.hindsight != "none":
            raise UserError("UniformSource cannot give --hindsight; use a HindsightSource")
        if needs_frames(settings):
            raise UserError(
                "UniformSource cannot give --n_step, --prioritized or --history; use a FrameSource"
            )
        self.settings = settings
        self.buffer = Replay(_row(specs, specs.reward), settings.replay_size, num_envs)

    def add(self, transitions: Transition) -> tf.Operation:
        discount = tf.where_v2(transitions.terminated, 0.0, self.settings.gamma)
        return self.buffer.add(_row(transitions, discount))

    def sample(self, key: TensorLike) -> ReplayBatch:
        indices = self.buffer.sample_indices(self.settings.batch_size, key)
        weights = tf.ones_like(indices, tf.float32)
        return self.buffer.gather(indices)._replace(weights=weights, indices=indices)


class FrameSource(ReplaySource):
    """Histories, n-step returns and priorities, from a `FrameReplay` kept as `buffer`.

    Args:
        settings: Also gives `n_step`, `replay_window`, and those of priorities.
        specs: As for `UniformSource`.
        num_envs: Environments in a block.
        step: The count of environment steps, for the schedule of `importance_exponent`.
        actors: Ray actors. Each environment of each gets a stream, and an equal share of replay.
    """

    buffer_class: type[FrameReplay] = FrameReplay

    def __init__(
        self,
        settings: ReplaySettings,
        specs: Transition,
        num_envs: int,
        step: tf.Variable,
        actors: int = 1,
    ) -> None:
        self.settings, self.max_actors = settings, actors
        self._num_envs, self._step = num_envs, step
        streams = actors * num_envs
        history, self._trained_steps = settings.replay_window()
        self.buffer = self.buffer_class(specs, settings.replay_size, streams, history=history)
        self._actor = state_variable("replay_actor", local=True) if actors > 1 else None

    def add(self, transitions: Transition) -> tf.Operation:
        if self._actor is None:
            return self.buffer.add(transitions)
        own = tf.range(self._num_envs, dtype=tf.int64)
        return self.buffer.add(transitions, streams=self._actor * self._num_envs + own)

    def switch_actor(self, actor: TensorLike) -> tf.Operation:
        return tf.no_op() if self._actor is None else self._actor.assign(actor, read_value=False)

    def sample(self, key: TensorLike) -> ReplayBatch:
        return self.batch_at(self.buffer.sample(self.settings.batch_size, key))

    def batch_at(self, indices: tf.Tensor, rescore: Rescore | None = None) -> ReplayBatch:
        """The batch of `[B]` sampled `indices`. `rescore` is as in `FrameReplay.read`."""
        settings, steps = self.settings, self._trained_steps
        window = self.buffer.read(
            indices, settings.gamma, n_step=settings.n_step, steps=steps, rescore=rescore
        )
        weights = tf.ones_like(window.reward) * self._weights(indices)[:, None]
        states = window.observation, window.next_observation
        if self.buffer.history == 1:
            states = map_leaves(lambda frames: tf.squeeze(frames, 1), states)
        return ReplayBatch(
            observation=states[0],
            action=merge_time(window.action),
            reward=merge_time(window.reward),
            discount=merge_time(window.discount),
            next_observation=states[1],
            next_action_mask=merge_time(window.next_action_mask),
            weights=merge_time(weights),
            indices=indices,
            valid=merge_time(window.real) if steps > 1 else None,
            info=merge_time(window.info),
            action_mask=merge_time(self.buffer.action_masks(indices, steps)),
        )

    def update_priorities(self, batch: ReplayBatch, td_errors: TensorLike) -> tf.Operation:
        if not self.settings.prioritized or batch.indices is None:
            return tf.no_op()
        errors = tf.abs(td_errors)
        if batch.valid is not None:
            shape = [-1, self._trained_steps]
            errors = _valid_mean(tf.reshape(errors, shape), tf.reshape(batch.valid, shape))
        # The weights must come from the priorities that drew the batch.
        with tf.control_dependencies([tf.convert_to_tensor(batch.weights)]):
            priorities = priorities_of(errors, self.settings.priority_exponent)
            return self.buffer.set_priorities(batch.indices, priorities)

    def _weights(self, indices: tf.Tensor) -> tf.Tensor:
        """The `[B]` importance weights of sampled `indices`."""
        if not self.settings.prioritized:
            return tf.ones_like(indices, tf.float32)
        exponent = schedule(self._step, self.settings.importance_exponent)
        return importance_weights(self.buffer.priorities(indices), exponent)


def priorities_of(errors: tf.Tensor, exponent: float) -> tf.Tensor:
    """Priorities above 0, from the sizes of TD errors."""
    # A loss that is not finite is reported as such, and must not be blamed on replay.
    return (tf.where_v2(tf.is_finite(errors), errors, 0.0) + _LEAST_ERROR) ** exponent


def needs_frames(settings: ReplaySettings) -> bool:
    """Whether the settings ask for more than a `UniformSource` gives."""
    return settings.replay_window() != (1, 1) or settings.n_step > 1 or settings.prioritized


def _row(transition: Transition, discount: TensorLike) -> ReplayBatch:
    return ReplayBatch(
        observation=transition.timestep.observation,
        action=transition.action,
        reward=transition.reward,
        discount=discount,
        next_observation=transition.next_timestep.observation,
        next_action_mask=transition.next_timestep.action_mask,
        weights=None,
    )


def _valid_mean(values: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
    valid = tf.cast(valid, values.dtype)
    return tf.reduce_sum(values * valid, -1) / tf.reduce_sum(valid, -1)
