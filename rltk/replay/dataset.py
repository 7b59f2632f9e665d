"""Logged transitions as a source of batches."""

from collections.abc import Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.graph import Transition
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import TensorLike
from rltk.replay.columns import gather_rows
from rltk.replay.sources import ReplayBatch, ReplaySource, needs_frames
from rltk.returns import clip_rewards
from rltk.settings.learning import ReplaySettings


class DatasetSource(ReplaySource):
    """Single transitions, drawn uniformly from a table that never changes.

    Its variables are in no collection, so checkpoints do not repeat the data. Before sampling, run
    `initializer` with `feeds`.

    Args:
        settings: Gives `batch_size`, `gamma` and `clip_rewards`.
        data: A `Transition` of `[N, ...]` arrays.
        rows: The indices of the rows that `sample` draws from; by default all.

    Attributes:
        initializer: The op that copies the data into the session.
        feeds: What it must be fed.
    """

    def __init__(
        self, settings: ReplaySettings, data: Transition, rows: np.ndarray | None = None
    ) -> None:
        if needs_frames(settings) or settings.hindsight != "none" or settings.demonstrations:
            raise UserError(
                "a dataset gives its own single steps, so not --n_step, --prioritized, --history, "
                "--hindsight or --demonstrations"
            )
        self.settings = settings
        rows = np.arange(len(data.reward)) if rows is None else rows
        feeds: dict[tf.Tensor, np.ndarray] = {}

        def variable(values: np.ndarray) -> tf.Variable:
            start = tf.placeholder(values.dtype, values.shape)
            feeds[start] = values
            return tf.Variable(start, trainable=False, collections=[], use_resource=True)

        table = ReplayBatch(
            observation=data.timestep.observation,
            action=data.action,
            reward=data.reward,
            discount=np.where(data.terminated, 0, settings.gamma).astype(np.float32),
            next_observation=data.next_timestep.observation,
            next_action_mask=data.next_timestep.action_mask,
            weights=None,
            action_mask=data.timestep.action_mask,
        )
        with tf.name_scope("dataset"):
            self._table, self._rows = map_leaves(variable, (table, rows))
        self._count = len(rows)
        self.initializer = tf.variables_initializer(leaves((self._table, self._rows)))
        self.feeds: Mapping[tf.Tensor, np.ndarray] = feeds

    def add(self, transitions: Transition) -> tf.Operation:
        raise UserError("a DatasetSource takes no new transitions")

    def sample(self, key: TensorLike) -> ReplayBatch:
        drawn = tf.random.stateless_uniform(
            [self.settings.batch_size], key, 0, self._count, tf.int64
        )
        return self.batch_at(self._rows.sparse_read(drawn))

    def batch_at(self, indices: TensorLike) -> ReplayBatch:
        """The batch of the data's rows at `[B]` `indices`, which may be held-out ones."""
        batch = gather_rows(self._table, indices)
        reward = clip_rewards(batch.reward) if self.settings.clip_rewards else batch.reward
        return batch._replace(reward=reward, weights=tf.ones_like(reward), indices=indices)
