"""Settings and the command line. Nothing here imports TensorFlow."""

from rltk.settings.base import Settings, setting
from rltk.settings.command import run_command
from rltk.settings.dqn import DQNSettings, NetworkSettings
from rltk.settings.flagfile import format_flags
from rltk.settings.flags import parse_flags
from rltk.settings.runs import AgentSettings, EnvSettings, RunSettings
from rltk.settings.values import Schedule

__all__ = [
    "AgentSettings",
    "DQNSettings",
    "EnvSettings",
    "NetworkSettings",
    "RunSettings",
    "Schedule",
    "Settings",
    "format_flags",
    "parse_flags",
    "run_command",
    "setting",
]
