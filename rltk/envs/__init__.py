"""Environments in the graph, and the spaces of any environment as tensors."""

from rltk.envs.adapter import GymnasiumAdapter
from rltk.envs.base import EnvStep, GraphEnv
from rltk.envs.bits import BitFlip
from rltk.envs.classic import Acrobot, CartPole, MountainCar, Pendulum
from rltk.envs.columns import Columns
from rltk.envs.finite import FiniteWorld
from rltk.envs.goals import GoalRules
from rltk.envs.memory import PositionOnlyCartPole, Recall
from rltk.envs.previous import PreviousStep
from rltk.envs.pucks import Pucks
from rltk.envs.registry import TWINS, register_graph_envs
from rltk.envs.soccer import Soccer, SoccerState
from rltk.envs.source import EnvSource
from rltk.envs.spaces import EnvSpec, encode_observation, placeholders, row_specs
from rltk.envs.stepping import Stepped, reset_graph_env, step_graph_env

register_graph_envs()

__all__ = [
    "TWINS",
    "Acrobot",
    "BitFlip",
    "CartPole",
    "Columns",
    "EnvSource",
    "EnvSpec",
    "EnvStep",
    "FiniteWorld",
    "GoalRules",
    "GraphEnv",
    "GymnasiumAdapter",
    "MountainCar",
    "Pendulum",
    "PositionOnlyCartPole",
    "PreviousStep",
    "Pucks",
    "Recall",
    "Soccer",
    "SoccerState",
    "Stepped",
    "encode_observation",
    "placeholders",
    "reset_graph_env",
    "row_specs",
    "step_graph_env",
]
