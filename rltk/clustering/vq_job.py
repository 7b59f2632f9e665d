"""A vector-quantised autoencoder (van den Oord et al., 2017) as a job."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import bottlenecks
from rltk.clustering.vq_settings import VQSettings
from rltk.data import Splits
from rltk.errors import UserError, not_finite
from rltk.files import atomic_file
from rltk.graph import after_running
from rltk.graph.fusion import compiled
from rltk.memory import require_memory
from rltk.networks.patches import PatchDecoder, PatchEncoder
from rltk.reports.codes import draw_code_use, draw_reconstructions
from rltk.runs.supervised import SupervisedJob

_IMAGES_SHOWN = 24
# How many vectors for each code the starting codebook is chosen from.
_START_VECTORS_PER_CODE = 16


class VQJob(SupervisedJob):
    """Learns to code uint8 images `[N, S, S, C]`, where the patch size divides S."""

    products = ("code_use.png", "codes.npz", "reconstructions.png")
    curve_metrics = ("loss", "validation_mse", "validation_perplexity")

    def __init__(self, images: Splits, settings: VQSettings, seed: int) -> None:
        self._images, self._settings, self.eval_every = images, settings, settings.eval_every
        size, channels = images.train.shape[2:]
        if size % settings.patch_size:
            raise UserError(
                f"--patch_size={settings.patch_size} does not divide --image_size={size}"
            )
        self._patches = (size // settings.patch_size) ** 2
        self._check_memory(channels)
        self._width = settings.codes_per_patch * settings.code_width
        self._encoder = PatchEncoder(settings.patch_size, settings.hidden, self._width)
        self._decoder = PatchDecoder(settings.patch_size, settings.hidden, channels)
        self._quantizer = bottlenecks.Quantizer(
            settings.codebook_size,
            blocks=settings.codes_per_patch if settings.mode == "blocks" else 1,
            stages=settings.stages,
            num_samples=settings.num_samples if settings.mode == "soft" else None,
            temperature=settings.temperature,
            commitment_cost=settings.commitment_cost,
            decay=settings.decay,
            restart_below=settings.restart_below,
        )
        self._input = tf.placeholder(tf.uint8, [None, size, size, channels])
        output, code = self._reconstruct(self._input, is_training=False)
        self._outputs = tf.clip_by_value(output, 0, 1), code.index
        super().__init__(images.train, settings.batch_size, seed, held_out=images[1:])
        self._start = self._quantizer.initialize_from(self._encode(self._input), self.start_key)

    def update(self, batch: tf.Tensor, key: tf.Tensor) -> dict[str, tf.Tensor]:
        optimizer = self.adam(tf.trainable_variables(), self._settings.learning_rate)

        @compiled
        def learn(images: tf.Tensor, key: tf.Tensor) -> dict[str, tf.Tensor]:
            output, code = self._reconstruct(images, is_training=True, key=key)
            error = tf.reduce_mean(tf.squared_difference(output, _pixels(images)))
            loss = error + tf.reduce_mean(code.loss)
            step = optimizer.minimize(loss, after=[code.update])
            return after_running([step], {"loss": loss, "perplexity": code.perplexity})

        return learn(batch, key)

    def initialize(self) -> None:
        wanted = _START_VECTORS_PER_CODE * self._settings.codebook_size
        count = math.ceil(wanted / self._patches)
        self.session.run(self._start, {self._input: self._images.train[:count]})

    def evaluate(self) -> dict[str, float]:
        scores, _ = self._score(self._images.validation)
        return {f"validation_{name}": score for name, score in scores.items()}

    def finish(self, folder: Path) -> dict[str, Any]:
        images, num_codes = self._images.test, self._settings.codebook_size
        scores, index = self._score(images)
        shown = images[:_IMAGES_SHOWN]
        outputs = np.concatenate([self._run(batch)[0] for batch in self._batches(shown)])
        draw_reconstructions(shown / 255, outputs, folder / "reconstructions.png")
        draw_code_use(_code_use(index, num_codes), folder / "code_use.png")
        with atomic_file(folder / "codes.npz") as file:
            np.savez(file, codebook=self.session.run(self._quantizer.codebook), index=index)
        return scores | {
            "bits_per_image": index[0].size * math.log2(num_codes),
            "codebook_size": num_codes,
            "held_out_images": len(images),
        }

    def _encode(self, images: tf.Tensor) -> tf.Tensor:
        """`[B, rows, columns, V, D]`: V vectors that share the quantiser, or one with blocks."""
        features = self._encoder(_pixels(images))
        width = self._quantizer.blocks * self._settings.code_width
        return tf.reshape(features, [-1, *features.shape[1:3], self._width // width, width])

    def _reconstruct(
        self, images: tf.Tensor, is_training: bool, key: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, bottlenecks.QuantizerOutput]:
        code = self._quantizer(self._encode(images), is_training, key)
        features = tf.reshape(code.quantized, [-1, *code.quantized.shape[1:3], self._width])
        return self._decoder(features), code

    def _batches(self, images: np.ndarray) -> list[np.ndarray]:
        size = self._settings.batch_size
        return np.split(images, range(size, len(images), size))

    def _run(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.check_stop()
        with self.explaining_faults():
            return self.session.run(self._outputs, {self._input: images})

    def _score(self, images: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
        """The scores with nearest codes, and the images' indices."""
        error, indices = 0.0, []
        for batch in self._batches(images):
            output, index = self._run(batch)
            error += float(np.square(output - batch / 255).sum())
            indices.append(index)
        if not math.isfinite(error):
            raise not_finite("a reconstruction", 0, self.session.run(self.step), self.advice)
        index = np.concatenate(indices)
        use = _code_use(index, self._settings.codebook_size)
        entropy = -np.sum(use * np.log(np.where(use > 0, use, 1)), 1)
        return {"mse": error / images.size, "perplexity": float(np.exp(entropy).mean())}, index

    def _check_memory(self, channels: int) -> None:
        """A rough bound: a few float32 copies of the weights, the codebooks and the activations."""
        settings = self._settings
        codes = settings.stages * settings.codes_per_patch * settings.codebook_size
        widths = [settings.patch_size**2 * channels, *settings.hidden]
        widths.append(settings.codes_per_patch * settings.code_width)
        weights = (
            2 * sum(a * b for a, b in itertools.pairwise(widths)) + codes * settings.code_width
        )
        per_patch = 2 * sum(widths) + codes * (
            settings.num_samples if settings.mode == "soft" else 1
        )
        floats = 4 * (weights + settings.batch_size * self._patches * per_patch)
        advice = "lower --batch_size, --image_size, --codebook_size or --hidden"
        require_memory("a step", 4 * floats, advice)


def _pixels(images: tf.Tensor) -> tf.Tensor:
    return tf.cast(images, tf.float32) / 255


def _code_use(index: np.ndarray, num_codes: int) -> np.ndarray:
    """`[codebooks, num_codes]` shares, from indices `[..., codebooks]`."""
    columns = index.reshape(-1, index.shape[-1]).T
    return np.stack([np.bincount(column, minlength=num_codes) / len(column) for column in columns])
