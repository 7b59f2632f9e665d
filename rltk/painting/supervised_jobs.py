"""The painter's two jobs on random strokes: pre-training the actor, and training the renderer."""

import abc
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import after_running
from rltk.graph.fusion import compiled
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest
from rltk.networks import Network
from rltk.painting import Painter, Scene, raster_alpha, render_alpha
from rltk.painting.environment import random_strokes
from rltk.painting.masks import make_mask
from rltk.painting.painter import make_brush
from rltk.painting.settings import PaintSettings
from rltk.painting.weights import WeightFile, actor_file, blank_scene, neural_renderer
from rltk.runs.step_job import StepJob

_HELD_OUT = 1024
_TRAIN, _VALIDATION, _TEST = range(3)


class _RandomStrokesJob(StepJob):
    """Every batch is new, and the held-out ones come from streams that no run trains on."""

    curve_metrics = ("loss", "validation_mse")

    def __init__(
        self, network: Network, file: WeightFile, settings: PaintSettings, seed: int
    ) -> None:
        self._network, self._file, self._settings, self._seed = network, file, settings, seed
        self.eval_every = settings.eval_every
        specs = map_leaves(lambda x: tf.TensorSpec(x.shape, x.dtype), self.batch(0))
        super().__init__(specs, seed, data=file.weights)

    @abc.abstractmethod
    def draw(self, rng: np.random.RandomState) -> Nest:
        """One batch."""

    @abc.abstractmethod
    def errors(self, batch: Nest, is_training: bool = False) -> dict[str, tf.Tensor]:
        """Scalars, of which `mse` is the loss."""

    def prepare(self, batch: Nest) -> Nest:
        """What `errors` takes. Unlike that, this is not compiled."""
        return batch

    def batch(self, step: int) -> Nest:
        return self.draw(np.random.RandomState([_TRAIN, self._seed, step]))

    def update(self, batch: Nest, key: tf.Tensor) -> dict[str, tf.Tensor]:
        optimizer = self.adam(self._network.trainable_variables, self._settings.learning_rate)

        def learn(batch: Nest) -> dict[str, tf.Tensor]:
            loss = self.errors(batch, is_training=True)["mse"]
            return after_running([optimizer.minimize(loss)], {"loss": loss})

        self._feeds, prepared = batch, self.prepare(batch)
        self._errors = compiled(self.errors)(prepared)
        return compiled(learn)(prepared)

    def initialize(self) -> None:
        self._file.load(self.session)

    def evaluate(self) -> dict[str, float]:
        return {"validation_mse": self._score(_VALIDATION)["mse"]}

    def finish(self, folder: Path) -> dict[str, Any]:
        self._file.save(self.session, folder)
        return self._score(_TEST)

    def _score(self, stream: int) -> dict[str, float]:
        rng, scores = np.random.RandomState([stream, 0, 0]), []
        for _ in range(0, _HELD_OUT, self._settings.batch_size):
            self.check_stop()
            scores.append(self.session.run(self._errors, {self._feeds: self.draw(rng)}))
        return {name: float(np.mean([score[name] for score in scores])) for name in self._errors}


class PretrainingJob(_RandomStrokesJob):
    """Regresses the actor onto the action that made its target."""

    products = ("actor.npz",)

    def __init__(self, settings: PaintSettings, seed: int, actor: str = "") -> None:
        self._painter = painter = Painter(settings)
        self._mask = (
            make_mask(settings.mask, settings.saliency_weights) if settings.mask_input else None
        )
        super().__init__(painter.actor, actor_file(painter, actor), settings, seed)

    def draw(self, rng: np.random.RandomState) -> np.ndarray:
        shape = self._settings.batch_size, self._settings.strokes_per_step
        return random_strokes(self._painter.brush, shape, rng).reshape(shape[0], -1)

    def prepare(self, batch: tf.Tensor) -> tuple[tf.Tensor, Scene]:
        blank = blank_scene(self._settings, self._settings.batch_size)
        target = compiled(lambda *x: self._painter.paint(*x).canvas)(blank, batch)
        # A mask may use ops that XLA lacks.
        return batch, blank._replace(target=target, mask=self._mask and self._mask(target))

    def errors(
        self, batch: tuple[tf.Tensor, Scene], is_training: bool = False
    ) -> dict[str, tf.Tensor]:
        act = self._painter.act_in_training if is_training else self._painter.act
        action, guess = batch[0], act(batch[1])
        labels = random_strokes(self._painter.brush, (100_000,), np.random.RandomState(0))
        constant = np.tile(labels.mean(0), self._settings.strokes_per_step)
        return {"mse": _mse(guess, action), "constant_guess_mse": _mse(constant, action)}


class RendererJob(_RandomStrokesJob):
    """Regresses the neural renderer onto the reference raster."""

    products = ("renderer.npz",)

    def __init__(self, settings: PaintSettings, seed: int) -> None:
        self._brush = make_brush(settings.brush)
        super().__init__(*neural_renderer(settings, settings.renderer), settings, seed)

    def draw(self, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        shapes = rng.rand(self._settings.batch_size, 1, len(self._brush.fields)).astype(np.float32)
        return shapes, raster_alpha(shapes, self._brush, self._settings.image_size)

    def errors(
        self, batch: tuple[tf.Tensor, tf.Tensor], is_training: bool = False
    ) -> dict[str, tf.Tensor]:
        shapes, raster = batch
        return {
            "mse": _mse(self._network(shapes), raster),
            "analytic_mse": _mse(
                render_alpha(shapes, self._brush, self._settings.image_size), raster
            ),
            "blank_mse": _mse(0.0, raster),
        }


def _mse(guess: Any, truth: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.square(truth - guess))
