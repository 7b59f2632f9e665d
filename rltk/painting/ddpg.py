"""DDPG for painting, with or without the renderer as its model (Huang, Heng and Zhou, 2019)."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, Optimizer, after_running, schedule, split_key, update_target
from rltk.losses import td_learning
from rltk.networks import Network, TargetNetwork
from rltk.painting.critics import Critic, Discriminator
from rltk.painting.observations import Scene, actor_input
from rltk.painting.painter import Painter
from rltk.painting.resnets import ResNetCritic
from rltk.painting.rewards import gradient_penalty, pixel_reward
from rltk.painting.settings import PaintSettings

_DISCRIMINATOR_RATE, _DISCRIMINATOR_BETA = 3e-4, 0.5
_SMALL_ERROR = 2e-3


class PaintingLosses(NamedTuple):
    """The `actor`'s and the `critic`'s loss, and the critic's `target`, each `[B]`."""

    actor: tf.Tensor
    critic: tf.Tensor
    target: tf.Tensor


class PaintingModel:
    """The networks and losses, on any tensors.

    With a model, Q(s, a) = r(s, a) + V(canvas, next canvas): the renderer and the reward are known
    and differentiable, so the critic only learns the discounted worth of the steps after this one.

    Args:
        painter: The actor and the renderer.
        settings: It reads `reward`, `model_based`, `gamma` and `target_tau`.
    """

    def __init__(self, painter: Painter, settings: PaintSettings) -> None:
        self.painter, self._settings = painter, settings
        self._has_future = painter.settings.episode_length > 1 and settings.gamma > 0
        is_resnet = painter.settings.painter_networks == "resnet"
        critic = ResNetCritic(painter.settings.actor_width) if is_resnet else Critic()
        self.critic = Network(critic, "critic")
        # The target networks' names are those that checkpoints have.
        self._target_actor = TargetNetwork(painter.actor, "slow_actor")
        self._target_critic = TargetNetwork(self.critic, "slow_critic")
        self._pairs = [(self._target_actor, painter.actor), (self._target_critic, self.critic)]
        self.discriminator = None
        if settings.reward == "adversarial":
            self.discriminator = Network(Discriminator(), "discriminator")
            self._target_discriminator = TargetNetwork(self.discriminator, "slow_discriminator")
            self._pairs.append((self._target_discriminator, self.discriminator))

    def reward(self, scene: Scene, later: Scene) -> tf.Tensor:
        """`[B]`: what the agent learns from."""
        if self.discriminator is None:
            kind = self._settings.reward
            return pixel_reward(scene.canvas, later.canvas, scene.target, kind, mask=scene.mask)
        before, after = (
            self._target_discriminator(_pair(x.target, x.canvas)) for x in (scene, later)
        )
        # The penalty bounds the slope, so scores grow as the root of the number of pixels.
        return (after - before) / (3 * self.painter.settings.image_size**2) ** 0.5

    def losses(self, scene: Scene, action: tf.Tensor, next_canvas: tf.Tensor) -> PaintingLosses:
        """The losses on recorded steps: in `scene`, `action` `[B, A]` gave `next_canvas`."""
        check = ArgumentChecker("PaintingModel.losses")
        check.floats("scene.canvas", scene.canvas, "B W W 3")
        action = check.floats("action", action, f"B {self.painter.action_size}")
        next_canvas = check.floats("next_canvas", next_canvas, "B W W 3")
        later = scene._replace(canvas=next_canvas, step=scene.step + 1)
        if self.discriminator:
            self.discriminator(_pair(scene.target, scene.canvas))
        chosen = self.painter.act_in_training(scene)
        discount = self._settings.gamma * self._goes_on(later)
        if self._settings.model_based:
            value, reward = self._value(self.critic, scene, later), tf.zeros_like(discount)
        else:
            value, reward = (
                self._value(self.critic, scene, scene, action),
                self.reward(scene, later),
            )
        next_q = tf.zeros_like(discount)
        if self._has_future:
            next_q = self._q(
                self._target_critic, later, self.painter.act(later, self._target_actor)
            )
        critic, extra = td_learning(value, reward, discount, next_q)
        # This changes no state's best action, and keeps first steps from drowning the rest.
        error = tf.reduce_mean(tf.square(scene.canvas - scene.target), [1, 2, 3]) + _SMALL_ERROR
        actor = -self._q(self.critic, scene, chosen) / error
        return PaintingLosses(actor, critic / tf.square(error), extra.target)

    def discriminator_loss(self, target: tf.Tensor, canvas: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        """`[B]`: the Wasserstein loss with a gradient penalty, for the adversarial reward."""
        assert self.discriminator
        real, fake = _pair(target, target), _pair(target, canvas)
        penalty = gradient_penalty(self.discriminator, real, fake, seed=key)
        return self.discriminator(fake) - self.discriminator(real) + penalty

    def update_target(self, tau: float | None = None) -> tf.Operation:
        """Moves every slow copy, by the settings' `target_tau` unless another is given."""
        rate = self._settings.target_tau if tau is None else tau
        return tf.group([update_target(a.variables, b.variables, rate) for a, b in self._pairs])

    def _q(self, critic: Network | TargetNetwork, scene: Scene, action: tf.Tensor) -> tf.Tensor:
        if not self._settings.model_based:
            return self._value(critic, scene, scene, action)
        later = self.painter.paint(scene, action)
        return self.reward(scene, later) + (
            self._value(critic, scene, later) if self._has_future else 0
        )

    def _value(
        self, critic: Network | TargetNetwork, scene: Scene, later: Scene, *action: tf.Tensor
    ) -> tf.Tensor:
        planes = actor_input(later._replace(mask=None), self.painter.settings.episode_length)
        return critic(tf.concat([scene.canvas, planes], -1), *action) * self._goes_on(later)

    def _goes_on(self, scene: Scene) -> tf.Tensor:
        return tf.cast(scene.step < self.painter.settings.episode_length, tf.float32)


class PaintingLearner:
    """Trains a `PaintingModel`, whose `losses` must have been built once, with Adam."""

    def __init__(self, model: PaintingModel, settings: PaintSettings, step: tf.Variable) -> None:
        self._model = model
        self._actor, self._critic = (
            Optimizer(
                tf.train.AdamOptimizer(lambda x=share: x * schedule(step, settings.learning_rate)),
                network.trainable_variables,
                max_grad_norm=1.0,
            )
            for network, share in (
                (model.painter.actor, settings.actor_rate_scale),
                (model.critic, 1),
            )
        )
        if model.discriminator:
            adam = tf.train.AdamOptimizer(_DISCRIMINATOR_RATE, _DISCRIMINATOR_BETA)
            self._discriminator = Optimizer(adam, model.discriminator.trainable_variables)

    def update(
        self, scene: Scene, action: tf.Tensor, next_canvas: tf.Tensor, key: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """One step of every network. Returns the mean losses, whose evaluation takes it."""
        losses = self._model.losses(scene, action, next_canvas)
        work = {
            "actor_loss": (self._actor, losses.actor),
            "critic_loss": (self._critic, losses.critic),
        }
        if self._model.discriminator:
            loss = self._model.discriminator_loss(scene.target, next_canvas, split_key(key)[0])
            work["discriminator_loss"] = self._discriminator, loss
        means = {name: tf.reduce_mean(loss) for name, (_, loss) in work.items()}
        gradients = {name: work[name][0].gradients(mean) for name, mean in means.items()}
        # The actor's gradient reads the critic, so no network moves until all are known.
        with tf.control_dependencies(tf.nest.flatten(gradients)):
            steps = [work[name][0].apply(gradient) for name, gradient in gradients.items()]
        with tf.control_dependencies(steps):
            return after_running([self._model.update_target()], means)


def _pair(target: tf.Tensor, canvas: tf.Tensor) -> tf.Tensor:
    return tf.concat([target, canvas], -1)
