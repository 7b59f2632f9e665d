"""Grid soccer against scripted players."""

from rltk.envs.soccer.game import Soccer
from rltk.envs.soccer.pitch import SoccerState

__all__ = ["Soccer", "SoccerState"]
