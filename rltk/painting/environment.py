"""The batched painting environment."""

import dataclasses
import io
from collections.abc import Sequence
from typing import Any, Protocol, Self

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image

from rltk.data import Splits, load_pictures
from rltk.data.pictures import default_pictures
from rltk.errors import UserError, warn
from rltk.graph.fusion import compiled
from rltk.graph.sessions import NestCallable, open_session
from rltk.painting import Brush, Painter, Scene, blend, raster_alpha
from rltk.painting.masks import make_mask
from rltk.painting.rewards import MASKED_REWARDS
from rltk.painting.settings import PaintSettings
from rltk.painting.strokes import as_bytes
from rltk.painting.weights import neural_renderer


class SummaryWriter(Protocol):
    """What the environment needs of a `tf.summary.FileWriter`."""

    def add_summary(self, summary: tf.Summary, step: int, /) -> None: ...


def random_strokes(brush: Brush, shape: Sequence[int], rng: np.random.RandomState) -> np.ndarray:
    """Uniform float32 strokes `[*shape, S]`, whose numbers the picture determines where it can."""
    strokes = rng.rand(*shape, brush.stroke_size).astype(np.float32)
    strokes[..., : len(brush.fields)] = brush.canonical(strokes[..., : len(brush.fields)])
    return strokes


class PaintingEnv:
    """`batch_size` canvases, each with a target, whose episodes all end together.

    An observation is `[B, W, W, 7]`: canvas, target and step, with the mask as an eighth channel if
    the reward or the actor uses one. It is uint8, or uint16 if an episode has over 255 steps. The
    canvas itself is never rounded. An action is `[B, K * S]` in [0, 1].

    Args:
        episode_length: Steps in an episode; by default the options', or without those 10.
        batch_size: B; by default the options' `num_envs`, or without those 64.
        images: `Splits` of uint8 `[N, W, W, 3]`; True for the options' data; or False for none, so
            that each target is one random action.
        options: The brush, canvas, data, mask and renderer.
        writer: Gets `train/dist` and the images of `save_image`.
        vis: Call `save_image` after each step of a test episode, with that episode's number.
        seed: Of the training targets.

    Attributes:
        dataset: The name of the data.
        test_images: What test episodes go through.
        canvas: Float32 `[B, W, W, 3]` in [0, 1]; so is `target`.
        masks: Float32 `[B, W, W]` in [0, 1], or `None`.
        image_ids: `[B]`: each slot's place among the training or the test images.
        labels: Without images, the action `[B, K * S]` that made the targets.
        log_count: The counter of the next `train/dist`.
        rng: Draws the training targets.
    """

    def __init__(
        self,
        episode_length: int | None = None,
        batch_size: int | None = None,
        *,
        images: Splits | bool = True,
        options: PaintSettings | None = None,
        writer: SummaryWriter | None = None,
        vis: bool = False,
        seed: int = 0,
    ) -> None:
        options = options or PaintSettings(episode_length=10, num_envs=64)
        episode_length = options.episode_length if episode_length is None else episode_length
        batch_size = options.num_envs if batch_size is None else batch_size
        if (options.episode_length, options.num_envs) != (episode_length, batch_size):
            options = dataclasses.replace(
                options, episode_length=episode_length, num_envs=batch_size
            )
        self.options, self.dataset = options, options.data or default_pictures()
        self.episode_length, self.batch_size = episode_length, batch_size
        self.writer, self.vis, self.log_count = writer, vis, 0
        self.rng, size = np.random.RandomState(seed), options.image_size
        if images is True:
            images = load_pictures(self.dataset, size, options.data_dir)
        if images and any(x.shape[1:] != (size, size, 3) or x.dtype != np.uint8 for x in images):
            raise ValueError(f"PaintingEnv: `images` must be uint8 [N, {size}, {size}, 3]")
        self._train_images = images.train if images else None
        self.test_images = images.test if images else None
        self._has_masks = options.reward in MASKED_REWARDS or options.mask_input
        self._known_masks: dict[int, np.ndarray] = {}
        self._step: int | None = None
        self._episodes_shown = 0
        with tf.Graph().as_default():
            self._build()
        shape = size, size, 7 + self._has_masks
        dtype = np.uint8 if episode_length <= 255 else np.uint16
        self.observation_space = gymnasium.spaces.Box(0, max(255, episode_length), shape, dtype)
        self.action_space = gymnasium.spaces.Box(0, 1, (self._painter.action_size,), np.float32)

    @classmethod
    def from_options(cls, options: PaintSettings, **arguments: Any) -> Self:
        """The environment of `options`. Other `arguments` are the constructor's."""
        return cls(options=options, **arguments)

    def reset(self, test: bool = False, episode: int = 0) -> np.ndarray:
        """Starts an episode, and returns the observation.

        Training draws its images, and mirrors half. A `test` gives slot i the test image
        `(episode * B + i) % N`, as it is.
        """
        options, count = self.options, self.batch_size
        self.canvas = np.full(
            (count, options.image_size, options.image_size, 3), options.blank, np.float32
        )
        self._is_test, self._step = test, 0
        self.image_ids = episode * count + np.arange(count)
        images = self.test_images if test else self._train_images
        if images is None:
            rng = np.random.RandomState(episode) if test else self.rng
            strokes = random_strokes(self._painter.brush, (count, options.strokes_per_step), rng)
            self.labels = strokes.reshape(count, -1)
            self.target = self._paint(self.labels, 0)
        else:
            ids = (
                self.image_ids % len(images) if test else self.rng.randint(len(images), size=count)
            )
            self.image_ids, self.target = ids, images[ids] / np.float32(255)
        self.masks = self._masks(is_kept=images is not None and not test)
        if images is not None and not test:
            self._vary()
        self._first_dist = self._last_dist = self.get_dist()
        return self._observation()

    def step(
        self, action: np.ndarray, step: int | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Returns the observation, the reward `[B]`, done `[B]` and an info of `dist` and `masks`.

        The reward is the fall in `get_dist` as a share of its first value. It is for reports: the
        agent learns from `--reward`. `step` picks the brush's width; by default it is this step.
        """
        if self._step is None or self._step == self.episode_length:
            raise ValueError("PaintingEnv.step: call `reset` first")
        action, shape = np.asarray(action, np.float32), (self.batch_size, self._painter.action_size)
        if action.shape != shape or not np.all((action >= 0) & (action <= 1)):
            raise ValueError(f"PaintingEnv.step: `action` must be {list(shape)}, from 0 to 1")
        self.canvas = self._paint(action, self._step if step is None else step)
        self._step += 1
        dist, is_done = self.get_dist(), self._step == self.episode_length
        reward, self._last_dist = (self._last_dist - dist) / (self._first_dist + 1e-8), dist
        if is_done and not self._is_test:
            for value in dist:
                self._write(self.log_count, tag="train/dist", simple_value=value)
                self.log_count += 1
        if self.vis and self._is_test:
            self._show(is_done)
        info = {"dist": dist, "masks": self.masks}
        return self._observation(), reward, np.full(self.batch_size, is_done), info

    def masked_step(self, action: np.ndarray, step: int) -> tuple[Any, ...]:
        """What `step` returns, and then the masks."""
        return *self.step(action, step), self.masks

    def get_dist(self) -> np.ndarray:
        """`[B]`: the mean squared difference of canvas and target."""
        return np.square(self.canvas - self.target).mean((1, 2, 3))

    def save_image(self, log: int, step: int) -> None:
        """Writes image summaries at counter `log`, for the ids below the options' two limits."""
        for slot, image_id in enumerate(self.image_ids):
            shown = {}
            if image_id < self.options.step_images:
                shown[f"canvas_{step}"] = self.canvas
            if step == self.episode_length and image_id < self.options.final_images:
                shown |= {"_target": self.target, "_canvas": self.canvas}
                if self.masks is not None:
                    shown["_mask"] = self.masks
            for name, pictures in shown.items():
                self._write(log, tag=f"{image_id}/{name}.png", image=_image(pictures[slot]))

    def close(self) -> None:
        """Releases the renderer's session."""
        self._session.close()

    def _show(self, is_done: bool) -> None:
        if self.writer is not None:
            self.save_image(self._episodes_shown, self._step or 0)
        elif is_done and not self._episodes_shown:
            warn("PaintingEnv: `vis` shows nothing without a `writer`")
        self._episodes_shown += is_done

    def _build(self) -> None:
        options, count, size = self.options, self.batch_size, self.options.image_size
        renderer, file = (
            neural_renderer(options, options.renderer) if options.renderer else ((), None)
        )
        self._painter = painter = Painter(options, renderer)
        canvas = tf.placeholder(tf.float32, [count, size, size, 3])
        action = tf.placeholder(tf.float32, [count, painter.action_size])
        step = tf.placeholder(tf.int32, [count])
        if options.raster:
            shapes, colours = tf.split(painter.strokes(action, step), [-1, 3], -1)
            alpha = tf.numpy_function(
                lambda x: raster_alpha(x, painter.brush, size), [shapes], "float32"
            )
            painted = blend(canvas, tf.reshape(alpha, [*shapes.shape[:2], size, size]), colours)
        else:
            painted = compiled(lambda c, a, s: painter.paint(Scene(c, c, s), a).canvas)(
                canvas, action, step
            )
        image = tf.placeholder(tf.float32, [1, size, size, 3])
        mask = (
            make_mask(options.mask, options.saliency_weights)(image) if self._has_masks else image
        )
        self._session = open_session()
        if file:
            file.load(self._session)
        self._render = NestCallable(self._session, painted, (canvas, action, step))
        self._mask_of = NestCallable(self._session, mask, image)

    def _paint(self, action: np.ndarray, step: int) -> np.ndarray:
        return self._render((self.canvas, action, np.full(self.batch_size, step)))

    def _masks(self, is_kept: bool) -> np.ndarray | None:
        if not self._has_masks:
            return None
        known = self._known_masks if is_kept else {}
        for image_id, target in zip(self.image_ids.tolist(), self.target, strict=True):
            if image_id not in known:
                mask = self._mask_of(target[None])[0]
                if not np.isfinite(mask).all():
                    raise UserError(f"--mask={self.options.mask} is not finite on image {image_id}")
                known[image_id] = as_bytes(mask)
        return np.stack([known[image_id] for image_id in self.image_ids.tolist()]) / np.float32(255)

    def _vary(self) -> None:
        """Mirrors some targets with their masks, and primes some canvases."""
        is_mirrored = self.rng.rand(self.batch_size) < self.options.mirror / 2
        for pictures in (self.target, self.masks):
            if pictures is not None:
                pictures[is_mirrored] = pictures[is_mirrored, :, ::-1]
        for slot in np.flatnonzero(self.rng.rand(self.batch_size) < self.options.primed):
            image = Image.fromarray(as_bytes(self.target[slot]))
            coarse = image.resize(tuple(self.rng.randint(2, 9, 2).tolist()), Image.Resampling.BOX)
            self.canvas[slot] = (
                np.asarray(coarse.resize(image.size, Image.Resampling.BICUBIC)) / 255
            )

    def _observation(self) -> np.ndarray:
        planes = [as_bytes(self.canvas), as_bytes(self.target)]
        planes.append(np.full_like(planes[0][..., :1], self._step, self.observation_space.dtype))
        masks = [] if self.masks is None else [as_bytes(self.masks)[..., None]]
        return np.concatenate(planes + masks, -1)

    def _write(self, counter: int, **value: Any) -> None:
        if self.writer is not None:
            self.writer.add_summary(tf.Summary(value=[value]), counter)


def _image(pixels: np.ndarray) -> tf.Summary.Image:
    file, image = io.BytesIO(), Image.fromarray(as_bytes(pixels)).convert("RGB")
    image.save(file, "PNG")
    return tf.Summary.Image(
        height=image.height, width=image.width, colorspace=3, encoded_image_string=file.getvalue()
    )
