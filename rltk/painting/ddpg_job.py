"""Training a painter on pictures."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.data import Splits
from rltk.errors import not_finite
from rltk.graph.fusion import compiled
from rltk.graph.sessions import NestCallable
from rltk.painting import Painter, PaintingModel, Scene, read_observation
from rltk.painting.ddpg import PaintingLearner
from rltk.painting.environment import PaintingEnv
from rltk.painting.settings import PaintSettings
from rltk.painting.weights import actor_file, neural_renderer
from rltk.replay import Replay
from rltk.reports.codes import draw_reconstructions
from rltk.runs.metrics import EventFile
from rltk.runs.step_job import StepJob

_IMAGES_SHOWN = 24


class PaintingJob(StepJob):
    """A step is one update. Every so many, a batch of episodes is played into replay first."""

    products = ("actor.npz", "paintings.png")
    curve_metrics = ("actor_loss", "validation_mse")

    def __init__(self, images: Splits, settings: PaintSettings, seed: int, actor: str = "") -> None:
        self._images, self._settings, self._seed = images, settings, seed
        self.eval_every, count = settings.eval_every, settings.num_envs
        self._events: EventFile | None = None
        self._env = env = PaintingEnv.from_options(settings, images=images)
        renderer: Any = ()
        self._files = []
        if settings.renderer:
            renderer, file = neural_renderer(settings, settings.renderer)
            self._files.append(file)
        self._painter = painter = Painter(settings, renderer)
        self._files.append(actor_file(painter, actor))

        observation = tf.TensorSpec(env.observation_space.shape, env.observation_space.dtype)
        next_canvas = tf.TensorSpec(
            [settings.image_size, settings.image_size, 3], observation.dtype
        )
        specs = observation, tf.TensorSpec([painter.action_size]), next_canvas
        self._replay = Replay(specs, settings.replay_size, count)
        self._episode = tuple(tf.placeholder(x.dtype, [None, count, *x.shape]) for x in specs)
        self._add = self._replay.add(self._episode)
        self._observation = tf.placeholder(observation.dtype, [count, *observation.shape])
        self._action = compiled(lambda x: painter.act(read_observation(x)))(self._observation)
        super().__init__((), seed, data=(images, [file.weights for file in self._files]))

    def update(self, batch: tuple[()], key: tf.Tensor) -> dict[str, tf.Tensor]:
        def unpack(
            observation: tf.Tensor, action: tf.Tensor, canvas: tf.Tensor
        ) -> tuple[Scene, tf.Tensor, tf.Tensor]:
            return read_observation(observation), action, tf.cast(canvas, tf.float32) / 255

        sample = self._replay.sample(self._settings.batch_size, key)
        model = PaintingModel(self._painter, self._settings)
        model.losses(*unpack(*sample))
        learner = PaintingLearner(model, self._settings, self.step)
        self._sync = model.update_target(1.0)
        return compiled(lambda sample, key: learner.update(*unpack(*sample), key))(sample, key)

    def start(self, session: tf.Session) -> None:
        self._act = NestCallable(session, self._action, self._observation)
        self._env.writer = self._events = EventFile(self.folder / "episodes")
        super().start(session)

    def initialize(self) -> None:
        for file in self._files:
            file.load(self.session)
        self.session.run(self._sync)

    def batch(self, step: int) -> tuple[()]:
        episode, since = divmod(step, self._settings.updates_per_episode)
        if not since:
            self._collect(episode)
        return ()

    def evaluate(self) -> dict[str, float]:
        log = int(self.session.run(self.step))
        canvases = self._paint_all(self._images.validation, self._choose, log)
        return {"validation_mse": _error(canvases, self._images.validation)}

    def finish(self, folder: Path) -> dict[str, Any]:
        self._files[-1].save(self.session, folder)
        images, rng = self._images.test, np.random.RandomState(0)
        canvases = self._paint_all(images, self._choose)
        scribbles = self._paint_all(images, lambda x: rng.rand(len(x), self._painter.action_size))
        shown = images[:_IMAGES_SHOWN] / 255, canvases[:_IMAGES_SHOWN].clip(0, 1)
        draw_reconstructions(*shown, folder / "paintings.png")
        return {
            "mse": _error(canvases, images),
            "flat_fill_mse": _error(images.mean((1, 2), keepdims=True) / 255, images),
            "blank_mse": _error(np.float32(self._settings.blank), images),
            "random_strokes_mse": _error(scribbles, images),
            "strokes": self._settings.episode_length * self._settings.strokes_per_step,
            "held_out_images": len(images),
        }

    def close(self) -> None:
        self._env.close()
        if self._events:
            self._events.close()

    def _choose(self, observation: np.ndarray) -> np.ndarray:
        action = self._act(observation)
        if not np.isfinite(action).all():
            raise not_finite("an action", 0, self.session.run(self.step), self.advice)
        return action

    def _collect(self, episode: int) -> None:
        env, steps = self._env, []
        env.rng = rng = np.random.RandomState([self._seed, episode])
        env.log_count = episode * env.batch_size
        observation, spread = (
            env.reset(),
            rng.uniform(0, self._settings.action_noise, (env.batch_size, 1)),
        )
        for _ in range(env.episode_length):
            action = rng.normal(self._choose(observation), spread).clip(0, 1)
            later = env.step(action)[0]
            steps.append((observation, action, later[..., :3]))
            observation = later
        self.session.run(self._add, {self._episode: tuple(map(np.stack, zip(*steps, strict=True)))})

    def _paint_all(
        self, images: np.ndarray, choose: Callable[[np.ndarray], np.ndarray], log: int | None = None
    ) -> np.ndarray:
        env, canvases = self._env, []
        env.test_images = images
        for episode in range(math.ceil(len(images) / env.batch_size)):
            self.check_stop()
            observation = env.reset(test=True, episode=episode)
            for step in range(1, env.episode_length + 1):
                observation = env.step(choose(observation))[0]
                if log is not None:
                    env.save_image(log, step)
            canvases.append(env.canvas)
        return np.concatenate(canvases)[: len(images)]


def _error(canvases: np.ndarray | np.floating, images: np.ndarray) -> float:
    return float(np.square(canvases - images / np.float32(255)).mean(dtype=np.float64))
