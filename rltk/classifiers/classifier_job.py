"""What jobs on images with classes share."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.classifiers.settings import ClassifierSettings
from rltk.data import Labelled, split_rows
from rltk.data.builtin import jostled
from rltk.data.splits import batch_rows
from rltk.memory import require_memory
from rltk.runs.step_job import StepJob

_CHUNK = 250


class ClassifierJob(StepJob):
    """A part is `(images, labels)`. Call `split`, make the modules, then call this constructor.

    Attributes:
        inputs: Placeholders of uint8 images and labels, for `score`.
    """

    def split(
        self, data: Labelled, settings: ClassifierSettings, width: int, copies: int = 0
    ) -> None:
        """Sets `train`, `validation` and `test`. `width` is the channels that the network holds."""
        pixels = max(settings.batch_size, _CHUNK) * settings.image_size**2
        needed = 40 * width * pixels + (2 + 2 * copies) * data.images.nbytes
        require_memory("training", needed, "lower --batch_size, --image_size or --width")
        parts = [
            (data.images[rows], data.labels[rows])
            for rows in split_rows(np.arange(len(data.labels)))
        ]
        (images, labels), self.validation, self.test = parts
        self.train = jostled(images, copies), np.tile(labels, 1 + copies)
        self.inputs = (
            tf.placeholder(tf.uint8, [None, *images.shape[1:]]),
            tf.placeholder(tf.int32, [None]),
        )
        self.eval_every = settings.eval_every

    def rows_of(
        self, part: tuple[np.ndarray, np.ndarray], count: int, step: int
    ) -> tuple[np.ndarray, ...]:
        """A `part`'s batch for `step`."""
        rows = batch_rows(len(part[0]), count, self.seed, step)
        return tuple(array[rows] for array in part)

    def score(
        self,
        per_example: tf.Tensor,
        part: tuple[np.ndarray, np.ndarray],
        feeds: dict[Any, Any] | None = None,
    ) -> float:
        """The mean over a `part` of a tensor `[B]` that is built on `inputs`."""
        values = []
        for start in range(0, len(part[0]), _CHUNK):
            self.check_stop()
            chunk = tuple(array[start : start + _CHUNK] for array in part)
            values.append(self.session.run(per_example, {self.inputs: chunk} | (feeds or {})))
        return float(np.concatenate(values).mean())


def is_right(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Float32 `[B]`: 1 where the largest logit is the label's."""
    return tf.cast(tf.equal(tf.argmax(logits, -1, output_type=tf.int32), labels), tf.float32)
