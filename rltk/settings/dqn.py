"""Settings of the DQN agent."""

from rltk.settings.base import setting
from rltk.settings.learning import ReplaySettings
from rltk.settings.values import Schedule


class DQNSettings(ReplaySettings):
    """DQN."""

    double: bool = setting(True, "Let the online network choose the next action (Double DQN).")
    dueling: bool = setting(False, "Learn a state value and advantages (dueling DQN).")
    huber_delta: float = setting(
        1.0, "Error beyond which the loss is linear; 0 keeps it quadratic.", minimum=0
    )
    epsilon: Schedule = setting(
        ((0, 1.0), (10_000, 0.05)),
        "Chance of a random action: a number, or step:value points joined by lines.",
        minimum=0,
        maximum=1,
    )
    target_every: int = setting(250, "Steps between updates of the target network.", minimum=1)
    target_tau: float = setting(
        1.0, "Share of the online weights that a target update takes.", above=0, maximum=1
    )
