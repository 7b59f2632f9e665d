"""Replay that lives in the graph."""

from rltk.replay.dataset import DatasetSource
from rltk.replay.frames import FrameReplay, Window
from rltk.replay.hindsight import HindsightSource
from rltk.replay.priorities import SumTree, importance_weights
from rltk.replay.ring import Replay
from rltk.replay.rollout import Rollout, merge_time
from rltk.replay.sequences import SequenceBatch, SequenceSource
from rltk.replay.sources import FrameSource, ReplayBatch, ReplaySource, UniformSource

__all__ = [
    "DatasetSource",
    "FrameReplay",
    "FrameSource",
    "HindsightSource",
    "Replay",
    "ReplayBatch",
    "ReplaySource",
    "Rollout",
    "SequenceBatch",
    "SequenceSource",
    "SumTree",
    "UniformSource",
    "Window",
    "importance_weights",
    "merge_time",
]
