"""Settings and the command line. Nothing here imports TensorFlow."""

from typing import Any

from rltk.moved import MOVED, load_moved
from rltk.settings.absl_flags import define_flags, from_flags
from rltk.settings.actor_critic import (
    ActorCriticSettings,
    DDPGSettings,
    IMPALASettings,
    OnPolicySettings,
    PPOSettings,
    SACSettings,
    TD3Settings,
    TQCSettings,
    TRPOSettings,
)
from rltk.settings.base import Settings, setting
from rltk.settings.cluster import ActorSettings, SweepSettings
from rltk.settings.command import Command, run_command
from rltk.settings.dpiqn import DPIQNSettings
from rltk.settings.dqn import DQNSettings
from rltk.settings.flagfile import format_flags
from rltk.settings.flags import flags_parser, parse_flags
from rltk.settings.learning import LearningSettings, NetworkSettings, ReplaySettings
from rltk.settings.loading import load_callable
from rltk.settings.offline import BCSettings, CQLSettings, IQLSettings, TD3BCSettings
from rltk.settings.pqn import PQNSettings
from rltk.settings.r2d2 import R2D2Settings, SequenceReplaySettings
from rltk.settings.runs import (
    AgentSettings,
    ControlSettings,
    EnvSettings,
    EvaluationSettings,
    RunSettings,
)
from rltk.settings.values import Schedule

__all__ = [
    "ActorCriticSettings",
    "ActorSettings",
    "AgentSettings",
    "BCSettings",
    "CQLSettings",
    "Command",
    "ControlSettings",
    "DDPGSettings",
    "DPIQNSettings",
    "DQNSettings",
    "EnvSettings",
    "EvaluationSettings",
    "IMPALASettings",
    "IQLSettings",
    "LearningSettings",
    "NetworkSettings",
    "OnPolicySettings",
    "PPOSettings",
    "PQNSettings",
    "R2D2Settings",
    "ReplaySettings",
    "RunSettings",
    "SACSettings",
    "Schedule",
    "SequenceReplaySettings",
    "Settings",
    "SweepSettings",
    "TD3BCSettings",
    "TD3Settings",
    "TQCSettings",
    "TRPOSettings",
    "define_flags",
    "flags_parser",
    "format_flags",
    "from_flags",
    "load_callable",
    "parse_flags",
    "run_command",
    "setting",
]
__all__ += MOVED[__name__]


def __getattr__(name: str) -> Any:
    return load_moved(__name__, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
