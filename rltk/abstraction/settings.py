"""Settings of state abstraction. Sizes and rates default to the paper's for Column World."""

from typing import Any

from rltk.settings.base import Settings, setting
from rltk.settings.values import Schedule


class CollectionSettings(Settings):
    """Where the transitions come from."""

    data: str = setting("", "An .npz file of transitions. Empty: collect them from --env.")
    policy: str = setting(
        "",
        "A finished DQN run that gives the Q-values, or one for each of --tasks. Empty: those in "
        "--data, or the exact ones of a built-in world.",
    )
    rows: int = setting(10_000, "Transitions to collect.", minimum=1, maximum=10**8)
    epsilon: float = setting(
        0.5, "Probability of a random action in collecting.", minimum=0, maximum=1
    )
    tasks: str = setting(
        "", "Collect and learn several tasks, such as stack2,row2; each is the env's `task`."
    )
    held_out_kwargs: dict[str, Any] = setting(
        {}, "Changes to --env_kwargs for the held-out rows and the final episodes, as JSON."
    )
    save_transitions: bool = setting(
        False, "Write the collected rows to transitions.npz in the run folder.", may_change=True
    )
    gamma: float = setting(0.9, "Discount of exact Q-values and of plans.", minimum=0, maximum=1)


class PipelineSettings(Settings):
    """Preparing the transitions."""

    limit_rows: int = setting(0, "Use only this many rows from the start; 0 for all.", minimum=0)
    validation_fraction: float = setting(0.2, "Share of the rows held out.", above=0, maximum=1)
    oversample: bool = setting(False, "Redraw training rows until half have a reward above 0.")
    image_size: int = setting(
        0, "Resize square 2-D states to this many pixels a side; 0 never.", minimum=0, maximum=1024
    )
    standardize: bool = setting(False, "Give each training pixel mean 0 and deviation 1.")
    q_divisor: float = setting(1.0, "Divides the logged Q-values.", above=0)
    discount_q: bool = setting(False, "Multiply the logged Q-values by --gamma.")
    advantages: bool = setting(
        False, "Subtract each row's best Q-value, so that clusters follow the choice of action."
    )
    goal_rows: bool = setting(False, "Make each goal that was reached a state, with a last row.")


class AbstractionSettings(Settings):
    """The model that groups states into clusters."""

    method: str = setting(
        "hmm",
        "The encoder's prior; or partition, which splits a learned model's distinct states.",
        choices=("hmm", "gmm", "partition"),
    )
    clusters: int = setting(6, "Components of the prior.", minimum=1, maximum=10_000)
    latent_size: int = setting(32, "Numbers in an encoded state.", minimum=1, maximum=1024)
    filters: tuple[int, ...] = setting(
        (), "Widths of the convolutions that read images.", minimum=1, maximum=4096
    )
    kernel_size: int = setting(4, "Side of each filter.", minimum=1, maximum=32)
    stride: int = setting(2, "Stride of each convolution.", minimum=1, maximum=32)
    batch_norm: bool = setting(False, "Normalise after each convolution.")
    hidden: tuple[int, ...] = setting((128, 128), "Dense widths.", minimum=1, maximum=16_384)
    q_weight: float = setting(1.0, "Weight of the Q loss.", minimum=0)
    entropy_weight: float = setting(1e-4, "Weight of the encoder's entropy.", minimum=0)
    prior_weight: float = setting(1e-4, "Weight of the prior's log-likelihood.", minimum=0)
    weight_decay: float = setting(1e-4, "Weight of half the squared weights.", minimum=0)
    taken_action_only: bool = setting(False, "Learn only the Q-value of each row's action.")
    both_states: bool = setting(
        False, "With the hmm: let the next state's entropy and likelihood train the encoder too."
    )
    mean_spread: float = setting(0.01, "Deviation of the clusters' starting means.", above=0)
    learning_rate: Schedule = setting(
        ((0, 0.01),), "Adam's rate for the encoder: a number, or step:value points.", minimum=0
    )
    prior_learning_rate: float = setting(0.01, "Adam's rate for the prior.", minimum=0)
    batch_size: int = setting(100, "Rows in one step.", minimum=1, maximum=2**16)
    refresh_steps: int = setting(
        200, "Batches that refresh batch norm's statistics at the end.", minimum=0, may_change=True
    )
    refit_steps: int = setting(
        1000,
        "Steps that fit the prior, weights included, to the frozen encoder at the end.",
        minimum=0,
        may_change=True,
    )
    restart_prior: bool = setting(
        True, "Before those steps, start the prior afresh by k-means++ and EM.", may_change=True
    )
    starts: int = setting(
        8, "Fresh starts to try; the likeliest is kept.", minimum=1, maximum=1000, may_change=True
    )
    split_epsilon: float = setting(
        0.5,
        "The most that a block's states differ.",
        minimum=0,
        may_change=True,
        needs="method=partition",
    )
    eval_every: int = setting(
        500, "Steps between scores on the held-out rows; 0 for none.", minimum=0, may_change=True
    )


class PlanSettings(Settings):
    """Planning and acting. A finished run can be given others, and plans again."""

    plan: str = setting(
        "value_iteration",
        "Plan in the abstract MDP, or use each cluster's mean logged Q-values.",
        choices=("value_iteration", "mean_q"),
        may_change=True,
    )
    goals: str = setting(
        "", "Further goals to plan for; each needs a column reward_<goal>.", may_change=True
    )
    goal_threshold: float = setting(
        0.99, "A goal's mean rewards under this count as 0.", minimum=0, may_change=True
    )
    soft_counts: bool = setting(
        False, "Share each row among clusters by its posterior.", may_change=True
    )
    prune_below: float = setting(
        0.0,
        "Drop a prior's clusters that hold under this share of the rows.",
        minimum=0,
        maximum=1,
        may_change=True,
    )
    belief: str = setting(
        "soft",
        "Act on the posterior over clusters, on the likeliest, or on a drawn one.",
        choices=("soft", "likeliest", "sampled"),
        may_change=True,
    )
    temperature: float = setting(
        0.0, "Of the softmax over actions; 0 is greedy.", minimum=0, may_change=True
    )
    eval_episodes: int = setting(
        100, "Episodes in each final score.", minimum=1, maximum=10**6, may_change=True
    )
    eval_max_steps: int = setting(
        0, "Cut them after this many steps; 0 uses the env's limit.", minimum=0, may_change=True
    )
    eval_epsilon: float = setting(
        0.0, "Probability of a random action in them.", minimum=0, maximum=1, may_change=True
    )
