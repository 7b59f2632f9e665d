"""SeqGAN's rewards (Yu et al., 2017): what a discriminator makes of a prefix's completions."""

from collections.abc import Callable

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import as_key, best_effort_shape, checked_arguments, fold_in
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, Seed, TensorLike
from rltk.sequences.decoding import TokenModel, decode

_WINDOW = 4


def rollout_rewards(
    model: TokenModel,
    tokens: TensorLike,
    scorer: Callable[[tf.Tensor], tf.Tensor],
    num_rollouts: int = 16,
    *,
    start_token: TensorLike = 0,
    seed: Seed = None,
    name: str | None = None,
) -> tf.Tensor:
    """`[B, L]`: entry t is the mean score of completions of the first t + 1 `tokens` `[B, L]`.

    The last is the score of `tokens` themselves. No gradient flows through it, and since the
    completions differ in length, XLA cannot compile it.

    Args:
        model: A `TokenModel` with a recurrent state or none. To lag, keep a second network,
            and run `update_target(lagging.variables, generator.variables, 0.2)` after each update.
        tokens: Integers.
        scorer: From tokens `[N, L]` to scores `[N]`.
        num_rollouts: Completions of each prefix.
        start_token: The model's first input.
        seed: `None`, an int or a stateless key.
        name: Name scope.
    """
    with checked_arguments("rollout_rewards", name) as check:
        tokens = tf.cast(check.integers("tokens", tokens, "B L", minimum=0), tf.int32)
        check.integers("num_rollouts", num_rollouts, "", minimum=1)
        (batch, length), key = best_effort_shape(tokens, 2), as_key(seed)
        whole = check.floats("scorer", scorer(tokens), "B")
        copies = tf.tile(tokens, [num_rollouts, 1])
        _, state = model(tf.zeros_like(copies[:, :1]) + start_token, None)

        def complete(time: tf.Tensor, rewards: tf.Tensor, before: Nest) -> tuple:
            # The state is carried along the prefix, so that no completion reads it again.
            logits, after = model(copies[:, time, None], None if state is None else before)
            rest = decode(
                model, length - time - 1, logits=logits[:, -1], state=after, seed=fold_in(key, time)
            )
            completed = tf.concat([copies[:, : time + 1], rest.tokens], 1)
            scores = tf.reshape(
                scorer(tf.ensure_shape(completed, copies.shape)), [num_rollouts, batch]
            )
            is_now = tf.equal(tf.range(length), time)
            updated = tf.where_v2(is_now, tf.reduce_mean(scores, 0)[:, None], rewards)
            after = () if state is None else after
            return time + 1, *map_leaves(
                lambda x, y: tf.ensure_shape(x, y.shape), (updated, after), (rewards, before)
            )

        start = (
            0,
            whole[:, None] + tf.zeros_like(tokens, whole.dtype),
            () if state is None else state,
        )
        rewards = tf.while_loop(
            lambda time, *_: time < length - 1, complete, start, back_prop=False
        )[1]
        return tf.stop_gradient(rewards)


class SequenceDiscriminator(snt.Module):
    """Logits `[B]` that tokens `[B, L]` are real: a convolution, and its maximum over time.

    Args:
        vocabulary: V.
        embedding: Its width.
        filters: Each reads four tokens.
        name: Name of the module.
    """

    def __init__(
        self, vocabulary: int, embedding: int = 32, filters: int = 128, name: str = "discriminator"
    ) -> None:
        super().__init__(name=name)
        start = snt.initializers.RandomNormal(stddev=0.1)
        self._embed = snt.Embed(vocabulary, embedding, initializer=start, name="embed")
        self._filters = snt.Linear(filters, name="filters")
        self._output = snt.nets.MLP([filters, 1], name="output")

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:
        batch, length = best_effort_shape(tokens, 2)
        padded = tf.pad(self._embed(tokens), [[0, 0], [_WINDOW - 1, 0], [0, 0]])
        windows = tf.concat([padded[:, i : i + length] for i in range(_WINDOW)], -1)
        features = tf.nn.relu(self._filters(tf.reshape(windows, [-1, windows.shape[-1]])))
        features = tf.reshape(features, [batch, length, self._filters.output_size])
        return self._output(tf.reduce_max(features, 1))[:, 0]
