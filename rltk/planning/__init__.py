"""Planning without learning: Fractal Monte Carlo and Swarm Wave, on any `Simulator`.

The methods are those of Hernández Cerezo and Duran Ballester (2018).
"""

from rltk.planning.adapters import AtariSimulator, ClassicControlSimulator, host_simulator
from rltk.planning.host import HostSimulator
from rltk.planning.optimization import Minimum, minimize
from rltk.planning.planners import Decision, Path, Planner
from rltk.planning.priors import MixedPrior, UniformPrior
from rltk.planning.search import Rules
from rltk.planning.simulators import GraphSimulator, Move, Position, Simulator

__all__ = [
    "AtariSimulator",
    "ClassicControlSimulator",
    "Decision",
    "GraphSimulator",
    "HostSimulator",
    "Minimum",
    "MixedPrior",
    "Move",
    "Path",
    "Planner",
    "Position",
    "Rules",
    "Simulator",
    "UniformPrior",
    "host_simulator",
    "minimize",
]
