"""Settings and the command line. Nothing here imports TensorFlow."""

from rltk.settings.base import Settings, setting
from rltk.settings.command import run_command
from rltk.settings.dqn import DQNSettings, NetworkSettings
from rltk.settings.flagfile import format_flags
from rltk.settings.flags import parse_flags
from rltk.settings.gmm import GMMSettings
from rltk.settings.runs import AgentSettings, EnvSettings, RunSettings
from rltk.settings.values import Schedule
from rltk.settings.vq import VQSettings

__all__ = [
    "AgentSettings",
    "DQNSettings",
    "EnvSettings",
    "GMMSettings",
    "NetworkSettings",
    "RunSettings",
    "Schedule",
    "Settings",
    "VQSettings",
    "format_flags",
    "parse_flags",
    "run_command",
    "setting",
]
