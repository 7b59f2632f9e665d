"""Projected gradient descent within an L-infinity ball."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import tensorflow.compat.v1 as tf

from rltk.graph import as_key, checked_arguments, fold_in, freeze_collection, split_key, where_rows
from rltk.graph.indexing import pick
from rltk.graph.precision import widened
from rltk.graph.types import Seed, TensorLike

Classifier = Callable[[tf.Tensor], tf.Tensor]
_PIXEL = 2 / 255


class Attack(NamedTuple):
    """The changed `inputs`, without gradients, and int32 `targets` `[B]`: -1 if untargeted."""

    inputs: tf.Tensor
    targets: tf.Tensor


class Attacker(Protocol):
    """What `adversarial_loss` needs of an attacker."""

    def __call__(
        self,
        classifier: Classifier,
        inputs: tf.Tensor,
        labels: tf.Tensor,
        is_training: bool,
        seed: Seed,
    ) -> Attack: ...


def scale_pixels(pixels: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """Pixels from 0 to 255, of any shape and type, as float32 from -1 to 1."""
    with checked_arguments("scale_pixels", name) as check:
        pixels = tf.cast(check.tensor("pixels", pixels, "..."), tf.float32)
        # In this form neither end can be rounded past its bound.
        return (2 * pixels - 255) * (1 / 255)


def pgd(
    classifier: Classifier,
    inputs: TensorLike,
    labels: TensorLike,
    radius: TensorLike,
    steps: int,
    step_size: TensorLike,
    *,
    targeted: bool = False,
    bounds: tuple[float, float] = (-1.0, 1.0),
    clean_start: float = 0.0,
    restarts: int = 1,
    seed: Seed = None,
    name: str | None = None,
) -> Attack:
    """Takes `steps` signed gradient steps in a graph loop, within `radius` and within `bounds`.

    Args:
        classifier: From `inputs` to logits `[B, K]`, in inference mode, and on the same variables
            at every call. What it adds to `UPDATE_OPS` is dropped.
        inputs: `[B, ...]`, in any layout, within `bounds`.
        labels: Integer `[B]`.
        radius: A scalar, in the units of `inputs`.
        steps: At least 0.
        step_size: A scalar, in the same units.
        targeted: Aim at a random wrong class, not just away from the label.
        bounds: The least and greatest value of an input.
        clean_start: The probability that the whole batch starts at `inputs`, not at a random point.
        restarts: Attacks to try. Each example keeps one that succeeds, or else the nearest.
        seed: `None`, an int or a stateless key.
        name: Name scope.
    """
    with (
        checked_arguments("pgd", name, widen=True) as check,
        freeze_collection(tf.GraphKeys.UPDATE_OPS),
    ):
        low, high = bounds
        inputs = tf.stop_gradient(
            check.floats("inputs", inputs, "B ...", minimum=low, maximum=high)
        )
        labels = tf.cast(check.integers("labels", labels, "B"), tf.int32)
        radius = check.floats("radius", radius, "", minimum=0)
        step_size = check.floats("step_size", step_size, "", minimum=0)
        check.floats("clean_start", clean_start, "", minimum=0, maximum=1)
        check.integers("steps", steps, "", minimum=0)
        check.integers("restarts", restarts, "", minimum=1)
        dtype = check.half_dtype or inputs.dtype

        def classify(x: tf.Tensor) -> tf.Tensor:
            return widened(classifier(tf.cast(x, dtype)))

        # Outside the loop, where the classifier can make its variables.
        logits = check.floats("classifier", classify(inputs), "B K")
        if (tf.dimension_value(logits.shape[1]) or 2) < 2:
            raise check.error("classifier", "of at least 2 classes", logits.shape.as_list())
        classes = tf.shape(logits)[1]
        labels = check.require("labels", labels, (labels >= 0) & (labels < classes), "a class")
        target_key, start_key = split_key(as_key(seed))
        offsets = tf.random.stateless_uniform(tf.shape(labels), target_key, 1, classes, tf.int32)
        goal, sign = ((labels + offsets) % classes, -1) if targeted else (labels, 1)
        lowest, highest = tf.maximum(inputs - radius, low), tf.minimum(inputs + radius, high)

        def project(x: tf.Tensor) -> tf.Tensor:
            return tf.ensure_shape(tf.minimum(tf.maximum(x, lowest), highest), inputs.shape)

        def others(logits: tf.Tensor) -> tf.Tensor:
            """Each logit's lead over the goal's, which is itself left out."""
            lead = logits - pick(check, "labels", logits, goal)[:, None]
            return tf.where_v2(tf.equal(goal[:, None], tf.range(classes)), lead.dtype.min, lead)

        def climb(step: tf.Tensor, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(x)
                # It rises with the cross-entropy, whose gradient a confident model rounds to 0.
                loss = tf.reduce_logsumexp(others(classify(x)), 1)
            return step + 1, project(x + sign * step_size * tf.sign(tape.gradient(loss, x)))

        def attack(restart: TensorLike) -> tuple[tf.Tensor, tf.Tensor]:
            noise_key, clean_key = split_key(fold_in(start_key, restart))
            noise = tf.random.stateless_uniform(tf.shape(inputs), noise_key, -1, 1, inputs.dtype)
            is_noisy = tf.random.stateless_uniform([], clean_key) >= clean_start
            start = project(inputs + radius * tf.cast(is_noisy, inputs.dtype) * noise)
            _, x = tf.while_loop(lambda step, _: step < steps, climb, (0, start), back_prop=False)
            return x, sign * tf.reduce_max(others(classify(x)), 1)

        def keep_better(restart: tf.Tensor, best: tuple[tf.Tensor, tf.Tensor]) -> tuple:
            tried = attack(restart)
            better = where_rows(tried[1] > best[1], tried, best)
            return restart + 1, tuple(
                tf.ensure_shape(x, y.shape) for x, y in zip(better, best, strict=True)
            )

        best = attack(0)
        if restarts > 1:
            best = tf.while_loop(
                lambda i, _: i < restarts, keep_better, (1, best), back_prop=False
            )[1]
        sample = tf.stop_gradient(tf.cast(best[0], dtype), name="adv_training_sample")
        return Attack(sample, goal if targeted else -tf.ones_like(labels))


@dataclasses.dataclass(frozen=True)
class PGDAttacker:
    """`pgd` as an `Attacker`, with its arguments as fields. `clean_start` is for training only."""

    radius: float
    steps: int
    step_size: float
    targeted: bool = True
    bounds: tuple[float, float] = (-1.0, 1.0)
    clean_start: float = 0.2
    restarts: int = 1

    @classmethod
    def for_pixels(
        cls,
        radius: float = 16,
        steps: int = 30,
        step_size: float | None = None,
        *,
        targeted: bool = True,
    ) -> Self:
        """For `scale_pixels` inputs, with sizes in 255ths. The default step is at least 1."""
        step_size = max(1, radius / max(steps, 1)) if step_size is None else step_size
        return cls(radius * _PIXEL, steps, step_size * _PIXEL, targeted)

    def __call__(
        self,
        classifier: Classifier,
        inputs: TensorLike,
        labels: TensorLike,
        is_training: bool = False,
        seed: Seed = None,
    ) -> Attack:
        options = self if is_training else dataclasses.replace(self, clean_start=0.0)
        return pgd(classifier, inputs, labels, seed=seed, **vars(options))


class NoOpAttacker:
    """An `Attacker` that changes nothing, for ordinary training."""

    def __call__(
        self,
        classifier: Classifier,
        inputs: TensorLike,
        labels: TensorLike,
        is_training: bool = False,
        seed: Seed = None,
    ) -> Attack:
        return Attack(tf.convert_to_tensor(inputs), -tf.ones_like(labels, tf.int32))
