"""Model-agnostic meta-learning (Finn et al., 2017) as a job."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.classifiers.classifier_job import is_right
from rltk.classifiers.settings import FewShotSettings
from rltk.data import Episode, Episodes, Labelled, by_class
from rltk.errors import UserError
from rltk.files import atomic_file
from rltk.graph import adapt, after_running
from rltk.losses import maml
from rltk.memory import require_memory
from rltk.networks import flatten_nest
from rltk.runs.step_job import StepJob

Weights = dict[str, tf.Tensor]
_LAYERS, _VALIDATION_EPISODES = 3, 50
# Training from scratch gets whichever of these does best on the validation classes.
_SCRATCH_RATES, _SCRATCH_STEPS = (0.01, 0.1, 0.4), (3, 20)


class FewShotJob(StepJob):
    """Meta-trains on some classes of `data`, and is scored on others, or on those of `test`."""

    products = ("weights.npz",)
    curve_metrics = ("loss", "validation_accuracy")

    def __init__(
        self, data: Labelled, settings: FewShotSettings, seed: int, test: Labelled | None = None
    ) -> None:
        self._settings, self._seed, self.eval_every = settings, seed, settings.eval_every
        self._shape, rows = (
            data.images.shape[1:],
            settings.ways * (settings.shots + settings.queries),
        )
        floats = (
            settings.batch_size
            * rows
            * settings.image_size**2
            * settings.width
            * settings.inner_steps
        )
        require_memory("a step", 40 * floats, "lower --batch_size, --ways, --shots or --image_size")
        train, validation, held_out = self._split(self._classes(data))
        if test:
            grey = test.images.mean(-1, keepdims=True).round().astype(np.uint8)
            images = (
                test.images
                if test.images.shape[1:] == self._shape
                else grey.repeat(self._shape[-1], -1)
            )
            held_out = self._classes(test._replace(images=images))
        sizes = settings.ways, settings.shots + settings.queries
        options = {"rotate": settings.rotate, "fixed_groups": settings.fixed_groups}
        self._train = Episodes(train, *sizes, invert=settings.invert, seed=seed, **options)
        self._validation, self._test = (
            Episodes(x, *sizes, invert=settings.invert) for x in (validation, held_out)
        )
        self._weights = {
            name: tf.Variable(value, name=f"maml/{name}", use_resource=True)
            for name, value in self._random_weights(seed).items()
        }
        specs = Episode(*(tf.TensorSpec(x.shape, x.dtype) for x in self.batch(0)))
        self._build_scoring(specs)
        super().__init__(specs, seed, data=data[:2])

    def batch(self, step: int) -> Episode:
        return self._train.batch(step, self._settings.batch_size)

    def update(self, batch: Episode, key: tf.Tensor) -> dict[str, tf.Tensor]:
        settings, (support, query) = self._settings, self._parts(batch, axis=1)
        losses, extra = maml(
            self._loss,
            self._weights,
            support,
            query,
            settings.inner_rate,
            settings.inner_steps,
            first_order=settings.first_order,
        )
        accuracies = [
            self._accuracy_of(weights, Episode(query.examples[task], query.labels[task]))
            for task, weights in enumerate(extra.weights)
        ]
        metrics = {"loss": tf.reduce_mean(losses), "accuracy": tf.reduce_mean(accuracies)}
        optimizer = self.adam(list(self._weights.values()), settings.learning_rate, 10.0)
        return after_running([optimizer.minimize(metrics["loss"])], metrics)

    def evaluate(self) -> dict[str, float]:
        return {
            "validation_accuracy": float(
                self._adapted(self._validation, _VALIDATION_EPISODES).mean()
            )
        }

    def finish(self, folder: Path) -> dict[str, Any]:
        with atomic_file(folder / "weights.npz") as file:
            np.savez(file, **self.session.run(self._weights))
        rate, steps = max(
            itertools.product(_SCRATCH_RATES, _SCRATCH_STEPS),
            key=lambda x: self._scores(self._validation, _VALIDATION_EPISODES, None, *x).mean(),
        )
        count = self._settings.eval_episodes
        result: dict[str, Any] = {}
        both = self._adapted(self._test, count), self._scores(self._test, count, None, rate, steps)
        for name, scores in zip(("accuracy", "scratch_accuracy"), both, strict=True):
            result |= {
                name: float(scores.mean()),
                f"{name}_stderr": float(scores.std(ddof=1) / count**0.5),
            }
        return result | {"scratch_rate": rate, "scratch_steps": steps}

    def _classes(self, data: Labelled) -> list[np.ndarray]:
        needed, counts = self._settings.shots + self._settings.queries, np.bincount(data.labels)
        if counts.min() < needed:
            raise UserError(
                f"--shots and --queries need {needed} images in each class, but "
                f"{data.names[counts.argmin()]} has {counts.min()}"
            )
        return by_class(data.images, data.labels)

    def _split(self, classes: list[np.ndarray]) -> list[list[np.ndarray]]:
        """The same, whatever the test data, so that a finished run can be scored on others."""
        ways = self._settings.ways
        if len(classes) < 3 * ways:
            raise UserError(
                f"--ways={ways} needs {3 * ways} classes, to train, validate and test on; "
                f"there are {len(classes)}"
            )
        test, validation = max(len(classes) // 5, ways), max(len(classes) // 10, ways)
        parts = np.split(
            np.random.RandomState(0).permutation(len(classes)), [test, test + validation]
        )
        return [[classes[index] for index in part] for part in reversed(parts)]

    def _random_weights(self, *seed: int) -> dict[str, np.ndarray]:
        rng, weights, width = np.random.RandomState(seed), {}, self._settings.width
        for index, channels in enumerate([self._shape[-1]] + [width] * (_LAYERS - 1)):
            weights[f"kernel_{index}"] = rng.normal(
                0, (9 * channels) ** -0.5, (3, 3, channels, width)
            )
            weights[f"offset_{index}"] = np.zeros(width)
        features = math.ceil(self._shape[0] / 2**_LAYERS) ** 2 * width
        weights["output"] = np.zeros((features, self._settings.ways))
        return {name: value.astype(np.float32) for name, value in weights.items()}

    def _parts(self, episode: Episode, axis: int = 0) -> list[Episode]:
        """The support and the query."""
        sizes = [self._settings.ways * self._settings.shots, -1]
        return list(map(Episode, *(tf.split(part, sizes, axis) for part in episode)))

    def _logits(self, weights: Weights, part: Episode) -> tf.Tensor:
        """Each image is normalised alone, so queries tell each other nothing."""
        x = tf.reshape(part.examples, [-1, *self._shape])
        for index in range(_LAYERS):
            x = tf.nn.conv2d(x, weights[f"kernel_{index}"], 2, "SAME")
            x -= tf.reduce_mean(x, [1, 2, 3], keepdims=True)
            x *= tf.rsqrt(tf.reduce_mean(tf.square(x), [1, 2, 3], keepdims=True) + 1e-5)
            x = tf.nn.relu(x + weights[f"offset_{index}"])
        return tf.matmul(flatten_nest(x), weights["output"])

    def _loss(self, weights: Weights, part: Episode) -> tf.Tensor:
        log_probs = tf.nn.log_softmax(self._logits(weights, part))
        return -tf.reduce_mean(tf.reduce_sum(part.labels * log_probs, 1))

    def _accuracy_of(self, weights: Weights, part: Episode) -> tf.Tensor:
        labels = tf.argmax(part.labels, 1, output_type=tf.int32)
        return tf.reduce_mean(is_right(self._logits(weights, part), labels))

    def _build_scoring(self, specs: Episode) -> None:
        episode = Episode(*(tf.placeholder(x.dtype, x.shape[1:]) for x in specs))
        start = {name: tf.placeholder(x.dtype, x.shape) for name, x in self._weights.items()}
        rate, steps = tf.placeholder(tf.float32, []), tf.placeholder(tf.int32, [])
        support, query = self._parts(episode)
        _, weights = tf.while_loop(
            lambda step, _: step < steps,
            lambda step, x: (step + 1, adapt(lambda x: self._loss(x, support), x, rate)),
            (0, start),
        )
        self._accuracy, self._feeds = (
            self._accuracy_of(weights, query),
            (episode, start, rate, steps),
        )

    def _adapted(self, episodes: Episodes, count: int) -> np.ndarray:
        settings, weights = self._settings, self.session.run(self._weights)
        return self._scores(
            episodes, count, weights, settings.inner_rate, settings.eval_inner_steps
        )

    def _scores(
        self,
        episodes: Episodes,
        count: int,
        weights: dict[str, np.ndarray] | None,
        rate: float,
        steps: int,
    ) -> np.ndarray:
        """The accuracy in each episode, from `weights` or else from new random ones."""
        scores = []
        for index in range(count):
            self.check_stop()
            episode = [x[0] for x in episodes.batch(index, 1)]
            values = episode, weights or self._random_weights(self._seed, index), rate, steps
            feeds = dict(zip(tf.nest.flatten(self._feeds), tf.nest.flatten(values), strict=True))
            scores.append(self.session.run(self._accuracy, feeds))
        return np.array(scores)
