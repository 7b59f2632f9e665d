"""Sonnet modules, and the wrapper that lets any network serve any agent."""

from rltk.graph.variables import enable_layers
from rltk.networks.feedforward import dueling, flatten_nest, stack_frames
from rltk.networks.heads import HeadOutput, LinearHead, MLPHead
from rltk.networks.moments import RunningMoments
from rltk.networks.network import Network, NetworkOutput, add_metric
from rltk.networks.noisy import NoisyLinear
from rltk.networks.normalization import BatchNorm
from rltk.networks.policy_features import PolicyFeatureNetwork, PolicyFeatureOutput
from rltk.networks.quantiles import ImplicitQuantileNetwork
from rltk.networks.recurrent import GRU, LSTM, step_core, unroll
from rltk.networks.recurrent_q import RecurrentQNetwork
from rltk.networks.target import TargetNetwork
from rltk.networks.torsos import FeedForward, with_image_layout

__all__ = [
    "GRU",
    "LSTM",
    "BatchNorm",
    "FeedForward",
    "HeadOutput",
    "ImplicitQuantileNetwork",
    "LinearHead",
    "MLPHead",
    "Network",
    "NetworkOutput",
    "NoisyLinear",
    "PolicyFeatureNetwork",
    "PolicyFeatureOutput",
    "RecurrentQNetwork",
    "RunningMoments",
    "TargetNetwork",
    "add_metric",
    "dueling",
    "enable_layers",
    "flatten_nest",
    "stack_frames",
    "step_core",
    "unroll",
    "with_image_layout",
]
