"""Efficient Neural Architecture Search (Pham et al., 2018) as a job."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.adversarial import scale_pixels
from rltk.classifiers.classifier_job import ClassifierJob, is_right
from rltk.classifiers.settings import ENASSettings
from rltk.data import Labelled
from rltk.errors import UserError
from rltk.files import write_text
from rltk.graph import after_running, split_key
from rltk.graph.fusion import compiled
from rltk.sequences import OPERATIONS, ChildNetwork, Controller
from rltk.sequences.decoding import token_log_probs
from rltk.tables import format_csv

_ARCHITECTURES, _VALIDATION_ARCHITECTURES = 50, 5


class ENASJob(ClassifierJob):
    """The child learns on training images, and the controller from validation accuracy."""

    products = ("architectures.csv",)
    curve_metrics = ("loss", "validation_accuracy")

    def __init__(self, data: Labelled, settings: ENASSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self._decisions = settings.layers * settings.branches
        self._fixed = _read_architecture(settings.architecture, self._decisions)
        self.split(data, settings, settings.width * self._decisions)
        self._child = ChildNetwork(
            len(data.names), settings.layers, settings.branches, settings.width
        )
        self._controller = Controller(
            settings.layers,
            settings.branches,
            len(OPERATIONS),
            temperature=settings.temperature,
            tanh_constant=settings.tanh_constant or None,
            decay=settings.baseline_decay,
        )
        self._choices = tf.placeholder(tf.int32, [self._decisions])
        self._is_right = is_right(
            self._child(scale_pixels(self.inputs[0]), self._choices), self.inputs[1]
        )
        self._samples = self._controller.sample(_ARCHITECTURES, seed=tf.constant([0, seed])).choices
        specs = tuple(
            tf.TensorSpec([settings.batch_size, *x.shape[1:]], x.dtype) for x in self.train
        )
        super().__init__((specs, specs), seed, data=data[:2])

    def batch(self, step: int) -> tuple[tuple[np.ndarray, ...], ...]:
        return tuple(
            self.rows_of(part, self._settings.batch_size, step)
            for part in (self.train, self.validation)
        )

    def phase(self, step: int) -> int:
        return step >= self._settings.warmup and not self._fixed

    def update(
        self, batch: tuple[tuple[tf.Tensor, tf.Tensor], ...], key: tf.Tensor
    ) -> list[dict[str, tf.Tensor]]:
        settings, controller = self._settings, self._controller
        (images, labels), (other_images, other_labels) = batch
        sample_key, uniform_key = split_key(key)
        child = self.adam(self._child.trainable_variables, settings.learning_rate, 5.0)
        policy = self.adam(controller.trainable_variables, settings.controller_rate)
        choices = compiled(lambda key: controller.sample(2, seed=key).choices)(sample_key)
        trained = tf.constant(self._fixed) if self._fixed else choices[0]
        if settings.uniform_child and not self._fixed:
            trained = tf.random.stateless_uniform(
                [self._decisions], uniform_key, 0, len(OPERATIONS), tf.int32
            )
        loss = -tf.reduce_mean(token_log_probs(self._child(scale_pixels(images), trained), labels))
        reward = tf.reduce_mean(
            is_right(self._child(scale_pixels(other_images), choices[1]), other_labels)
        )

        def reinforce(choices: tf.Tensor, reward: tf.Tensor) -> dict[str, tf.Tensor]:
            drawn = controller.score(choices)
            loss, extra = controller.loss(drawn, reward[None], settings.entropy_weight)
            step = policy.minimize(tf.reduce_mean(loss), after=[extra.update])
            return after_running(
                [step], {"reward": reward, "entropy": tf.reduce_mean(drawn.entropy)}
            )

        gradients = child.gradients(loss)
        alone, together = (
            after_running([child.apply(gradients, after)], {"loss": loss})
            for after in ([], [reward])
        )
        return [alone, together | compiled(reinforce)(choices[1:], reward)]

    def evaluate(self) -> dict[str, float]:
        scores = self._scores(self._sample()[:_VALIDATION_ARCHITECTURES], self.validation)
        return {"validation_accuracy": float(scores.mean())}

    def finish(self, folder: Path) -> dict[str, Any]:
        drawn = self._sample()
        validation, test = (self._scores(drawn, part) for part in (self.validation, self.test))
        names = [",".join(OPERATIONS[choice] for choice in choices) for choices in drawn]
        rows = sorted(
            set(zip(names, validation.tolist(), test.tolist(), strict=True)),
            key=lambda x: (-x[1], x[0]),
        )
        header = "architecture", "validation_accuracy", "accuracy"
        write_text(folder / "architectures.csv", format_csv(header, rows))
        result = {
            "accuracy": float(test.mean()),
            "best_architecture": rows[0][0],
            "best_accuracy": rows[0][2],
        }
        if not self._fixed:
            uniform = np.random.RandomState(self._seed).randint(len(OPERATIONS), size=drawn.shape)
            result["uniform_accuracy"] = float(self._scores(uniform, self.test).mean())
        return result

    def _sample(self) -> np.ndarray:
        return np.array([self._fixed]) if self._fixed else self.session.run(self._samples)

    def _scores(self, architectures: np.ndarray, part: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        distinct, indices = np.unique(architectures, axis=0, return_inverse=True)
        scores = [
            self.score(self._is_right, part, {self._choices: choices}) for choices in distinct
        ]
        return np.array(scores)[indices.ravel()]


def _read_architecture(text: str, decisions: int) -> list[int]:
    names = text.lower().replace(",", " ").split()
    if names and (len(names) != decisions or not set(names) <= set(OPERATIONS)):
        raise UserError(f"--architecture={text}: expected {decisions} of {', '.join(OPERATIONS)}")
    return [OPERATIONS.index(name) for name in names]
