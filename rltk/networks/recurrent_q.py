"""Action values from a recurrent core."""

from collections.abc import Callable

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph.types import Nest, TensorLike
from rltk.networks.feedforward import dueling
from rltk.networks.recurrent import GRU, LSTM, run_core
from rltk.networks.signatures import accepted_options
from rltk.networks.torsos import FeedForward


class RecurrentQNetwork(snt.Module):
    """A torso, a `core` that also sees the last action, and a dueling head, as R2D2 has.

    Args:
        torso: Maps observations to `[N, F]`, before the ReLU.
        width: Of the core, and of the head's hidden layer.
        num_actions: `A`.
        core: "lstm" or "gru".
        timescale: As for `LSTM`.
        name: Name of the module.
    """

    def __init__(
        self,
        torso: Callable[..., tf.Tensor],
        width: int,
        num_actions: int,
        core: str = "lstm",
        *,
        timescale: int = 0,
        name: str = "recurrent_q",
    ) -> None:
        super().__init__(name=name)
        if core not in ("lstm", "gru"):
            raise ValueError(f"RecurrentQNetwork: `core` must be lstm or gru, got {core!r}")
        self._torso, self._actions = torso, num_actions
        self.core = (LSTM if core == "lstm" else GRU)(width, timescale=timescale)
        self._head = FeedForward(1 + num_actions, [width], name="head")

    def __call__(
        self,
        observation: Nest,
        last_action: tf.Tensor,
        first: tf.Tensor,
        state: Nest,
        is_training: bool = False,
        key: TensorLike = None,
    ) -> tuple[tf.Tensor, Nest]:
        """The Q-values, `[B, A]` or `[T, B, A]`, and the core's state after the last step.

        Args:
            observation: A float nest of `[N, ...]`. Sequences are flattened time-major, N = T * B.
            last_action: Integer `[N]`, from 0. It is not read where an episode starts.
            first: Bool `[B]` or `[T, B]`, true where an episode starts.
            state: The core's `[B, ...]` state before the first step.
            is_training: For the torso.
            key: For the torso.
        """
        options = accepted_options(self._torso, is_training=is_training, key=key)
        features = tf.nn.relu(self._torso(observation, **options))
        goes_on = 1 - tf.cast(tf.reshape(first, [-1, 1]), tf.float32)
        features = tf.concat([features, goes_on * tf.one_hot(last_action, self._actions)], 1)
        features, state = run_core(self.core, features, state, first)
        outputs = self._head(features)
        q = dueling(outputs[:, 0], outputs[:, 1:])
        if first.shape.rank == 2:
            q = tf.reshape(q, tf.concat([tf.shape(first), [self._actions]], 0))
        return q, state
