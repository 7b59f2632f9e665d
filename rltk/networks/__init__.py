"""Sonnet modules, and the wrapper that lets any network serve any agent."""

from rltk.networks.feedforward import dueling, flatten_nest
from rltk.networks.heads import HeadOutput, LinearHead, MLPHead
from rltk.networks.moments import RunningMoments
from rltk.networks.network import Network, NetworkOutput, TargetNetwork, add_metric
from rltk.networks.normalization import BatchNorm
from rltk.networks.recurrent import GRU, LSTM, step_core, unroll
from rltk.networks.torsos import ConvTorso, FeedForward

__all__ = [
    "GRU",
    "LSTM",
    "BatchNorm",
    "ConvTorso",
    "FeedForward",
    "HeadOutput",
    "LinearHead",
    "MLPHead",
    "Network",
    "NetworkOutput",
    "RunningMoments",
    "TargetNetwork",
    "add_metric",
    "dueling",
    "flatten_nest",
    "step_core",
    "unroll",
]
