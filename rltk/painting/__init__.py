"""Learning to paint: brushes, differentiable renderers, rewards, and the agent's networks."""

from rltk.painting.actor import Actor
from rltk.painting.brushes import Brush, Disc, Outline, Rectangle, Triangle
from rltk.painting.critics import Critic, Discriminator
from rltk.painting.curves import Curve, RobotCurve
from rltk.painting.ddpg import PaintingLosses, PaintingModel
from rltk.painting.masks import SaliencyMask, edge_mask, rescale_mask
from rltk.painting.neural import NeuralRenderer
from rltk.painting.observations import Scene, actor_input, read_observation
from rltk.painting.painter import Painter
from rltk.painting.refine import refine_strokes
from rltk.painting.render import blend, paint_strokes, raster_alpha, render_alpha, staged_alpha
from rltk.painting.rewards import gradient_penalty, pixel_reward
from rltk.painting.strokes import Painting

__all__ = [
    "Actor",
    "Brush",
    "Critic",
    "Curve",
    "Disc",
    "Discriminator",
    "NeuralRenderer",
    "Outline",
    "Painter",
    "Painting",
    "PaintingLosses",
    "PaintingModel",
    "Rectangle",
    "RobotCurve",
    "SaliencyMask",
    "Scene",
    "Triangle",
    "actor_input",
    "blend",
    "edge_mask",
    "gradient_penalty",
    "paint_strokes",
    "pixel_reward",
    "raster_alpha",
    "read_observation",
    "refine_strokes",
    "render_alpha",
    "rescale_mask",
    "staged_alpha",
]
