"""Sonnet modules, and the wrapper that lets any network serve any agent."""

from rltk.networks.feedforward import MLP, dueling, flatten_nest
from rltk.networks.network import Network, NetworkOutput, TargetNetwork, add_metric

__all__ = [
    "MLP",
    "Network",
    "NetworkOutput",
    "TargetNetwork",
    "add_metric",
    "dueling",
    "flatten_nest",
]
