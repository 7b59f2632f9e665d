"""Replay that stores each observation once, and rebuilds histories and n-step returns."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import Transition, state_variable
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.replay.columns import gather_rows, make_columns, write_rows
from rltk.replay.priorities import SumTree


class Window(NamedTuple):
    """`B` sampled histories of `H` frames, and the last `U` steps taken in each.

    Attributes:
        observation: `[B, H, ...]`, oldest first, and zero before the episode began.
        action: `[B, U, ...]`.
        reward: `[B, U]`, the discounted sum of up to `n_step` rewards.
        discount: `[B, U]`, gamma to the power of that number of steps; 0 at a true end.
        next_observation: `[B, H, ...]`, the history after those steps.
        next_action_mask: `[B, U, A]` there, or `None`.
        info: The declared entries, each `[B, U, ...]`.
        real: The bool `[B, U]` valid mask; false for steps before the episode began.
    """

    observation: Nest
    action: Nest
    reward: TensorLike
    discount: TensorLike
    next_observation: Nest
    next_action_mask: TensorLike
    info: Nest
    real: TensorLike


class _Frame(NamedTuple):
    """What a slot holds as soon as its observation is seen."""

    observation: Nest
    action_mask: TensorLike
    first: TensorLike
    has_step: TensorLike


class _Step(NamedTuple):
    """What a slot holds once an action was taken from its observation."""

    action: Nest
    reward: TensorLike
    terminated: TensorLike
    info: Nest


Rescore = Callable[[Nest, tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]
"""From the observations that steps reached, their rewards and `terminated`, to new such two."""


class FrameReplay:
    """Keeps the latest frames of `num_envs` streams, and samples steps by priority.

    A transition continues the one before it in its stream unless `timestep.first` is set. An
    episode's last frame is kept too, so a target can bootstrap from it after a time limit.
    Sampling is uniform until `set_priorities` is used. As with `Replay`, the variables are local
    ones, and a compiled loop must add before it samples.

    Args:
        specs: A `Transition` of `tf.TensorSpec`s, such as `EnvSpec.transition()`.
        capacity: Frames kept, rounded up to a multiple of `num_envs`: one for each step, and one
            more for each episode.
        num_envs: Streams that are written side by side.
        history: `H`, the frames in one state.
        name: Name scope of the variables.
    """

    def __init__(
        self,
        specs: Transition,
        capacity: int,
        num_envs: int = 1,
        *,
        history: int = 1,
        name: str = "replay",
    ) -> None:
        if min(capacity, num_envs, history) < 1:
            raise ValueError(
                f"FrameReplay: capacity {capacity}, num_envs {num_envs} and history {history} "
                "must be positive"
            )
        self.num_envs, self.history = num_envs, history
        # Each stream's ring also holds the frames before its oldest step, and after its newest.
        self._length = -(-capacity // num_envs) + history
        # Writes that a long block has itself made stale go to a slot that is never read.
        self._spare = self._length * num_envs
        self._blank = self._spare + 1
        flag = tf.TensorSpec([], tf.bool)
        frame = _Frame(specs.timestep.observation, specs.timestep.action_mask, flag, flag)
        step = _Step(specs.action, specs.reward, flag, specs.info)
        with tf.name_scope(name):
            self._frames, self._steps = make_columns(
                (frame, step), self._blank + 1, f"a {name} of {capacity:,} frames"
            )
            self._newest = state_variable("newest", [num_envs], local=True)
            self._tree = SumTree(self._spare + 1)
            self._highest = state_variable("highest_priority", [], tf.float32, local=True)

    def size(self) -> tf.Tensor:
        """The int64 number of steps that can be sampled. It takes time in proportion to that."""
        return tf.count_nonzero(self._tree.get(tf.range(self._spare)))

    def add(self, transitions: Transition, *, streams: TensorLike = None) -> tf.Operation:
        """Writes `[T, num_envs, ...]` transitions over the oldest, at the highest priority yet.

        Given `K` distinct int64 `streams`, the block is `[T, K, ...]` and continues only those.
        """
        now, then = transitions.timestep, transitions.next_timestep
        is_all = streams is None
        streams, first, slots = self._place(now.first, streams)
        [width] = streams.shape.as_list()

        def locate(slots: tf.Tensor, oldest: TensorLike = None) -> tf.Tensor:
            """The flat indices of `[T, K]` slot numbers; the spare's for any before `oldest`."""
            indices = slots % self._length + streams * self._length
            if oldest is not None:
                indices = tf.where_v2(slots >= oldest, indices, tf.constant(self._spare, tf.int64))
            return tf.reshape(indices, [-1])

        newest = tf.maximum(tf.reduce_max(slots, 0) + 1, self._newest.sparse_read(streams))
        oldest = newest - self._length + 1
        here, there = locate(slots, oldest), locate(slots + 1, oldest)
        no, yes = tf.zeros_like(first), tf.ones_like(first)
        reached = write_rows(
            self._frames, there, _Frame(then.observation, then.action_mask, no, no), width
        )
        with tf.control_dependencies([reached]):
            frames = write_rows(
                self._frames, here, _Frame(now.observation, now.action_mask, first, yes), width
            )
        step = _Step(
            transitions.action, transitions.reward, transitions.terminated, transitions.info
        )
        # Each new frame breaks the history of the old step `history - 1` slots ahead of it.
        ahead = slots + self.history
        lost = locate(tf.concat([ahead - 1, ahead], 0))
        whole = locate(slots, oldest + self.history - 1)
        priority = tf.where_v2(
            whole < self._spare, tf.maximum(self._highest.read_value(), 1.0), 0.0
        )
        listed = self._tree.set(whole, priority, cleared=lost)
        if is_all:
            moved = self._newest.assign(newest, read_value=False)
        else:
            moved = tf.scatter_update(self._newest, streams, newest).op
        return tf.group(frames, write_rows(self._steps, here, step, width), listed, moved)

    def _place(self, first: TensorLike, streams: TensorLike) -> tuple[tf.Tensor, ...]:
        """A block's `[K]` streams, its `[T, K]` `first`, and the slot that each step acts from.

        Slots are numbered from the start of the run, and do not wrap around.
        """
        if streams is None:
            streams = _offsets(0, self.num_envs)
        streams = tf.convert_to_tensor(streams, tf.int64)
        first = tf.ensure_shape(
            tf.convert_to_tensor(first, tf.bool), [None, *streams.shape.as_list()]
        )
        moves = 1 + tf.cast(first, tf.int64)
        return streams, first, self._newest.sparse_read(streams) + tf.cumsum(moves) - 1

    def sample(self, batch_size: int, key: TensorLike) -> tf.Tensor:
        """The int64 `[batch_size]` indices (`places`), drawn with replacement. Add first."""
        return self._tree.sample(batch_size, key)

    def priorities(self, places: TensorLike) -> tf.Tensor:
        """The priorities at the sampled indices `places`."""
        return self._tree.get(places)

    def set_priorities(self, places: TensorLike, priorities: TensorLike) -> tf.Operation:
        """Gives `[B]` priorities above 0 to indices that were sampled since the last `add`."""
        highest = tf.maximum(self._highest.read_value(), tf.reduce_max(priorities))
        return tf.group(self._tree.set(places, priorities), self._highest.assign(highest).op)

    def combined_state(self, places: TensorLike) -> Nest:
        """`[B, *frame, H + 1]`: `[..., :-1]` is the state, and `[..., 1:]` the next state."""
        frames, _ = self._history(self._shift(places, 1), self.history + 1)
        return map_leaves(lambda x: tf.transpose(x, [0, *range(2, x.shape.rank), 1]), frames)

    def action_masks(self, places: TensorLike, steps: int = 1) -> tf.Tensor | None:
        """`[B, U, A]`, the actions that were allowed in the steps of a `Window`; or `None`."""
        indices = tf.convert_to_tensor(places, tf.int64)
        return gather_rows(self._frames.action_mask, self._starts(indices, steps)[0])

    def read(
        self,
        places: TensorLike,
        gamma: float,
        *,
        n_step: int = 1,
        steps: int = 1,
        rescore: Rescore | None = None,
    ) -> Window:
        """The `Window` that ends at each of `[B]` sampled steps.

        Args:
            places: Indices from `sample`.
            gamma: Discount per step.
            n_step: Rewards to sum. There are fewer at an episode's end and the newest steps.
            steps: `U`, at most `history`. Above 1, it needs an `n_step` of 1.
            rescore: Takes the observations that the steps reached, their rewards and their
                `terminated`, each `[B, U, n_step, ...]`, and gives others in place of the last two.
        """
        if n_step < 1 or not 1 <= steps <= (self.history if n_step == 1 else 1):
            raise ValueError(
                f"FrameReplay.read: cannot give steps={steps} with n_step={n_step} from a history "
                f"of {self.history}"
            )
        indices = tf.convert_to_tensor(places, tf.int64)
        starts, valid = self._starts(indices, steps)
        following = self._shift(starts[..., None], _offsets(0, n_step))
        stops = tf.cumsum(tf.cast(~self._frames.has_step.sparse_read(following), tf.int32), 2)
        taken = tf.equal(stops, 0)
        rewards, ends = gather_rows((self._steps.reward, self._steps.terminated), following)
        if rescore:
            reached = gather_rows(self._frames.observation, self._shift(following, 1))
            rewards, ends = rescore(reached, rewards, ends)
            taken &= tf.equal(tf.cumsum(tf.cast(ends, tf.int32), 2, exclusive=True), 0)
        count = tf.reduce_sum(tf.cast(taken, tf.int64), 2)
        rewards, terminated = tf.where_v2(taken, rewards, 0.0), tf.reduce_any(taken & ends, 2)
        powers = tf.constant([gamma**k for k in range(n_step + 1)], tf.float32)
        ends = self._shift(starts, count)
        return Window(
            observation=self._history(indices, self.history)[0],
            action=gather_rows(self._steps.action, starts),
            reward=tf.reduce_sum(rewards * powers[:-1], 2),
            discount=tf.where_v2(terminated, 0.0, tf.gather(powers, count)),
            next_observation=self._history(ends[:, -1], self.history)[0],
            next_action_mask=gather_rows(self._frames.action_mask, ends),
            info=gather_rows(self._steps.info, starts),
            real=valid,
        )

    def _starts(self, indices: tf.Tensor, steps: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The `[B, steps]` steps up to `indices`, and which are in their episode.

        Any other is replaced by the last.
        """
        valid = self._window(indices, steps)[1]
        offsets = _offsets(1 - steps, 1) * tf.cast(valid, tf.int64)
        return self._shift(indices[:, None], offsets), valid

    def _window(self, indices: tf.Tensor, length: int) -> tuple[tf.Tensor, tf.Tensor]:
        window = self._shift(indices[:, None], _offsets(1 - length, 1))
        firsts = tf.cast(self._frames.first.sparse_read(window), tf.int32)
        return window, tf.equal(tf.cumsum(firsts, 1, exclusive=True, reverse=True), 0)

    def _history(self, indices: tf.Tensor, length: int) -> tuple[Nest, tf.Tensor]:
        """The `[B, length, ...]` frames up to `indices`, and which belong to the same episode."""
        window, valid = self._window(indices, length)
        # Reading a slot that is never written is far cheaper than masking every pixel.
        window = tf.where_v2(valid, window, tf.constant(self._blank, tf.int64))
        return gather_rows(self._frames.observation, window), valid

    def _slot(self, indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The slot numbers of `indices`, and the newest of their streams."""
        newest = self._newest.sparse_read(indices // self._length)
        return newest - (newest - indices) % self._length, newest

    def _shift(self, indices: TensorLike, offsets: TensorLike) -> tf.Tensor:
        return indices - indices % self._length + (indices + offsets) % self._length


def _offsets(start: int, stop: int) -> tf.Tensor:
    return tf.constant(list(range(start, stop)), tf.int64)
