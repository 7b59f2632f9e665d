"""An actor for Discrete actions, for agents that learn from replay."""

import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.agents.base import Policy, PolicyStep
from rltk.agents.observations import ObservationEncoder
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.envs.spaces import EnvSpec, discrete_actions, placeholders
from rltk.graph import TimeStep, make_key, split_key
from rltk.graph.types import Nest, TensorLike
from rltk.networks import Network
from rltk.settings import ReplaySettings


class DiscreteActions:
    """A Discrete space's `size` actions, as indices from 0."""

    def __init__(self, spec: EnvSpec) -> None:
        actions = discrete_actions(spec)
        self.size, self._start = len(actions), actions.start

    def to_env(self, raw: tf.Tensor) -> tf.Tensor:
        """The environment's actions."""
        return raw + self._start

    def to_raw(self, action: tf.Tensor) -> tf.Tensor:
        """The inverse of `to_env`."""
        return action - self._start


class CategoricalPolicy(Policy):
    """An `actor` network that gives logits. It acts at random during the warm-up."""

    exported_extras = ("logits",)

    def __init__(
        self, settings: ReplaySettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        self.settings, self.network, self._step = settings, network, step
        self.actions = DiscreteActions(spec)
        self.encode = ObservationEncoder(spec.observation_space, settings)
        self.actor = Network(bind_network(network, self.actions.size), "actor")
        self.act(placeholders(spec.timestep(), None), (), make_key(0), greedy=True)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """What the actor's loss trains."""
        return self.actor.trainable_variables

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        logits = self.actor(self.encode(timestep.observation), key=split_key(key, 1)[0])
        if greedy:
            logits = sampling.mask_values(logits, timestep.action_mask)
            return PolicyStep(
                self.actions.to_env(sampling.greedy(logits)), {"logits": logits}, state
            )
        logits = tf.where_v2(self._step < self.settings.warmup, 0.0, logits)
        index = sampling.Categorical(logits, mask=timestep.action_mask).sample(key)
        return PolicyStep(self.actions.to_env(index), {}, state)
