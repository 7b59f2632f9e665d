"""Builders for losses. Each returns `(loss, extra)`, with one loss for each example.

A loss on sequences is `[T, B]`, so that steps can be weighted or masked before they are added up.
"""

from rltk.losses.action_values import (
    DoubleQExtra,
    double_q_learning,
    expected_sarsa,
    persistent_q_learning,
    q_learning,
    qv_learning,
    sarsa,
)
from rltk.losses.actor_critic import ActorCriticExtra, a2c, impala
from rltk.losses.distributional import (
    DistributionExtra,
    categorical_double_q_learning,
    categorical_q_learning,
    categorical_td_learning,
    quantile_q_learning,
    quantile_regression,
    truncated_quantile_td_learning,
)
from rltk.losses.meta import MAMLExtra, maml
from rltk.losses.offline import (
    CloningExtra,
    ConservativeExtra,
    TD3BCExtra,
    action_regression,
    advantage_weighted_regression,
    behavior_cloning,
    conservative_penalty,
    expectile_regression,
    td3_bc,
)
from rltk.losses.pixels import PixelControlExtra, pixel_control, pixel_control_rewards
from rltk.losses.policy_gradients import (
    DPGExtra,
    EntropyExtra,
    PolicyGradientExtra,
    PPOExtra,
    dpg,
    policy_entropy,
    policy_gradient,
    ppo,
    reinforce,
)
from rltk.losses.regression import huber
from rltk.losses.rescaled import rescaled_n_step_q_learning
from rltk.losses.soft import discrete_sac_actor, munchausen_q_learning
from rltk.losses.state_values import qv_max, td_lambda, td_learning
from rltk.losses.temporal import TDExtra
from rltk.losses.traces import RetraceExtra, q_lambda, retrace, retrace_core, sarsa_lambda

__all__ = [
    "ActorCriticExtra",
    "CloningExtra",
    "ConservativeExtra",
    "DPGExtra",
    "DistributionExtra",
    "DoubleQExtra",
    "EntropyExtra",
    "MAMLExtra",
    "PPOExtra",
    "PixelControlExtra",
    "PolicyGradientExtra",
    "RetraceExtra",
    "TD3BCExtra",
    "TDExtra",
    "a2c",
    "action_regression",
    "advantage_weighted_regression",
    "behavior_cloning",
    "categorical_double_q_learning",
    "categorical_q_learning",
    "categorical_td_learning",
    "conservative_penalty",
    "discrete_sac_actor",
    "double_q_learning",
    "dpg",
    "expected_sarsa",
    "expectile_regression",
    "huber",
    "impala",
    "maml",
    "munchausen_q_learning",
    "persistent_q_learning",
    "pixel_control",
    "pixel_control_rewards",
    "policy_entropy",
    "policy_gradient",
    "ppo",
    "q_lambda",
    "q_learning",
    "quantile_q_learning",
    "quantile_regression",
    "qv_learning",
    "qv_max",
    "reinforce",
    "rescaled_n_step_q_learning",
    "retrace",
    "retrace_core",
    "sarsa",
    "sarsa_lambda",
    "td3_bc",
    "td_lambda",
    "td_learning",
    "truncated_quantile_td_learning",
]
