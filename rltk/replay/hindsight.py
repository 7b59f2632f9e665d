"""Hindsight replay (Andrychowicz et al., 2017): steps are replayed as if they had another goal."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import Transition, split_key, state_variable
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.replay.columns import gather_rows, make_columns
from rltk.replay.frames import FrameReplay
from rltk.replay.sources import FrameSource, ReplayBatch
from rltk.returns import clip_rewards
from rltk.settings.learning import ReplaySettings


class _Episodes(NamedTuple):
    """Each slot's `episode`, and for each episode, the slots of its `first` and `last` steps."""

    episode: TensorLike
    first: TensorLike
    last: TensorLike


class EpisodeReplay(FrameReplay):
    """A `FrameReplay` that knows where the episode of each step begins and ends."""

    def __init__(
        self,
        specs: Transition,
        capacity: int,
        num_envs: int = 1,
        *,
        history: int = 1,
        name: str = "replay",
    ) -> None:
        super().__init__(specs, capacity, num_envs, history=history, name=name)
        number = tf.TensorSpec([], tf.int64)
        with tf.name_scope(f"{name}_episodes"):
            self._open = state_variable("open", [num_envs], local=True)
            self._episodes = make_columns(
                _Episodes(number, number, number), self._spare, f"a {name} of {capacity:,} frames"
            )

    def add(self, transitions: Transition, *, streams: TensorLike = None) -> tf.Operation:
        own, first, slots = self._place(transitions.timestep.first, streams)
        before, starts = self._open.sparse_read(own), tf.cast(first, tf.int64)
        episodes = before + tf.cumsum(starts)

        def note(column: tf.Variable, numbers: tf.Tensor, values: tf.Tensor) -> tf.Operation:
            # Every column only grows, so a maximum keeps the newest of several writes to one place.
            indices = numbers % self._length + own * self._length
            return tf.scatter_max(column, tf.reshape(indices, [-1]), tf.reshape(values, [-1])).op

        noted = [
            note(self._episodes.episode, slots, episodes),
            note(self._episodes.first, episodes, slots * starts),
            note(self._episodes.last, episodes, slots),
            tf.scatter_update(self._open, own, before + tf.reduce_sum(starts, 0)).op,
        ]
        with tf.control_dependencies(noted):
            return super().add(transitions, streams=streams)

    def episode_span(self, places: TensorLike) -> tuple[tf.Tensor, tf.Tensor]:
        """The first and last kept steps in the episodes of `places`, as `[B]` offsets."""
        indices = tf.convert_to_tensor(places, tf.int64)
        slot, newest = self._slot(indices)
        entry = self._shift(
            indices - indices % self._length, self._episodes.episode.sparse_read(indices)
        )
        oldest = newest - self._length + self.history
        first = tf.maximum(self._episodes.first.sparse_read(entry), oldest)
        return first - slot, self._episodes.last.sparse_read(entry) - slot

    def real_frames(self, places: TensorLike) -> tf.Tensor:
        """How many frames of each sampled history are not padding: int64 `[B]`."""
        return tf.count_nonzero(
            self._window(tf.convert_to_tensor(places, tf.int64), self.history)[1], 1
        )

    def reached(self, places: TensorLike, offsets: TensorLike) -> Nest:
        """The observations that were reached by the steps at `offsets` from `places`."""
        return gather_rows(self._frames.observation, self._shift(places, offsets + 1))


class HindsightSource(FrameSource):
    """A `FrameSource` that gives most samples a goal that their episode achieved.

    Observations are dicts with an `achieved_goal` and a `desired_goal`. Of every
    `hindsight_goals + 1` samples, one keeps its goal. An episode that is still open counts as if it
    ended at its newest step.

    Args:
        settings: Also gives `hindsight` and `hindsight_goals`.
        specs: As for `FrameSource`, like the next three.
        num_envs: Environments in a block.
        step: The count of environment steps.
        actors: Ray actors.
        reward: From `[N, ...]` achieved and desired goals to the float32 `[N]` reward.
        terminated: Likewise to the bool `[N]`. Without it, steps keep their stored flag.
        is_compilable: Whether XLA can run those two.
    """

    buffer_class, relabels = EpisodeReplay, True
    buffer: EpisodeReplay

    def __init__(
        self,
        settings: ReplaySettings,
        specs: Transition,
        num_envs: int,
        step: tf.Variable,
        actors: int = 1,
        *,
        reward: Callable[[Nest, Nest], tf.Tensor],
        terminated: Callable[[Nest, Nest], tf.Tensor] | None = None,
        is_compilable: bool = True,
    ) -> None:
        if settings.hindsight == "none":
            raise ValueError("HindsightSource: `settings.hindsight` must choose the goals")
        super().__init__(settings, specs, num_envs, step, actors)
        self._reward, self._terminated, self.is_compilable = reward, terminated, is_compilable

    def sample(self, key: TensorLike) -> ReplayBatch:
        index_key, goal_key = split_key(key)
        indices = self.buffer.sample(self.settings.batch_size, index_key)
        count = self.settings.relabelled_samples()
        goals = self._draw_goals(indices[:count], goal_key)

        def rescore(
            reached: Nest, reward: tf.Tensor, ended: tf.Tensor
        ) -> tuple[tf.Tensor, tf.Tensor]:
            old = reached, reward, ended
            new = self._rescore(goals, *map_leaves(lambda x: x[:count], old))
            return map_leaves(lambda x, rest: tf.concat([x, rest[count:]], 0), new, old[1:])

        batch, real = self.batch_at(indices, rescore), self.buffer.real_frames(indices[:count])
        steps = tf.minimum(self.buffer.episode_span(indices[:count])[1] + 1, self.settings.n_step)
        return batch._replace(
            observation=self._relabel(batch.observation, goals, real),
            next_observation=self._relabel(batch.next_observation, goals, real + steps),
        )

    def _relabel(self, observation: Nest, goals: tf.Tensor, real_frames: tf.Tensor) -> Nest:
        """Gives the first rows their `goals`, but not the zeros that pad a history."""
        old, history = observation["desired_goal"], self.buffer.history
        if history > 1:
            is_real = tf.range(history, 0, -1, tf.int64) <= real_frames[:, None]
            shape = [-1, history] + [1] * (goals.shape.rank - 1)
            goals = tf.where_v2(
                tf.reshape(is_real, shape), goals[:, None], tf.zeros([], goals.dtype)
            )
        rest = old[self.settings.relabelled_samples() :]
        return observation | {"desired_goal": tf.concat([goals, rest], 0)}

    def _draw_goals(self, indices: tf.Tensor, key: TensorLike) -> Nest:
        first, last = self.buffer.episode_span(indices)
        first = {"future": 0, "final": last, "episode": first}[self.settings.hindsight]
        draws = tf.random.stateless_uniform(tf.shape(indices), key, 0, 2**62, tf.int64)
        return self.buffer.reached(indices, first + draws % (last - first + 1))["achieved_goal"]

    def _rescore(
        self, goals: Nest, reached: Nest, reward: tf.Tensor, ended: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The `[B, U, n_step]` rewards and ends under the `[B, ...]` new `goals`."""
        shape = reward.shape.as_list()
        achieved, old = map_leaves(
            lambda x: tf.reshape(x, [-1, *x.shape.as_list()[3:]]),
            (reached["achieved_goal"], reached["desired_goal"]),
        )
        new = map_leaves(lambda goal: tf.repeat(goal, shape[1] * shape[2], 0), goals)
        reward = tf.reshape(self._reward(achieved, new), shape)
        if self._terminated:
            was_goal, is_goal = (
                tf.reshape(self._terminated(achieved, x), shape) for x in (old, new)
            )
            # An end that the old goal does not explain, such as a fall, ends under any goal.
            ended = is_goal | (ended & ~was_goal)
        return clip_rewards(reward) if self.settings.clip_rewards else reward, ended
