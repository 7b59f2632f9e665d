"""Settings of the PQN agent."""

from rltk.settings.base import setting
from rltk.settings.learning import LearningSettings
from rltk.settings.values import Schedule


class PQNSettings(LearningSettings, learning_rate=5e-4):
    """PQN."""

    rollout_length: int = setting(
        32, "Steps of each environment between updates.", minimum=1, maximum=2**20
    )
    epochs: int = setting(2, "Passes over each rollout.", minimum=1, maximum=10**4)
    minibatches: int = setting(
        8, "Gradient steps in each pass. It must divide the rollout's steps.", minimum=1
    )
    q_lambda: float = setting(
        0.65, "0 bootstraps after one step; 1 uses whole returns.", minimum=0, maximum=1
    )
    epsilon: Schedule = setting(
        ((0, 1.0), (100_000, 0.05)),
        "Probability of a random action: a number, or step:value points joined by lines.",
        minimum=0,
        maximum=1,
    )
    reward_scale: float = setting(
        1.0, "The network gives Q-values times this, which should bring them near 1.", above=0
    )
    optimizer: str = setting(
        "radam", "radam is Adam with a warm-up of its own.", choices=("radam", "adam")
    )
