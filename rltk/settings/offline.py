"""Settings of the agents that are made for logged data."""

from rltk.settings.actor_critic import OffPolicySettings, TD3Settings
from rltk.settings.base import setting
from rltk.settings.dqn import DQNSettings
from rltk.settings.learning import ReplaySettings


class BCSettings(ReplaySettings, batch_size=256, max_grad_norm=0.0, normalize_observations=True):
    """Behaviour cloning."""


class TD3BCSettings(TD3Settings, learning_rate=3e-4, normalize_observations=True):
    """TD3+BC."""

    q_weight: float = setting(
        2.5,
        "Weight of the scaled Q-value beside the error in the action: the paper's alpha.",
        minimum=0,
    )


class IQLSettings(OffPolicySettings, learning_rate=3e-4, normalize_observations=True):
    """IQL."""

    expectile: float = setting(
        0.7, "The expectile of the Q-values that the state value learns.", above=0, maximum=1
    )
    inverse_temperature: float = setting(
        3.0, "The factor on an advantage in the exponent of its action's weight.", minimum=0
    )
    max_weight: float = setting(100.0, "Limit on that weight.", above=0)


class CQLSettings(DQNSettings, learning_rate=3e-4, normalize_observations=True):
    """Discrete CQL."""

    conservative_weight: float = setting(
        1.0, "Weight of the penalty on the values of actions that the data lack.", minimum=0
    )
