"""SeqGAN's two losses (Yu et al., 2017)."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import as_key, best_effort_shape, checked_arguments, split_key
from rltk.graph.types import Seed, TensorLike
from rltk.losses import reinforce
from rltk.sequences.decoding import TokenModel, decode, sequence_log_probs
from rltk.sequences.rollouts import rollout_rewards


class SeqGANLosses(NamedTuple):
    """The `[B]` losses, and the generated `tokens` with their `rewards`, both `[B, L]`.

    Each loss has gradients for its own network alone.
    """

    generator_loss: tf.Tensor
    discriminator_loss: tf.Tensor
    tokens: tf.Tensor
    rewards: tf.Tensor


def seqgan_losses(
    generator: TokenModel,
    discriminator: Callable[[tf.Tensor], tf.Tensor],
    tokens: TensorLike,
    *,
    rollout_model: TokenModel | None = None,
    num_rollouts: int = 16,
    baseline: bool = False,
    start_token: TensorLike = 0,
    seed: Seed = None,
    name: str | None = None,
) -> SeqGANLosses:
    """Generates one sequence for each of the real `tokens` `[B, L]`, and judges both.

    The generator's loss is REINFORCE on `rollout_rewards`, summed over time. The discriminator's is
    its cross-entropy, averaged over the real and the generated sequence. If one session call trains
    both networks, make the discriminator's step wait for `rewards`.

    Args:
        generator: A `TokenModel`, such as an `LSTMGenerator`.
        discriminator: From tokens `[N, L]` to logits `[N]` that they are real.
        tokens: Integers.
        rollout_model: Completes prefixes; usually a lagging copy. By default, `generator`.
        num_rollouts: Completions of each prefix.
        baseline: Subtract the batch's mean reward at each position.
        start_token: The models' first input.
        seed: `None`, an int or a stateless key.
        name: Name scope.
    """
    with checked_arguments("seqgan_losses", name) as check:
        tokens = tf.cast(check.integers("tokens", tokens, "B L", minimum=0), tf.int32)
        batch, length = best_effort_shape(tokens, 2)
        sample_key, rollout_key = split_key(as_key(seed))
        generated = decode(
            generator, length, start_token=start_token, batch_size=batch, seed=sample_key
        ).tokens
        rewards = rollout_rewards(
            generator if rollout_model is None else rollout_model,
            generated,
            lambda x: tf.sigmoid(discriminator(x)),
            num_rollouts,
            start_token=start_token,
            seed=rollout_key,
        )
        advantages = rewards - tf.reduce_mean(rewards, 0) if baseline else rewards
        log_probs = sequence_log_probs(generator, generated, start_token)
        return SeqGANLosses(
            generator_loss=tf.reduce_sum(reinforce(log_probs, advantages).loss, 1),
            discriminator_loss=discriminator_loss(discriminator, tokens, generated),
            tokens=generated,
            rewards=rewards,
        )


def discriminator_loss(
    discriminator: Callable[[tf.Tensor], tf.Tensor], real: tf.Tensor, generated: tf.Tensor
) -> tf.Tensor:
    """`[B]`: the cross-entropy, averaged over a `real` and a `generated` sequence `[B, L]`."""
    real_logits, fake_logits = tf.split(discriminator(tf.concat([real, generated], 0)), 2)
    return (tf.nn.softplus(-real_logits) + tf.nn.softplus(fake_logits)) / 2
