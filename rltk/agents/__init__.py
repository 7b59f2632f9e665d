"""Agents: graph builders that read no flag, open no session and step no environment."""

from rltk.agents.base import Agent, Cadence, Learner, Policy, PolicyStep
from rltk.agents.observations import ObservationEncoder
from rltk.agents.off_policy.base import BoundedPolicy, OffPolicyLearner
from rltk.agents.off_policy.categorical import CategoricalPolicy
from rltk.agents.off_policy.critics import Critics
from rltk.agents.off_policy.deterministic import (
    DDPGAgent,
    DDPGLearner,
    DeterministicPolicy,
    TD3Agent,
    TD3Learner,
)
from rltk.agents.off_policy.sac import SACAgent, SACLearner, SACPolicy
from rltk.agents.offline.cloning import BCAgent, BCLearner
from rltk.agents.offline.cql import CQLAgent, CQLLearner
from rltk.agents.offline.iql import IQLAgent, IQLLearner
from rltk.agents.offline.td3_bc import TD3BCAgent, TD3BCLearner
from rltk.agents.on_policy.actor_critic_model import ActorCriticModel, Prediction, TrainingExtra
from rltk.agents.on_policy.base import (
    ActorCriticPolicy,
    OnPolicyAgent,
    OnPolicyLearner,
    RolloutBatch,
)
from rltk.agents.on_policy.impala import IMPALAAgent
from rltk.agents.on_policy.policy_gradient import (
    ActorCriticAgent,
    GradientLearner,
    PPOAgent,
    PPOLearner,
)
from rltk.agents.on_policy.trpo import TRPOAgent
from rltk.agents.replay_learner import ReplayAgent, ReplayLearner, TDLoss
from rltk.agents.standard import StandardAgent
from rltk.agents.updates import adam
from rltk.agents.user_networks import bind_network
from rltk.agents.value_based.dpiqn import DPIQNAgent
from rltk.agents.value_based.dpiqn_model import DPIQNExtra, DPIQNModel
from rltk.agents.value_based.dqn import DQNAgent, DQNLearner
from rltk.agents.value_based.dqn_model import DQNExtra, DQNModel, DQNOutputs
from rltk.agents.value_based.dqn_policy import DQNPolicy
from rltk.agents.value_based.value_heads import CategoricalHead, QuantileHead
from rltk.graph import Optimizer, after_running

__all__ = [
    "ActorCriticAgent",
    "ActorCriticModel",
    "ActorCriticPolicy",
    "Agent",
    "BCAgent",
    "BCLearner",
    "BoundedPolicy",
    "CQLAgent",
    "CQLLearner",
    "Cadence",
    "CategoricalHead",
    "CategoricalPolicy",
    "Critics",
    "DDPGAgent",
    "DDPGLearner",
    "DPIQNAgent",
    "DPIQNExtra",
    "DPIQNModel",
    "DQNAgent",
    "DQNExtra",
    "DQNLearner",
    "DQNModel",
    "DQNOutputs",
    "DQNPolicy",
    "DeterministicPolicy",
    "GradientLearner",
    "IMPALAAgent",
    "IQLAgent",
    "IQLLearner",
    "Learner",
    "ObservationEncoder",
    "OffPolicyLearner",
    "OnPolicyAgent",
    "OnPolicyLearner",
    "Optimizer",
    "PPOAgent",
    "PPOLearner",
    "Policy",
    "PolicyStep",
    "Prediction",
    "QuantileHead",
    "ReplayAgent",
    "ReplayLearner",
    "RolloutBatch",
    "SACAgent",
    "SACLearner",
    "SACPolicy",
    "StandardAgent",
    "TD3Agent",
    "TD3BCAgent",
    "TD3BCLearner",
    "TD3Learner",
    "TDLoss",
    "TRPOAgent",
    "TrainingExtra",
    "adam",
    "after_running",
    "bind_network",
]
