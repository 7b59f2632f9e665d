"""Replay that lives in the graph."""

from rltk.replay.ring import Replay
from rltk.replay.rollout import Rollout, merge_time

__all__ = ["Replay", "Rollout", "merge_time"]
