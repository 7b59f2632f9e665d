"""SeqGAN's rewards (Yu et al., 2017): what a discriminator makes of a prefix's completions."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

from rltk.graph import as_key, best_effort_shape, checked_arguments, fold_in
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, Seed, TensorLike
from rltk.sampling.guards import nan_unless
from rltk.sequences.decoding import TokenModel, decode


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

    The last is the score of `tokens` themselves. No gradient flows through it.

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
            start = {"logits": logits[:, -1], "state": after, "seed": fold_in(key, time)}
            rest = decode(model, length - time - 1, pad_to=length, **start).tokens
            places = tf.range(length)
            moved = tf.gather(rest, tf.maximum(places - time - 1, 0), axis=1)
            completed = tf.where_v2(places <= time, copies, moved)
            scores = scorer(tf.ensure_shape(completed, copies.shape))
            # Under XLA a failed draw is -1, which an embedding would take for 0.
            scores = nan_unless(tf.reduce_all(completed >= 0, 1), tf.convert_to_tensor(scores))
            scores = tf.reshape(scores, [num_rollouts, batch])
            is_now = tf.equal(places, time)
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
