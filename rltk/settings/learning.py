"""Settings that several methods share."""

from rltk.errors import UserError
from rltk.settings.base import Settings, setting
from rltk.settings.values import Schedule


class NetworkSettings(Settings):
    """The network."""

    image_layout: str = setting(
        "auto",
        "Where the default network finds a picture's sides. channels_last: [..., height, width, "
        "channels]. channels_first: [..., height, width]. auto: guess from the shape. as_is: "
        "convolve only observations of three axes, as [height, width, channels].",
        choices=("auto", "channels_last", "channels_first", "as_is"),
        before="as_is",
    )
    hidden: tuple[int, ...] = setting(
        (64, 64), "Widths of the default network's hidden layers.", minimum=1, maximum=16_384
    )
    activation: str = setting("relu", "Their activation.", choices=("relu", "tanh", "elu"))
    weight_init: str = setting(
        "normal",
        "How the default network's weights start: truncated normal, or orthogonal.",
        choices=("normal", "orthogonal"),
        before="normal",
    )
    convolutions: str = setting(
        "auto",
        "Layers for pictures. small: 16 3x3 filters. large: the Atari network's three layers. "
        "auto: large from 36x36, small from 5x5.",
        choices=("auto", "none", "small", "large"),
    )
    convolution_layers: tuple[int, ...] = setting(
        (),
        "Your own layers for pictures, as the filters, size and stride of each. "
        "32,8,4,64,4,2,64,3,1 is --convolutions=large.",
        minimum=1,
        maximum=4096,
        needs="convolutions=auto",
        before=(),
    )
    hidden_norm: str = setting(
        "none",
        "layer normalises each convolution and hidden layer before its activation. dense leaves "
        "out the convolutions, where it costs most.",
        choices=("none", "layer", "dense"),
        before="none",
    )
    input_width: int = setting(
        0,
        "Give each part of a Dict or Tuple observation its own first layer, this wide; 0 for none.",
        minimum=0,
        maximum=16_384,
    )
    network: str = setting(
        "",
        "module:fn, your own network instead: a function fn(observation, num_outputs), or a "
        "Sonnet module or tf_keras Model class that takes num_outputs.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.convolution_layers) % 3:
            raise UserError(
                "--convolution_layers takes three numbers for each layer (filters, size and "
                f"stride), but has {len(self.convolution_layers)}"
            )


class LearningSettings(Settings):
    """What every agent has."""

    scale_observations: bool = setting(False, "Map bounded Box observations to [-1, 1].")
    normalize_observations: bool = setting(
        False, "Standardise Box observations by their running mean and deviation."
    )
    normalize_pixels: bool = setting(
        False,
        "Do so for each entry of uint8 observations, which takes away a still background.",
        before=False,
    )
    gamma: float = setting(0.99, "Discount per step.", minimum=0, maximum=1)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1].")
    learning_rate: Schedule = setting(
        1e-3, "A number, or step:value points joined by lines.", minimum=0
    )
    adam_epsilon: float = setting(1e-8, "Adam's epsilon.", above=0)
    max_grad_norm: float = setting(10.0, "Limit on the gradient's norm; 0 for none.", minimum=0)


class ReplaySettings(LearningSettings):
    """What every agent with replay has."""

    batch_size: int = setting(128, "Transitions in one update.", minimum=1, maximum=2**20)
    replay_size: int = setting(100_000, "Transitions that replay holds.", minimum=1)
    warmup: int = setting(1_000, "Steps before learning starts.", minimum=0)
    train_every: int = setting(4, "Steps between rounds of updates.", minimum=1)
    updates_per_train: int = setting(1, "Updates in each round.", minimum=1, maximum=10**6)
    n_step: int = setting(
        1, "Rewards summed before bootstrapping.", minimum=1, maximum=1024, before=1
    )
    prioritized: bool = setting(
        False, "Replay transitions more often the larger their TD error.", before=False
    )
    priority_exponent: float = setting(
        0.5,
        "The power of the TD error in a priority.",
        minimum=0,
        maximum=1,
        needs="prioritized=true",
        before=0.5,
    )
    importance_exponent: Schedule = setting(
        ((0, 0.4), (1_000_000, 1.0)),
        "How fully weights undo the bias of priorities; a number, or step:value points.",
        minimum=0,
        maximum=1,
        needs="prioritized=true",
        before=((0, 0.4), (1_000_000, 1.0)),
    )
    hindsight: str = setting(
        "none",
        "Replay steps with a goal that their episode achieved: at the same or a later step "
        "(future), at its end (final), or anywhere (episode).",
        choices=("none", "future", "final", "episode"),
        before="none",
    )
    hindsight_goals: int = setting(
        4,
        "Samples with a new goal for each that keeps its own.",
        minimum=1,
        needs="hindsight=future|final|episode",
        before=4,
    )
    demonstrations: str = setting(
        "", "An .npz file of transitions, such as experiments.swarm writes, to start replay with."
    )

    def replay_window(self) -> tuple[int, int]:
        """The frames in one sample's state, and how many of its steps are trained on."""
        return 1, 1

    def needs_action_masks(self) -> bool:
        """Whether the loss reads the mask of the state acted in, as well as the next one's."""
        return False

    def relabelled_samples(self) -> int:
        """How many of a batch's samples get a new goal under `hindsight`."""
        return self.batch_size * self.hindsight_goals // (self.hindsight_goals + 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hindsight != "none" and not self.relabelled_samples():
            raise UserError("--hindsight needs a --batch_size of 2 or more")
        if self.batch_size > self.replay_size:
            raise UserError(
                f"--batch_size={self.batch_size} is larger than --replay_size={self.replay_size}"
            )


class SupervisedSettings(Settings):
    """Learning from examples."""

    learning_rate: Schedule = setting(
        1e-3, "Adam's learning rate: a number, or step:value points joined by lines.", minimum=0
    )
    batch_size: int = setting(32, "Examples in one step.", minimum=1, maximum=2**16)
    eval_every: int = setting(
        500, "Steps between validation scores; 0 for none.", minimum=0, may_change=True
    )
