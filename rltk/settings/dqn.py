"""Settings of the DQN agent."""

from rltk.errors import UserError
from rltk.settings.base import setting
from rltk.settings.learning import ReplaySettings
from rltk.settings.values import Schedule


class DQNSettings(ReplaySettings):
    """DQN."""

    double: bool = setting(
        True,
        "Let the online network choose the next action (Double DQN).",
        needs="munchausen=false",
    )
    dueling: bool = setting(False, "Learn a state value and advantages (dueling DQN).")
    huber_delta: float = setting(
        1.0, "Error beyond which the loss is linear; 0 keeps it quadratic.", minimum=0
    )
    epsilon: Schedule = setting(
        ((0, 1.0), (10_000, 0.05)),
        "Probability of a random action: a number, or step:value points joined by lines.",
        minimum=0,
        maximum=1,
    )
    target_every: int = setting(250, "Steps between updates of the target network.", minimum=1)
    target_tau: float = setting(
        1.0, "Share of the online weights that a target update takes.", above=0, maximum=1
    )
    history: int = setting(1, "Latest observations that make one state.", minimum=1, maximum=1024)
    noisy: bool = setting(False, "Explore by noise in the dense layers, as well as by --epsilon.")
    head: str = setting(
        "scalar",
        "Learn each action's mean return, or its distribution: on fixed atoms, as fixed quantiles, "
        "or as a function of the quantile's level (iqn).",
        choices=("scalar", "c51", "quantile", "iqn"),
    )
    atoms: int = setting(
        51,
        "Atoms or quantiles in a distribution; for iqn, the levels drawn in each pass.",
        minimum=2,
        maximum=1024,
        needs="head=c51|quantile|iqn",
    )
    value_min: float = setting(-10.0, "The lowest atom.", needs="head=c51")
    value_max: float = setting(10.0, "The highest atom.", needs="head=c51")
    iqn_width: int = setting(
        128,
        "Width of the network's features, the levels' embedding and the layer after them.",
        minimum=1,
        maximum=16_384,
        needs="head=iqn",
        before=128,
    )
    munchausen: bool = setting(
        False, "Add the log-policy to rewards, and bootstrap from soft values.", before=False
    )
    munchausen_temperature: float = setting(
        0.03, "Temperature of that softmax policy.", above=0, needs="munchausen=true", before=0.03
    )
    munchausen_scale: float = setting(
        0.9,
        "Weight of the log-policy; 0 leaves soft Q-learning.",
        minimum=0,
        maximum=1,
        needs="munchausen=true",
        before=0.9,
    )
    munchausen_clip: float = setting(
        1.0,
        "Limit on the size of the temperature times the log-policy.",
        minimum=0,
        needs="munchausen=true",
        before=1.0,
    )

    def replay_window(self) -> tuple[int, int]:
        return self.history, 1

    def needs_action_masks(self) -> bool:
        return self.munchausen

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.value_min >= self.value_max:
            raise UserError(
                f"--value_min={self.value_min} must be below --value_max={self.value_max}"
            )
