"""The operators of Fractal Monte Carlo (Hernández Cerezo and Duran Ballester, 2018), as builders.

A swarm is N walkers. Those that are dead, poorly rewarded or crowded clone better ones.
"""

from rltk.swarm.cloning import Cloning, apply_clone, clone_decision, iteration
from rltk.swarm.cross import cross_clone_decision, cross_iteration, cross_virtual_reward
from rltk.swarm.draws import draw_companions
from rltk.swarm.frames import resize_frame
from rltk.swarm.scores import Scores, distance_score, euclidean_distance, relativize, virtual_reward

__all__ = [
    "Cloning",
    "Scores",
    "apply_clone",
    "clone_decision",
    "cross_clone_decision",
    "cross_iteration",
    "cross_virtual_reward",
    "distance_score",
    "draw_companions",
    "euclidean_distance",
    "iteration",
    "relativize",
    "resize_frame",
    "virtual_reward",
]
