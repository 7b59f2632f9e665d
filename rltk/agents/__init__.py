"""Agents: graph builders that read no flag, open no session and step no environment."""

from rltk.agents.base import Agent, Cadence, Learner, Policy, PolicyStep
from rltk.agents.dqn import DQNAgent, DQNLearner, DQNPolicy
from rltk.agents.dqn_model import DQNExtra, DQNModel
from rltk.agents.optimizer import Optimizer, after_running

__all__ = [
    "Agent",
    "Cadence",
    "DQNAgent",
    "DQNExtra",
    "DQNLearner",
    "DQNModel",
    "DQNPolicy",
    "Learner",
    "Optimizer",
    "Policy",
    "PolicyStep",
    "after_running",
]
