"""Replay that lives in the graph."""

from rltk.replay.ring import Replay

__all__ = ["Replay"]
