"""Loaders that give NumPy arrays. Nothing here imports TensorFlow."""

from rltk.data.builtin import load_mnist
from rltk.data.episodes import Episode, Episodes, by_class
from rltk.data.images import read_images, read_picture
from rltk.data.labelled import Labelled, load_classes, read_classes
from rltk.data.pictures import load_pictures
from rltk.data.points import Points, read_points
from rltk.data.splits import Splits, split_rows
from rltk.data.text import Vocabulary, read_corpus
from rltk.data.transitions import read_transitions, write_transitions

__all__ = [
    "Episode",
    "Episodes",
    "Labelled",
    "Points",
    "Splits",
    "Vocabulary",
    "by_class",
    "load_classes",
    "load_mnist",
    "load_pictures",
    "read_classes",
    "read_corpus",
    "read_images",
    "read_picture",
    "read_points",
    "read_transitions",
    "split_rows",
    "write_transitions",
]
