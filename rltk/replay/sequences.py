"""Replay of overlapping sequences, each with the recurrent state that the actor had."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import TimeStep, Transition
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.replay.columns import gather_rows
from rltk.replay.frames import FrameReplay
from rltk.replay.sources import FrameSource, priorities_of
from rltk.settings import SequenceReplaySettings


class SequenceBatch(NamedTuple):
    """`B` time-major sequences of `T` steps: the burn-in, then the trace.

    A sequence may cross episodes. An episode's final observation then takes a step of its own,
    which is not `valid`, and the step after it has `first` set.

    Attributes:
        timestep: `[T + 1, B, ...]`, with the one that the last step reached.
        action: `[T, B, ...]`.
        reward: `[T, B]`.
        terminated: Bool `[T, B]`.
        truncated: Bool `[T, B]`; whether the episode's stored steps end with this one.
        valid: Bool `[T, B]`; false where no action was taken.
        extras: `[B, ...]`, what the policy gave with its first step, such as its state.
        weights: `[B]` importance weights.
        indices: `[B]`, where the source keeps the sequences.
    """

    timestep: TimeStep
    action: Nest
    reward: tf.Tensor
    terminated: tf.Tensor
    truncated: tf.Tensor
    valid: tf.Tensor
    extras: Nest
    weights: tf.Tensor
    indices: tf.Tensor

    def after(self, steps: int) -> "SequenceBatch":
        """The sequences without their first `steps`, and so without `extras`."""
        names = "timestep", "action", "reward", "terminated", "truncated", "valid"
        later = map_leaves(lambda x: x[steps:], {name: getattr(self, name) for name in names})
        return self._replace(**later, extras=None)


class _SequenceReplay(FrameReplay):
    """Cuts each stream into blocks of `period` slots. A sequence ends where a block does."""

    def block(self, indices: tf.Tensor, period: int) -> tf.Tensor:
        """The `[B, period]` indices of the blocks that hold `indices`."""
        slots, _ = self._slot(indices)
        offsets = tf.range(period, dtype=tf.int64) - (slots % period)[:, None]
        return self._shift(indices[:, None], offsets)

    def observations(self, indices: tf.Tensor) -> Nest:
        return gather_rows(self._frames.observation, indices)

    def sequences(self, indices: tf.Tensor, period: int, weights: tf.Tensor) -> SequenceBatch:
        slots, newest = self._slot(indices)
        # The newest block is not full yet.
        ahead = tf.minimum(period - 1 - slots % period, newest - 1 - slots)
        offsets = tf.range(1 - self.history, 2, dtype=tf.int64)[:, None] + ahead
        window = self._shift(indices, offsets)
        frames = gather_rows(self._frames, window)
        # A slot without a step may hold no legal action, so it repeats the step that was drawn.
        taken = tf.where_v2(frames.has_step[:-1], window[:-1], indices)
        steps = gather_rows(self._steps._replace(info=None), taken)
        return SequenceBatch(
            timestep=TimeStep(
                observation=frames.observation, first=frames.first, action_mask=frames.action_mask
            ),
            action=steps.action,
            reward=steps.reward,
            terminated=steps.terminated,
            truncated=~frames.has_step[1:],
            valid=frames.has_step[:-1],
            extras=gather_rows(self._steps.info, window[0]),
            weights=weights,
            indices=indices,
        )


class SequenceSource(FrameSource):
    """Gives a `SequenceBatch` (Kapturowski et al., 2019). Frames are stored once, as they overlap.

    It takes the arguments of `FrameSource`, with `SequenceReplaySettings`. `specs` must hold the
    policy's `extras`, which it keeps for every step, in place of `info`.
    """

    settings: SequenceReplaySettings
    buffer: _SequenceReplay
    buffer_class = _SequenceReplay

    def __init__(
        self,
        settings: SequenceReplaySettings,
        specs: Transition,
        num_envs: int,
        step: tf.Variable,
        actors: int = 1,
    ) -> None:
        super().__init__(settings, specs._replace(info=specs.extras), num_envs, step, actors)
        self._period = settings.sequence_period or max(settings.trace_length // 2, 1)

    def add(self, transitions: Transition) -> tf.Operation:
        return super().add(transitions._replace(info=transitions.extras))

    def sample(self, key: TensorLike) -> SequenceBatch:  # type: ignore[override]
        indices = self.buffer.sample(self.settings.batch_size, key)
        return self.buffer.sequences(indices, self._period, self._weights(indices))

    def drawn_observations(self, batch: SequenceBatch) -> Nest:
        """One real observation from each trace, `[B, ...]`, as a fair sample for statistics.

        A fixed place in the sequences could always fall on the same step of an episode.
        """
        return self.buffer.observations(batch.indices)

    def update_priorities(  # type: ignore[override]
        self, batch: SequenceBatch, td_errors: TensorLike
    ) -> tf.Operation:
        """Takes the `[trace_length, B]` TD errors of a batch drawn since the last `add`."""
        settings = self.settings
        if not settings.prioritized:
            return tf.no_op()
        valid = batch.valid[settings.burn_in :]
        errors = tf.where_v2(valid, tf.abs(td_errors), 0.0)
        mean = tf.reduce_sum(errors, 0) / tf.reduce_sum(tf.cast(valid, tf.float32), 0)
        share = settings.priority_max_share
        mixed = share * tf.reduce_max(errors, 0) + (1 - share) * mean
        block = self.buffer.block(batch.indices, self._period)
        # The weights must come from the priorities that drew the batch.
        with tf.control_dependencies([batch.weights]):
            # A slot that cannot be drawn has a priority of 0, and keeps it.
            is_drawn = tf.sign(self.buffer.priorities(block))
            priorities = is_drawn * priorities_of(mixed, settings.priority_exponent)[:, None]
            return self.buffer.set_priorities(tf.reshape(block, [-1]), tf.reshape(priorities, [-1]))
