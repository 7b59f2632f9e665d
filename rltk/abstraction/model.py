"""The variational model: an encoder that must predict Q-values, under a prior with clusters."""

import math
from typing import NamedTuple

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.abstraction.priors import ClusterPrior
from rltk.abstraction.settings import AbstractionSettings
from rltk.graph import LossOutput, as_key, batched_index, checked_arguments, split_key
from rltk.graph.nests import leaves
from rltk.graph.types import Nest, Seed, TensorLike
from rltk.networks import BatchNorm, flatten_nest

_LEAST_DEVIATION = 1e-6


class Encoder(snt.Module):
    """From a nest of float `[B, ...]` parts to `[B, num_outputs]`.

    With `settings.filters`, each `[B, H, W]` or `[B, H, W, C]` part has its own convolutions. The
    other parts join them at the dense layers.
    """

    def __init__(
        self, num_outputs: int, settings: AbstractionSettings, name: str = "encoder"
    ) -> None:
        super().__init__(name=name)
        self._settings = settings
        self._mlp = snt.nets.MLP([*settings.hidden, num_outputs], name="mlp")

    def __call__(self, inputs: Nest, is_training: bool) -> tf.Tensor:
        parts = leaves(inputs)
        self._make_convolutions(parts)
        for index, layers in self._convolutions.items():
            image = parts[index] if parts[index].shape.rank == 4 else parts[index][..., None]
            for convolution, norm in layers:
                image = convolution(image)
                image = tf.nn.relu(norm(image, is_training) if norm else image)
            parts[index] = image
        return self._mlp(flatten_nest(parts))

    @snt.once
    def _make_convolutions(self, parts: list[tf.Tensor]) -> None:
        own = self._settings
        self._convolutions = {
            index: [
                (
                    snt.Conv2D(width, own.kernel_size, own.stride, name=f"conv_{index}_{depth}"),
                    BatchNorm(name=f"norm_{index}_{depth}") if own.batch_norm else None,
                )
                for depth, width in enumerate(own.filters)
            ]
            for index, part in enumerate(parts)
            if part.shape.rank in (3, 4)
        }


class AbstractionLoss(NamedTuple):
    """The terms of the loss, each `[B]`. The prior is fitted on `-log_likelihood` alone."""

    q_loss: tf.Tensor
    entropy: tf.Tensor
    log_likelihood: tf.Tensor


class AbstractionModel(snt.Module):
    """Encodes states as Gaussians, from which one linear layer predicts Q-values.

    Args:
        settings: Its sizes, its prior (`method`) and the weights of the loss.
        num_actions: A.
        num_tasks: M.
        q_mean: Added to the Q layer's output; a scalar or `[M, A]`.
        q_deviation: Multiplies it first. With the data's own moments, encoded states of about unit
            size fit any Q-values, and learning is much quicker.
        name: Of the module.

    Attributes:
        encoder: The `Encoder`. Its batch-norm updates join `UPDATE_OPS`.
        prior: The `ClusterPrior`.
    """

    def __init__(
        self,
        settings: AbstractionSettings,
        num_actions: int,
        num_tasks: int = 1,
        *,
        q_mean: TensorLike = 0.0,
        q_deviation: float = 1.0,
        name: str = "abstraction",
    ) -> None:
        super().__init__(name=name)
        self._settings, self._q_shape = settings, (num_tasks, num_actions)
        self._q_mean, self._q_deviation = q_mean, q_deviation
        self.encoder = Encoder(2 * settings.latent_size, settings)
        self._q_layer = snt.Linear(num_tasks * num_actions, name="q")
        self.prior = ClusterPrior(
            settings.clusters,
            settings.latent_size,
            num_actions if settings.method == "hmm" else None,
            mean_spread=settings.mean_spread,
        )

    @property
    def encoder_variables(self) -> list[tf.Variable]:
        """What `loss` trains: the encoder and the Q layer. They exist once it has been called."""
        return [*self.encoder.trainable_variables, *self._q_layer.trainable_variables]

    def encode(self, observation: Nest, is_training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """The mean and the log deviation, each `[B, D]`."""
        mean, spread = tf.split(self.encoder(observation, is_training), 2, 1)
        return mean, tf.log(tf.nn.softplus(spread) + _LEAST_DEVIATION)

    def q_values(self, latent: tf.Tensor) -> tf.Tensor:
        """`[B, M, A]` from `[B, D]`."""
        outputs = tf.reshape(self._q_layer(latent), [-1, *self._q_shape])
        return outputs * self._q_deviation + self._q_mean

    def posterior(self, observation: Nest) -> tf.Tensor:
        """`[B, K]`: the probability of each cluster, given the mean of the encoded state."""
        return self.prior(self.encode(observation)[0]).responsibilities

    def loss(
        self,
        observation: Nest,
        action: TensorLike,
        q_values: TensorLike,
        next_observation: Nest,
        terminated: TensorLike,
        *,
        seed: Seed = None,
    ) -> LossOutput:
        """The encoder's `[B]` loss, weight decay included, and its `AbstractionLoss`.

        `q_values` are `[B, M, A]`. Only the HMM reads `next_observation` and `terminated`.
        """
        own = self._settings
        with checked_arguments("AbstractionModel.loss") as check:
            action = check.integers("action", action, "B")
            targets = check.floats("q_values", q_values, "B {} {}".format(*self._q_shape))
            terminated = check.bools("terminated", terminated, "B")
        key, next_key = split_key(as_key(seed))
        latent, entropy = self._draw(observation, key)
        next_latent = None
        if own.method == "hmm":
            next_latent, next_entropy = self._draw(next_observation, next_key)
            if own.both_states:
                entropy += tf.where_v2(terminated, 0.0, next_entropy)
            else:
                next_latent = tf.stop_gradient(next_latent)
        errors = 0.5 * tf.reduce_mean(tf.squared_difference(self.q_values(latent), targets), 1)
        q_loss = (
            batched_index(errors, action) if own.taken_action_only else tf.reduce_mean(errors, 1)
        )
        log_likelihood = self.prior.log_likelihood(latent, action, next_latent, terminated)
        decay = tf.add_n([tf.nn.l2_loss(v) for v in self.encoder_variables if v.shape.rank > 1])
        loss = own.q_weight * q_loss + own.weight_decay * decay
        loss -= own.entropy_weight * entropy + own.prior_weight * log_likelihood
        return LossOutput(loss, AbstractionLoss(q_loss, entropy, log_likelihood))

    def _draw(self, observation: Nest, key: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """An encoded state, and the entropy of its distribution."""
        mean, log_std = self.encode(observation, is_training=True)
        entropy = tf.reduce_sum(log_std + 0.5 * math.log(2 * math.pi * math.e), 1)
        return sampling.gaussian(mean, log_std, seed=key), entropy
