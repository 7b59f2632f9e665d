"""Training a classifier against PGD, as a job."""

from pathlib import Path
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.adversarial import Attacker, NoOpAttacker, PGDAttacker, adversarial_loss, pgd
from rltk.classifiers.classifier_job import ClassifierJob, is_right
from rltk.classifiers.settings import AdversarialSettings
from rltk.data import Labelled
from rltk.graph import after_running
from rltk.networks import flatten_nest
from rltk.runs.saved_model import export_model
from rltk.runs.variables import VariableStore

_BOUNDS = 0.0, 1.0
_VALIDATION_STEPS = 10


class AdversarialJob(ClassifierJob):
    """An image counts as robust only if it is right when clean, and after every restart."""

    products = ("classifier",)
    curve_metrics = ("loss", "validation_accuracy", "validation_robust_accuracy")

    def __init__(self, data: Labelled, settings: AdversarialSettings, seed: int) -> None:
        self._settings, self._names = settings, data.names
        self.split(data, settings, settings.width, settings.jostle)
        self._network = self._make_network()
        images, labels = _pixels(self.inputs[0]), self.inputs[1]
        self._clean = is_right(self._network(images), labels)
        self._store = VariableStore(self._network.variables)

        def robust(steps: int, restarts: int) -> tf.Tensor:
            radius, key = settings.eval_radius, tf.constant([0, seed])
            step_size = radius * max(0.1, 2.5 / steps)
            attack = pgd(
                self._network,
                images,
                labels,
                radius,
                steps,
                step_size,
                bounds=_BOUNDS,
                restarts=restarts,
                seed=key,
            )
            return self._clean * is_right(self._network(attack.inputs), labels)

        self._quick = robust(min(settings.eval_attack_steps, _VALIDATION_STEPS), 1)
        self._thorough = robust(settings.eval_attack_steps, settings.eval_restarts)
        specs = tuple(
            tf.TensorSpec([settings.batch_size, *x.shape[1:]], x.dtype) for x in self.train
        )
        super().__init__(specs, seed, data=data[:2])

    def batch(self, step: int) -> tuple[np.ndarray, ...]:
        return self.rows_of(self.train, self._settings.batch_size, step)

    def update(self, batch: tuple[tf.Tensor, tf.Tensor], key: tf.Tensor) -> dict[str, tf.Tensor]:
        settings = self._settings
        attacker: Attacker = NoOpAttacker()
        if settings.radius:
            sizes = settings.radius, settings.attack_steps, settings.step_size
            attacker = PGDAttacker(*sizes, settings.targeted, _BOUNDS, settings.clean_start)
        _, extra = adversarial_loss(
            lambda images, _: self._network(images),
            _pixels(batch[0]),
            batch[1],
            attacker,
            label_smoothing=settings.label_smoothing,
            weight_decay=settings.weight_decay,
            seed=key,
        )
        optimizer = self.adam(self._network.trainable_variables, settings.learning_rate)
        return after_running([optimizer.minimize(extra.cost)], extra.metrics)

    def evaluate(self) -> dict[str, float]:
        return {
            "validation_accuracy": self.score(self._clean, self.validation),
            "validation_robust_accuracy": self.score(self._quick, self.validation),
        }

    def finish(self, folder: Path) -> dict[str, Any]:
        export_model(self._signature, self._store.read(self.session), folder / "classifier")
        return {
            "accuracy": self.score(self._clean, self.test),
            "robust_accuracy": self.score(self._thorough, self.test),
            "held_out_images": len(self.test[0]),
            "classes": self._names,
        }

    def _make_network(self) -> snt.Module:
        layers = [lambda x: 2 * x - 1]
        for index in (1, 2):
            layers += [
                snt.Conv2D(index * self._settings.width, 4, 2, name=f"conv_{index}"),
                tf.nn.relu,
            ]
        head = snt.nets.MLP([8 * self._settings.width, len(self._names)], name="head")
        return snt.Sequential([*layers, flatten_nest, head])

    def _signature(self) -> dict[str, tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]]:
        images = tf.placeholder(tf.float32, self.inputs[0].shape)
        return {"serving_default": ({"images": images}, {"logits": self._make_network()(images)})}


def _pixels(images: tf.Tensor) -> tf.Tensor:
    return tf.cast(images, tf.float32) / 255
