"""A painter: an actor, with the brush and canvas that it was made for."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.networks import Network
from rltk.painting.actor import Actor
from rltk.painting.brushes import Brush, Disc, Rectangle, Triangle
from rltk.painting.curves import Curve, RobotCurve
from rltk.painting.observations import Scene, actor_input
from rltk.painting.render import Renderer, paint_strokes, render_alpha, staged_alpha
from rltk.painting.resnets import ResNetActor
from rltk.painting.settings import PainterSettings
from rltk.settings.loading import load_callable

BRUSHES: dict[str, type[Brush]] = {
    "curve": Curve,
    "rectangle": Rectangle,
    "triangle": Triangle,
    "disc": Disc,
    "robot": RobotCurve,
}


def make_brush(name: str) -> Brush:
    """A built-in brush, or the user's `module:Class`."""
    if name.lower() in BRUSHES:
        return BRUSHES[name.lower()]()
    if ":" not in name:
        raise UserError(f"--brush={name}: expected {', '.join(BRUSHES)} or module:Class")
    try:
        brush = load_callable("brush", name)()
    except TypeError as error:
        raise UserError(f"--brush={name}: {error}") from error
    if not (isinstance(brush, Brush) and getattr(brush, "fields", None)):
        raise UserError(f"--brush={name}: expected a rltk.painting.Brush with fields")
    return brush


class Painter:
    """Chooses actions, and lays them on a canvas.

    Args:
        settings: The brush, the canvas and the episode.
        renderer: By default the analytic one. Several each take an equal part of the episode.
        actor: From `actor_input` to strokes `[B, K, S]`. By default the one that
            `settings.painter_networks` names.
    """

    def __init__(
        self,
        settings: PainterSettings,
        renderer: Renderer | Sequence[Renderer] = (),
        actor: Callable[[tf.Tensor], tf.Tensor] | None = None,
    ) -> None:
        self.settings, self.brush = settings, make_brush(settings.brush)
        if set(settings.widths) != {1} and not self.brush.named("width").any():
            raise UserError(
                f"--widths needs a brush that has a width, and {settings.brush} has none"
            )
        analytic = functools.partial(render_alpha, brush=self.brush, size=settings.image_size)
        self._renderers = [renderer] if callable(renderer) else list(renderer) or [analytic]
        self.action_size = settings.strokes_per_step * self.brush.stroke_size
        stock = ResNetActor if settings.painter_networks == "resnet" else Actor
        actor = actor or stock(self.brush, settings.strokes_per_step, settings.actor_width)
        self.actor = Network(actor, "actor")

    def act(self, scene: Scene, actor: Callable[[tf.Tensor], tf.Tensor] | None = None) -> tf.Tensor:
        """Actions `[B, K * S]` in [0, 1], from the painter's actor or a copy of it."""
        shown = scene if self.settings.mask_input else scene._replace(mask=None)
        strokes = (actor or self.actor)(actor_input(shown, self.settings.episode_length))
        return tf.reshape(strokes, [-1, self.action_size])

    def act_in_training(self, scene: Scene) -> tf.Tensor:
        """`act`, for a loss. Evaluating it also moves the ResNet's batch-norm averages."""
        if self.settings.painter_networks != "resnet":
            return self.act(scene)

        def train(inputs: tf.Tensor) -> tf.Tensor:
            output = self.actor.train(inputs)
            with tf.control_dependencies(output.updates):
                return tf.identity(output.value)

        return self.act(scene, train)

    def strokes(self, action: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """`[B, K, S]`: each row of `action`, with the brush as wide as at its own `step` `[B]`."""
        settings = self.settings
        strokes = tf.reshape(action, [-1, settings.strokes_per_step, self.brush.stroke_size])
        if set(settings.widths) == {1}:
            return strokes
        factors = np.where(
            self.brush.named("width"), np.array(settings.widths, np.float32)[:, None], 1
        )
        return strokes * tf.gather(factors, self._stage(step, len(factors)))[:, None]

    def paint(self, scene: Scene, action: tf.Tensor) -> Scene:
        """The scene one step later, differentiably."""
        stage = self._stage(scene.step, len(self._renderers))
        renderer = functools.partial(staged_alpha, stage=stage, renderers=self._renderers)
        canvas = paint_strokes(scene.canvas, self.strokes(action, scene.step), renderer)
        return scene._replace(canvas=canvas, step=scene.step + 1)

    def _stage(self, step: tf.Tensor, count: int) -> tf.Tensor:
        return tf.minimum(step * count // self.settings.episode_length, count - 1)
