"""Networks whose weights come from, or go to, a file."""

from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.files import user_path
from rltk.networks import Network
from rltk.painting import NeuralRenderer, Painter, Scene
from rltk.painting.files import load_weights, save_weights
from rltk.painting.painter import make_brush
from rltk.painting.settings import PainterSettings
from rltk.runs.variables import VariableStore


class WeightFile:
    """Joins a built `network` to the file of its `kind`, and to the one at `path` to start from.

    Attributes:
        weights: Those read from `path`; empty without one.
    """

    def __init__(
        self, network: Network, kind: str, settings: PainterSettings, path: str | Path = ""
    ) -> None:
        self._kind, self._settings = kind, settings
        self._store = VariableStore(network.variables)
        self.weights: dict[str, np.ndarray] = {}
        if not path:
            return
        saved, self.weights = load_weights(user_path(str(path)), kind)
        names = ["brush", "image_size"]
        if kind == "actor":
            names += ["painter_networks", "strokes_per_step", "actor_width", "mask_input"]
        for name in names:
            if (value := getattr(saved, name)) != getattr(settings, name):
                raise UserError(f"the {kind} in {path} needs --{name}={value}")
        shapes = {v.op.name: tuple(v.shape.as_list()) for v in network.variables}
        if shapes != {name: weight.shape for name, weight in self.weights.items()}:
            raise UserError(f"the weights in {path} do not fit its {kind}")

    def load(self, session: tf.Session) -> None:
        if self.weights:
            self._store.write(session, self.weights)

    def save(self, session: tf.Session, folder: Path) -> None:
        path = folder / f"{self._kind}.npz"
        save_weights(path, self._kind, self._settings, self._store.read(session))


def neural_renderer(settings: PainterSettings, path: str = "") -> tuple[Network, WeightFile]:
    """A built `NeuralRenderer`, and its file."""
    renderer = Network(NeuralRenderer(settings.image_size), "renderer")
    renderer(tf.zeros([1, 1, len(make_brush(settings.brush).fields)]))
    return renderer, WeightFile(renderer, "renderer", settings, path)


def actor_file(painter: Painter, path: str | Path = "") -> WeightFile:
    """Builds the painter's actor, and returns its file."""
    painter.act(blank_scene(painter.settings, 1))
    return WeightFile(painter.actor, "actor", painter.settings, path)


def blank_scene(settings: PainterSettings, count: int) -> Scene:
    """`count` blank canvases at step 0, which are their own targets."""
    blank = tf.fill([count, settings.image_size, settings.image_size, 3], settings.blank)
    return Scene(blank, blank, tf.zeros([count], tf.int32), tf.ones_like(blank[..., 0]))
