"""Implicit Q-learning."""

import tensorflow.compat.v1 as tf

from rltk import losses, sampling
from rltk.agents.base import Metrics
from rltk.agents.off_policy.base import BoundedPolicy, OffPolicyLearner
from rltk.agents.replay_learner import ReplayAgent
from rltk.agents.updates import adam, prefixed
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.envs import EnvSpec
from rltk.graph import after_running, freeze_collection, make_key, split_key
from rltk.graph.gradients import clip_or_nan
from rltk.graph.types import Nest, TensorLike
from rltk.networks import Network
from rltk.replay import ReplayBatch, ReplaySource
from rltk.settings import IQLSettings

_LOG_STD_RANGE = (-20.0, 2.0)


class IQLPolicy(BoundedPolicy):
    """A Gaussian around the tanh of the actor's outputs, with one `log_std` for every state."""

    def __init__(
        self, settings: IQLSettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        super().__init__(settings, network, spec, step)
        self.log_std = tf.Variable([0.0] * self.actions.size, name="log_std", use_resource=True)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [*super().trainable_variables, self.log_std]

    def distribution(self, outputs: tf.Tensor) -> sampling.DiagonalGaussian:
        """The distribution over actions scaled to [-1, 1], before they are clipped."""
        return sampling.DiagonalGaussian(
            tf.tanh(outputs), clip_or_nan(self.log_std, *_LOG_STD_RANGE)
        )

    def raw_action(self, outputs: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        return tf.tanh(outputs) if key is None else self.distribution(outputs).sample(key)


class IQLLearner(OffPolicyLearner):
    """Bootstraps from a `state_value` network, so the critics are asked only of logged actions."""

    settings: IQLSettings
    policy: IQLPolicy

    def __init__(
        self, settings: IQLSettings, policy: IQLPolicy, source: ReplaySource, step: tf.Variable
    ) -> None:
        super().__init__(settings, policy, source, step)
        self.state_value, key = Network(bind_network(policy.network, 1), "state_value"), make_key(0)
        with freeze_collection(tf.GraphKeys.UPDATE_OPS):
            self.state_value.train(policy.encode(source.sample(key).observation), key=key)
        self._value_optimizer = adam(
            self.state_value.trainable_variables, settings, step, factor=settings.critic_rate_factor
        )

    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        return self.state_value(observation, key=key)[:, 0]

    def actor_loss(
        self, batch: ReplayBatch, outputs: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, Metrics]:
        """It takes each row's advantage from `batch.info`."""
        loss, extra = losses.advantage_weighted_regression(
            self.policy.distribution(outputs).log_prob(batch.action),
            batch.info["advantage"],
            self.settings.inverse_temperature,
            self.settings.max_weight,
        )
        return tf.reduce_mean(loss), {"action_weight": tf.reduce_mean(extra.weight)}

    def improve_actor(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        """Trains the state value too. Both learn from the same advantages."""
        actor_key, value_key = split_key(key)
        output = self.state_value.train(batch.observation, key=value_key)
        value_loss, batch = self._with_advantages(batch, output.value[:, 0], value_key)
        value_loss = sum(output.losses, value_loss)
        before = [*output.updates, batch.info["advantage"]]
        with tf.control_dependencies([self._value_optimizer.minimize(value_loss, after=before)]):
            metrics = super().improve_actor(batch, actor_key)
        own = {"value_loss": value_loss} | prefixed("state_value", output.metrics)
        return after_running(metrics.values(), metrics | own)

    def validation_losses(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        encoded = self.encoded(batch)
        value = self.state_value(encoded.observation, key=key)[:, 0]
        value_loss, encoded = self._with_advantages(encoded, value, key)
        others = super().validation_losses(batch._replace(info=encoded.info), key)
        return others | {"value_loss": value_loss}

    def _with_advantages(
        self, batch: ReplayBatch, value: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, ReplayBatch]:
        q = self.critics.target_value(batch.observation, batch.action, key=key)
        loss, extra = losses.expectile_regression(value, q, self.settings.expectile)
        info = dict(batch.info or {}, advantage=tf.stop_gradient(extra.td_error))
        return batch.mean(loss), batch._replace(info=info)


class IQLAgent(ReplayAgent[IQLSettings]):
    """Implicit Q-learning (Kostrikov, Nair and Levine, 2022), for bounded Box actions."""

    settings_class = IQLSettings
    policy_class = IQLPolicy
    learner_class = IQLLearner
