"""Agents: graph builders that read no flag, open no session and step no environment."""

from rltk.agents.actor_critic_model import ActorCriticModel, Prediction, TrainingExtra
from rltk.agents.base import Agent, Cadence, Learner, Policy, PolicyStep
from rltk.agents.deterministic import DDPGAgent, TD3Agent
from rltk.agents.dqn import DQNAgent, DQNLearner, DQNPolicy
from rltk.agents.dqn_model import DQNExtra, DQNModel
from rltk.agents.off_policy import Critics
from rltk.agents.optimizer import Optimizer, after_running
from rltk.agents.policy_gradient import ActorCriticAgent, PPOAgent
from rltk.agents.sac import SACAgent
from rltk.agents.trpo import TRPOAgent

__all__ = [
    "ActorCriticAgent",
    "ActorCriticModel",
    "Agent",
    "Cadence",
    "Critics",
    "DDPGAgent",
    "DQNAgent",
    "DQNExtra",
    "DQNLearner",
    "DQNModel",
    "DQNPolicy",
    "Learner",
    "Optimizer",
    "PPOAgent",
    "Policy",
    "PolicyStep",
    "Prediction",
    "SACAgent",
    "TD3Agent",
    "TRPOAgent",
    "TrainingExtra",
    "after_running",
]
