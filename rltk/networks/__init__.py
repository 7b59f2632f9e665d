"""Sonnet modules, and the wrapper that lets any network serve any agent."""

from rltk.networks.feedforward import MLP, dueling, flatten_nest
from rltk.networks.network import Network, NetworkOutput, TargetNetwork, add_metric
from rltk.networks.normalization import BatchNorm
from rltk.networks.recurrent import GRU, LSTM, step_core, unroll

__all__ = [
    "GRU",
    "LSTM",
    "MLP",
    "BatchNorm",
    "Network",
    "NetworkOutput",
    "TargetNetwork",
    "add_metric",
    "dueling",
    "flatten_nest",
    "step_core",
    "unroll",
]
