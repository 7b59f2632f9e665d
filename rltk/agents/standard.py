"""An agent assembled from a settings class, a policy class and a learner class."""

from typing import Any, Generic, TypeVar

import tensorflow.compat.v1 as tf

from rltk.agents.base import Agent, Learner, Policy
from rltk.agents.user_networks import NetworkFactory
from rltk.envs import EnvSpec
from rltk.networks import FeedForward
from rltk.settings import Settings

SettingsType = TypeVar("SettingsType", bound=Settings)


class StandardAgent(Agent, Generic[SettingsType]):
    """An agent made of settings and a network.

    Args:
        settings: An instance of the agent's `settings_class`; by default, its defaults.
        network: A function `fn(observation, num_outputs)`, or a module class that takes
            `num_outputs`. It sees observations as `rltk.envs.encode_observation` gives them.

    Attributes:
        settings_class: Declares the agent's flags.
        policy_class: Takes `(settings, network, spec, step)`.
        learner_class: Takes `(settings, policy, spec, step, num_envs)`; in a `ReplayAgent`,
            `(settings, policy, source, step)`.
    """

    settings_class: type[SettingsType]
    policy_class: Any
    learner_class: Any

    def __init__(
        self, settings: SettingsType | None = None, network: NetworkFactory = FeedForward
    ) -> None:
        self.settings, self.network = settings or self.settings_class(), network
        if not isinstance(self.settings, self.settings_class):
            raise ValueError(
                f"{type(self).__name__}: `settings` must be {self.settings_class.__name__}, got "
                f"{type(settings).__name__}"
            )

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> Policy:
        return self.policy_class(self.settings, self.network, spec, step)

    def make_learner(self, policy: Any, spec: EnvSpec, step: tf.Variable, num_envs: int) -> Learner:
        return self.learner_class(self.settings, policy, spec, step, num_envs)
