"""The constructor that rltk's own agents share."""

from typing import Generic, TypeVar

from rltk.agents.base import Agent
from rltk.agents.user_networks import NetworkFactory
from rltk.networks import FeedForward
from rltk.settings import Settings

SettingsType = TypeVar("SettingsType", bound=Settings)


class StandardAgent(Agent, Generic[SettingsType]):
    """An agent made of settings and a network.

    Args:
        settings: An instance of the agent's `settings_class`; by default, its defaults.
        network: A function `fn(observation, num_outputs)`, or a module class that takes
            `num_outputs`. It sees observations as `rltk.envs.encode_observation` gives them.
    """

    settings_class: type[SettingsType]

    def __init__(
        self, settings: SettingsType | None = None, network: NetworkFactory = FeedForward
    ) -> None:
        self.settings, self.network = settings or self.settings_class(), network
        if not isinstance(self.settings, self.settings_class):
            raise ValueError(
                f"{type(self).__name__}: `settings` must be {self.settings_class.__name__}, got "
                f"{type(settings).__name__}"
            )
