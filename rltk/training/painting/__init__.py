"""Running the painting agent: its environment, its three kinds of training, and whole pictures."""

from rltk.training.painting.environment import PaintingEnv
from rltk.training.painting.picture import paint_picture
from rltk.training.painting.run import paint_file, train_painter

__all__ = ["PaintingEnv", "paint_file", "paint_picture", "train_painter"]
