"""Agents: graph builders that read no flag, open no session and step no environment."""

from rltk.agents.base import Agent, Cadence, Learner, Policy, PolicyStep
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.epochs import bootstrap_values, require_equal_minibatches, run_epochs
from rltk.agents.observations import ObservationEncoder
from rltk.agents.off_policy.base import BoundedPolicy, OffPolicyLearner
from rltk.agents.off_policy.categorical import CategoricalPolicy, DiscreteActions
from rltk.agents.off_policy.critics import Critics, DiscreteCritics
from rltk.agents.off_policy.deterministic import (
    DDPGAgent,
    DDPGLearner,
    DeterministicPolicy,
    TD3Agent,
    TD3Learner,
)
from rltk.agents.off_policy.sac import DiscreteSACLearner, SACAgent, SACLearner, SACPolicy
from rltk.agents.off_policy.tqc import TQCAgent, TQCLearner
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
from rltk.agents.updates import adam, prefixed, radam
from rltk.agents.user_networks import bind_network
from rltk.agents.value_based.dpiqn import DPIQNAgent
from rltk.agents.value_based.dpiqn_model import DPIQNExtra, DPIQNModel
from rltk.agents.value_based.dqn import DQNAgent, DQNLearner
from rltk.agents.value_based.dqn_model import DQNExtra, DQNModel, DQNOutputs, masked_discount
from rltk.agents.value_based.dqn_policy import DQNPolicy
from rltk.agents.value_based.iqn_model import IQNModel
from rltk.agents.value_based.pqn import PQNAgent, PQNBatch, PQNLearner, PQNPolicy
from rltk.agents.value_based.r2d2 import R2D2Agent, R2D2Learner, R2D2Policy
from rltk.agents.value_based.value_heads import CategoricalHead, QuantileHead
from rltk.graph import Optimizer, after_running
from rltk.memory import require_memory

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
    "DiscreteActions",
    "DiscreteCritics",
    "DiscreteSACLearner",
    "GradientLearner",
    "IMPALAAgent",
    "IQLAgent",
    "IQLLearner",
    "IQNModel",
    "Learner",
    "ObservationEncoder",
    "OffPolicyLearner",
    "OnPolicyAgent",
    "OnPolicyLearner",
    "Optimizer",
    "PPOAgent",
    "PPOLearner",
    "PQNAgent",
    "PQNBatch",
    "PQNLearner",
    "PQNPolicy",
    "Policy",
    "PolicyStep",
    "Prediction",
    "QuantileHead",
    "R2D2Agent",
    "R2D2Learner",
    "R2D2Policy",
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
    "TQCAgent",
    "TQCLearner",
    "TRPOAgent",
    "TrainingExtra",
    "adam",
    "after_running",
    "bind_network",
    "bootstrap_values",
    "masked_discount",
    "prefixed",
    "radam",
    "require_batch_memory",
    "require_equal_minibatches",
    "require_memory",
    "run_epochs",
]
