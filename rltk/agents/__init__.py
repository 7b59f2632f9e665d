"""Agents: graph builders that read no flag, open no session and step no environment."""

from rltk.agents.actor_critic_model import ActorCriticModel, Prediction, TrainingExtra
from rltk.agents.base import Agent, Cadence, Learner, Policy, PolicyStep
from rltk.agents.deterministic import DDPGAgent, TD3Agent
from rltk.agents.dpiqn import DPIQNAgent
from rltk.agents.dpiqn_model import DPIQNExtra, DPIQNModel
from rltk.agents.dqn import DQNAgent
from rltk.agents.dqn_model import DQNExtra, DQNModel
from rltk.agents.impala import IMPALAAgent
from rltk.agents.off_policy import Critics
from rltk.agents.optimizer import Optimizer, after_running
from rltk.agents.policy_gradient import ActorCriticAgent, PPOAgent
from rltk.agents.sac import SACAgent
from rltk.agents.trpo import TRPOAgent
from rltk.agents.value_heads import CategoricalHead, QuantileHead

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
