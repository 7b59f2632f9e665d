"""The baseline: learn a model of the distinct states, and split them into blocks."""

from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import abstraction, bottlenecks
from rltk.abstraction.job import AbstractionJob
from rltk.data.transitions import Columns
from rltk.errors import UserError
from rltk.graph import after_running
from rltk.graph.types import Nest
from rltk.networks import flatten_nest

_MAX_STATES = 1000


class PartitionJob(AbstractionJob):
    """A network predicts each action's reward, ending and next state.

    A state that training never saw takes the block of the nearest one that it did.
    """

    curve_metrics = ("reward_loss", "transition_loss")

    def build(self) -> Columns:
        train = self.dataset.train
        if self.settings.batch_norm or self.problem.tasks:
            raise UserError("--batch_norm and --tasks are for the gmm and hmm methods")
        self.eval_every = 0
        self._known, next_state = self._number_states()
        self._num_known = len(next(iter(self._known.values())))
        self._network = abstraction.Encoder(self.num_actions * (2 + self._num_known), self.settings)
        self._nearest = self._nearest_known(self.dataset.inputs(self.states))
        outputs = self._predict(self._known_inputs())
        probs = tf.transpose(tf.nn.softmax(outputs[..., 2:]), [1, 0, 2])
        self._mdp = abstraction.TabularMDP(outputs[..., 0], tf.sigmoid(outputs[..., 1]), probs)
        names = (*self.states, "action", "reward", "terminated")
        return {name: train[name] for name in names} | {"next_state": next_state}

    def update(self, batch: Nest, key: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = tf.gather(
            self._predict(self.dataset.inputs(batch)), batch["action"], batch_dims=1
        )
        ended = tf.cast(batch["terminated"], tf.float32)
        ending = tf.nn.sigmoid_cross_entropy_with_logits(labels=ended, logits=outputs[:, 1])
        moving = tf.nn.sparse_softmax_cross_entropy_with_logits(
            labels=batch["next_state"], logits=outputs[:, 2:]
        )
        metrics = {
            "reward_loss": tf.reduce_mean(tf.squared_difference(outputs[:, 0], batch["reward"])),
            "transition_loss": tf.reduce_mean(ending + (1 - ended) * moving),
        }
        optimizer = self.adam(self._network.trainable_variables, self.settings.learning_rate)
        return after_running([optimizer.minimize(tf.add_n(list(metrics.values())))], metrics)

    def settle(self) -> None:
        mdp = self.session.run(self._mdp)
        blocks = abstraction.refine_partition(mdp, self.settings.split_epsilon)
        self._members = np.eye(blocks.max() + 1, dtype=np.float32)[blocks]

    def posterior(self, columns: Columns, prefix: str = "") -> np.ndarray:
        return self._members[self.compute(self._nearest, columns, prefix)]

    def make_classifier(self) -> Callable[[Nest], tf.Tensor]:
        return lambda inputs: tf.gather(self._members, self._nearest_known(inputs))

    def _predict(self, inputs: Nest) -> tf.Tensor:
        return tf.reshape(self._network(inputs, False), [-1, self.num_actions, 2 + self._num_known])

    def _known_inputs(self) -> Nest:
        return self.dataset.inputs({name: tf.constant(x) for name, x in self._known.items()})

    def _nearest_known(self, inputs: Nest) -> tf.Tensor:
        known = flatten_nest(self._known_inputs())
        return bottlenecks.nearest_code(flatten_nest(inputs), known).index

    def _number_states(self) -> tuple[Columns, np.ndarray]:
        """The distinct training states, and the number of each row's next state among them."""
        numbers: dict[bytes, int] = {}
        known: list[tuple[np.ndarray, ...]] = []
        found = []
        for prefix in ("", "next_"):
            for parts in zip(
                *(self.dataset.train[prefix + name] for name in self.states), strict=True
            ):
                found.append(numbers.setdefault(b"".join(x.tobytes() for x in parts), len(numbers)))
                if len(numbers) > _MAX_STATES:
                    raise UserError(
                        f"--method=partition needs states that repeat, but the rows have more than "
                        f"{_MAX_STATES:,} different ones"
                    )
                if len(numbers) > len(known):
                    known.append(parts)
        columns = dict(zip(self.states, map(np.array, zip(*known, strict=True)), strict=True))
        return columns, np.array(found[len(found) // 2 :], np.int32)
