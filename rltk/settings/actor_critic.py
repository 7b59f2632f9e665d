"""Settings of the actor-critic agents."""

import dataclasses
from typing import Any

from rltk.errors import UserError
from rltk.settings.base import setting
from rltk.settings.learning import LearningSettings, ReplaySettings
from rltk.settings.values import Schedule, names_in


class OnPolicySettings(LearningSettings):
    """What every agent that learns from fresh rollouts has."""

    rollout_length: int = setting(
        128, "Steps of each environment between updates.", minimum=1, maximum=2**20
    )
    gae_lambda: float = setting(
        0.95, "0 trusts the critic after one step; 1 uses whole returns.", minimum=0, maximum=1
    )
    value_weight: float = setting(0.5, "Weight of the critic's squared error.", minimum=0)
    entropy_weight: float = setting(0.0, "Weight of the entropy bonus.", minimum=0)
    normalize_advantages: bool = setting(True, "Standardise each rollout's advantages.")
    normalize_returns: bool = setting(
        True, "Let the critic predict returns standardised by their running mean and deviation."
    )
    scale_rewards_by_return: bool = setting(
        False,
        "Divide rewards by the running deviation of the discounted return, and clip them at 10.",
        before=False,
    )
    policy_init_scale: float = setting(
        1.0,
        "A factor on the first weights of the default policy network's last layer.",
        above=0,
        needs="head=separate",
        before=1.0,
    )
    initial_log_std: float = setting(-0.5, "First log-deviation of Box actions, scaled to [-1, 1].")
    head: str = setting(
        "separate",
        "separate: one network for the policy and another for the value. linear: two layers on "
        "one network's features. mlp: two MLPs on them, the value also seeing the policy.",
        choices=("separate", "linear", "mlp"),
    )
    features: int = setting(
        64, "Width of the shared features and the core, if any.", minimum=1, maximum=16_384
    )
    core: str = setting(
        "none",
        "A recurrent core between the shared features and the head.",
        choices=("none", "lstm", "gru"),
    )
    logit_scale: float = setting(1.0, "The linear head's factor on its policy weights.", above=0)
    head_hidden: tuple[int, ...] = setting(
        (), "Hidden widths in the mlp head.", minimum=1, maximum=16_384
    )
    head_gradient_limit: float = setting(
        10.0, "Limit on each gradient element that enters the mlp head; 0 for none.", minimum=0
    )
    auxiliary: dict[str, Any] = setting(
        {},
        'Also classify integer info entries from the shared features: {"name": classes}. The '
        "environment declares them in info_specs.",
    )
    auxiliary_detached: str = setting(
        "", "Comma-separated names among those whose losses do not train the shared features."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.head == "separate" and (self.core != "none" or self.auxiliary):
            object.__setattr__(self, "head", "linear")
        needs = {"logit_scale": "linear", "head_hidden": "mlp", "head_gradient_limit": "mlp"}
        for field in dataclasses.fields(self):
            is_given = getattr(self, field.name) != field.metadata["default"]
            if is_given and needs.get(field.name, self.head) != self.head:
                raise UserError(f"--{field.name} needs --head={needs[field.name]}")
        for name, classes in self.auxiliary.items():
            if type(classes) is not int or not 2 <= classes <= 2**16:
                raise UserError(
                    f"--auxiliary: {name} needs from 2 to 65,536 classes, not {classes}"
                )
        if unknown := set(self.detached_names()) - self.auxiliary.keys():
            raise UserError(f"--auxiliary_detached: {min(unknown)} is not in --auxiliary")

    def detached_names(self) -> list[str]:
        """`auxiliary_detached` as a list."""
        return names_in(self.auxiliary_detached)


class ActorCriticSettings(OnPolicySettings, rollout_length=16, gae_lambda=1.0, max_grad_norm=5.0):
    """The actor-critic method. Each rollout gives one gradient step."""

    method: str = setting(
        "a2c",
        "What weighs an action. reinforce: its return; a critic only finishes episodes that were "
        "cut short. td: the one-step error. a2c: the advantage under --gae_lambda.",
        choices=("reinforce", "td", "a2c"),
    )


class IMPALASettings(
    OnPolicySettings,
    rollout_length=100,
    gae_lambda=1.0,
    value_weight=0.25,
    entropy_weight=0.00025,
    normalize_advantages=False,
    normalize_returns=False,
    head="linear",
    clip_rewards=True,
    learning_rate=((0, 4.8e-4), (10**9, 0.0)),
    max_grad_norm=0.0,
):
    """IMPALA. An update sums the loss over one unroll of --num_envs environments."""

    optimizer: str = setting("rmsprop", "Its kind.", choices=("rmsprop", "adam"))
    rmsprop_epsilon: float = setting(0.1, "RMSProp's epsilon.", above=0, needs="optimizer=rmsprop")
    squash_rewards: bool = setting(
        False, "Instead of clipping, learn from 5 tanh(r / 5), with negative ones times 0.3."
    )
    clip_rho: float = setting(1.0, "Limit on V-trace's weights in targets; 0 for none.", minimum=0)
    clip_pg_rho: float = setting(1.0, "And in the policy gradient.", minimum=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gae_lambda != 1:
            raise UserError("IMPALA's targets are V-trace's, so --gae_lambda must be 1")
        if self.squash_rewards:
            object.__setattr__(self, "clip_rewards", False)


class EpochSettings(OnPolicySettings):
    """What agents that pass over a rollout several times have."""

    epochs: int = setting(10, "Passes over each rollout.", minimum=1, maximum=10**4)
    minibatches: int = setting(
        4,
        "Gradient steps in each pass. It must divide the rollout's steps, or with a recurrent "
        "core its environments.",
        minimum=1,
        needs="minibatch_steps=0",
    )
    minibatch_steps: int = setting(
        0, "Steps in a minibatch, in place of --minibatches; 0 uses that.", minimum=0, before=0
    )

    def count_minibatches(self, rollout_steps: int) -> int:
        """The gradient steps in each pass over a rollout of so many steps in all."""
        if self.minibatch_steps and rollout_steps % self.minibatch_steps:
            raise UserError(
                f"--minibatch_steps={self.minibatch_steps} does not divide a rollout's "
                f"{rollout_steps} steps"
            )
        if self.core != "none" and self.minibatch_steps % self.rollout_length:
            raise UserError(
                f"with --core, --minibatch_steps={self.minibatch_steps} must be a multiple of "
                f"--rollout_length={self.rollout_length}"
            )
        return rollout_steps // self.minibatch_steps if self.minibatch_steps else self.minibatches


class PPOSettings(EpochSettings, learning_rate=3e-4, adam_epsilon=1e-5, max_grad_norm=0.5):
    """PPO."""

    clip: Schedule = setting(
        0.2,
        "How far an action's probability ratio may pay off: a number, or step:value points.",
        above=0,
    )
    value_clip_range: float = setting(
        0.0,
        "How far the critic's output may pay off by moving within an update; 0 for no limit.",
        minimum=0,
        before=0.0,
    )
    recompute_advantages: bool = setting(
        False, "Work out advantages and value targets again before each epoch.", before=False
    )
    target_kl: float = setting(
        0.0,
        "End an update, before the next step, once a minibatch's mean of ratio - 1 - log(ratio) "
        "passes 1.5 times this; 0 never.",
        minimum=0,
    )


class TRPOSettings(EpochSettings):
    """TRPO. The epochs and the learning rate are the critic's."""

    method: str = setting(
        "trpo", "npg takes the natural-gradient step with no line search.", choices=("trpo", "npg")
    )
    max_kl: float = setting(0.01, "Size of the trust region.", above=0)
    damping: float = setting(0.1, "Added to the Fisher matrix's diagonal.", minimum=0)
    cg_iterations: int = setting(10, "Conjugate-gradient steps.", minimum=1, maximum=10**4)
    backtracks: int = setting(
        10, "Step sizes that the line search tries.", minimum=1, maximum=1000, needs="method=trpo"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.core != "none" or self.head == "mlp":
            raise UserError("TRPO cannot take second derivatives through --core or --head=mlp")


class OffPolicySettings(ReplaySettings, batch_size=256, train_every=1, max_grad_norm=0.0):
    """What every actor-critic with replay has. It acts at random during the warm-up."""

    target_tau: float = setting(
        0.005, "Share of the online weights that each target update takes.", above=0, maximum=1
    )
    critic_rate_factor: float = setting(
        1.0, "The critics' learning rate, as a multiple of --learning_rate.", above=0, before=1.0
    )
    frame_replay: bool = setting(
        False,
        "Store each image once, not twice. --n_step and --prioritized always do.",
        before=False,
    )


class SoftSettings(OffPolicySettings):
    """What every actor-critic with an entropy bonus in its values has."""

    temperature: float = setting(1.0, "First weight of the entropy bonus.", above=0)
    learn_temperature: bool = setting(True, "Adjust it to hold the entropy at the target.")
    target_entropy: float = setting(
        -1.0,
        "Entropy to aim for in each action dimension, scaled to [-1, 1].",
        needs="learn_temperature=true",
    )


class SACSettings(SoftSettings):
    """SAC."""

    target_entropy_share: float = setting(
        0.9,
        "For Discrete actions, the entropy to aim for, as a share of the most that is possible.",
        minimum=0,
        maximum=1,
        needs="learn_temperature=true",
        before=0.9,
    )


class TQCSettings(SoftSettings):
    """TQC."""

    critics: int = setting(2, "How many critics.", minimum=1, maximum=64)
    quantiles: int = setting(25, "Quantiles that each one gives.", minimum=1, maximum=1024)
    dropped_quantiles: int = setting(
        2,
        "The highest target quantiles to drop, for each critic; more is more cautious.",
        minimum=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dropped_quantiles >= self.quantiles:
            raise UserError(
                f"--dropped_quantiles={self.dropped_quantiles} must be below "
                f"--quantiles={self.quantiles}"
            )


class DDPGSettings(OffPolicySettings):
    """DDPG."""

    action_noise: float = setting(
        0.1, "Deviation of the exploration noise, on actions scaled to [-1, 1].", minimum=0
    )


class TD3Settings(DDPGSettings):
    """TD3."""

    policy_delay: int = setting(2, "Critic updates for each policy and target update.", minimum=1)
    target_noise: float = setting(0.2, "Deviation of the noise on target actions.", minimum=0)
    target_noise_limit: float = setting(0.5, "Limit on that noise.", minimum=0)
