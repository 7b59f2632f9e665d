"""Agents: graph builders that read no flag, open no session and step no environment."""

from rltk.agents.base import Agent, Cadence, Learner, Policy, PolicyStep
from rltk.agents.off_policy.base import Critics
from rltk.agents.off_policy.deterministic import DDPGAgent, TD3Agent
from rltk.agents.off_policy.sac import SACAgent
from rltk.agents.on_policy.actor_critic_model import ActorCriticModel, Prediction, TrainingExtra
from rltk.agents.on_policy.impala import IMPALAAgent
from rltk.agents.on_policy.policy_gradient import ActorCriticAgent, PPOAgent
from rltk.agents.on_policy.trpo import TRPOAgent
from rltk.agents.optimizer import Optimizer, after_running
from rltk.agents.value_based.dpiqn import DPIQNAgent
from rltk.agents.value_based.dpiqn_model import DPIQNExtra, DPIQNModel
from rltk.agents.value_based.dqn import DQNAgent
from rltk.agents.value_based.dqn_model import DQNExtra, DQNModel
from rltk.agents.value_based.value_heads import CategoricalHead, QuantileHead

__all__ = [
    "ActorCriticAgent",
    "ActorCriticModel",
    "Agent",
    "Cadence",
    "CategoricalHead",
    "Critics",
    "DDPGAgent",
    "DPIQNAgent",
    "DPIQNExtra",
    "DPIQNModel",
    "DQNAgent",
    "DQNExtra",
    "DQNModel",
    "IMPALAAgent",
    "Learner",
    "Optimizer",
    "PPOAgent",
    "Policy",
    "PolicyStep",
    "Prediction",
    "QuantileHead",
    "SACAgent",
    "TD3Agent",
    "TRPOAgent",
    "TrainingExtra",
    "after_running",
]
