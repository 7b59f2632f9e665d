"""Released names that now live in `rltk.painting`."""

from rltk.painting import PaintingEnv, paint_file, paint_picture, train_painter

__all__ = ["PaintingEnv", "paint_file", "paint_picture", "train_painter"]
