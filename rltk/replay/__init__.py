"""Replay that lives in the graph."""

from rltk.replay.frames import FrameReplay, Window
from rltk.replay.priorities import SumTree, importance_weights
from rltk.replay.ring import Replay
from rltk.replay.rollout import Rollout, merge_time

__all__ = [
    "FrameReplay",
    "Replay",
    "Rollout",
    "SumTree",
    "Window",
    "importance_weights",
    "merge_time",
]
