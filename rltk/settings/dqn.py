"""Settings of the DQN agent."""

from rltk.errors import UserError
from rltk.settings.base import Settings, setting
from rltk.settings.values import Schedule


class NetworkSettings(Settings):
    """The network."""

    hidden: tuple[int, ...] = setting(
        (64, 64), "Widths of the default network's hidden layers.", minimum=1, maximum=16_384
    )
    network: str = setting(
        "",
        "module:fn, your own network: a function fn(observation, num_outputs), or a Sonnet "
        "module class that takes num_outputs.",
    )


class DQNSettings(Settings):
    """DQN. A schedule is a number, or step:value points joined by lines (0:1,10000:0.05)."""

    double: bool = setting(True, "Let the online network choose the next action (Double DQN).")
    dueling: bool = setting(False, "Learn a state value and advantages (dueling DQN).")
    scale_observations: bool = setting(False, "Map bounded Box observations to [-1, 1].")
    gamma: float = setting(0.99, "Discount per step.", minimum=0, maximum=1)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1].")
    huber_delta: float = setting(
        1.0, "Error beyond which the loss is linear; 0 keeps it quadratic.", minimum=0
    )
    learning_rate: Schedule = setting(1e-3, "Schedule of Adam's learning rate.", minimum=0)
    adam_epsilon: float = setting(1e-8, "Adam's epsilon.", above=0)
    max_grad_norm: float = setting(10.0, "Limit on the gradient's norm; 0 for none.", minimum=0)
    epsilon: Schedule = setting(
        ((0, 1.0), (10_000, 0.05)),
        "Schedule of the chance of a random action.",
        minimum=0,
        maximum=1,
    )
    batch_size: int = setting(128, "Transitions in one update.", minimum=1, maximum=2**20)
    replay_size: int = setting(100_000, "Transitions that replay holds.", minimum=1)
    warmup: int = setting(1_000, "Steps before learning starts.", minimum=0)
    train_every: int = setting(4, "Steps between rounds of updates.", minimum=1)
    updates_per_train: int = setting(1, "Updates in each round.", minimum=1, maximum=10**6)
    target_every: int = setting(250, "Steps between updates of the target network.", minimum=1)
    target_tau: float = setting(
        1.0, "Share of the online weights that a target update takes.", above=0, maximum=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size > self.replay_size:
            raise UserError(
                f"--batch_size={self.batch_size} is larger than --replay_size={self.replay_size}"
            )
