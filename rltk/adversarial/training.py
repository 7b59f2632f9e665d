"""The loss of a classifier under attack."""

import logging
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.adversarial.attacks import Attack, Attacker
from rltk.graph import LossOutput, checked_arguments, moving_summary
from rltk.graph.indexing import pick
from rltk.graph.precision import widened
from rltk.graph.shapes import require_rows
from rltk.graph.types import Seed, TensorLike


class AdversarialExtra(NamedTuple):
    """The rest of an `adversarial_loss`.

    Attributes:
        cost: The scalar to minimise: mean loss plus decay, times `loss_scale`. `None` in inference.
        metrics: Scalars: `loss`, `top1_error`, `top5_error`, `attack_success` and, in training,
            `weight_decay`. An untargeted attack has no successes, only errors.
        attack: What the attacker gave.
        logits: `[B, K]`, on its inputs.
    """

    cost: tf.Tensor | None
    metrics: dict[str, tf.Tensor]
    attack: Attack
    logits: tf.Tensor


def adversarial_loss(
    network: Callable[[tf.Tensor, bool], tf.Tensor],
    inputs: TensorLike,
    labels: TensorLike,
    attacker: Attacker,
    *,
    is_training: bool = True,
    label_smoothing: float = 0.1,
    weight_decay: float = 1e-4,
    decay_pattern: str = r"(^|/)(w|W|kernel)$",
    variables: Iterable[tf.Variable] | None = None,
    loss_scale: float = 1.0,
    summaries: bool = False,
    seed: Seed = None,
    name: str | None = None,
) -> LossOutput:
    """The smoothed cross-entropy `[B]` on the attacked batch alone, and an `AdversarialExtra`.

    Args:
        network: `(inputs, is_training)` to logits `[B, K]`, on the same variables at every call.
            The attacker gets it in inference mode.
        inputs: `[B, ...]`.
        labels: Integer `[B]`.
        attacker: A `PGDAttacker`, a `NoOpAttacker` or your own.
        is_training: Of the last pass. If false there is no decay, and no cost.
        label_smoothing: The share of each label that is spread over all classes.
        weight_decay: Times half the sum of the squared weights.
        decay_pattern: A regular expression, found in the names of the variables to decay.
        variables: Those to look among. By default the graph's trainable ones.
        loss_scale: Multiplies the cost, and so every gradient.
        summaries: Add a `moving_summary` of each metric.
        seed: `None`, an int or a stateless key.
        name: Name scope.
    """
    with checked_arguments("adversarial_loss", name, widen=True) as check:
        inputs = check.narrow(
            require_rows(check, "inputs", check.floats("inputs", inputs, "B ..."))
        )
        labels = tf.cast(check.integers("labels", labels, "B"), tf.int32)
        smoothing = check.floats("label_smoothing", label_smoothing, "", minimum=0, maximum=1)
        attack = attacker(lambda x: network(x, False), inputs, labels, is_training, seed)
        logits = check.floats("network", network(attack.inputs, is_training), "B K")
        log_probs = tf.nn.log_softmax(logits)
        own = pick(check, "labels", log_probs, labels)
        loss = -(1 - smoothing) * own - smoothing * tf.reduce_mean(log_probs, 1)
        # A tie, or NaN, counts against the label.
        rank = tf.reduce_sum(tf.cast(~(log_probs < own[:, None]), tf.int32), 1)
        values = {"loss": loss, "top1_error": rank > 1, "top5_error": rank > 5}
        values["attack_success"] = tf.equal(
            tf.argmax(logits, 1, output_type=tf.int32), attack.targets
        )
        metrics = {key: tf.reduce_mean(tf.cast(x, loss.dtype)) for key, x in values.items()}
        cost = None
        if is_training:
            variables = tf.trainable_variables() if variables is None else variables
            decayed = [v for v in variables if re.search(decay_pattern, v.name.removesuffix(":0"))]
            squares = sum((tf.nn.l2_loss(widened(v)) for v in decayed), tf.zeros([], loss.dtype))
            metrics["weight_decay"] = weight_decay * squares
            cost = tf.add(metrics["loss"], metrics["weight_decay"], name="cost")
            if loss_scale != 1:
                logging.getLogger("rltk").info("The cost is multiplied by %g.", loss_scale)
                cost *= loss_scale
        for key, value in metrics.items() if summaries else ():
            moving_summary(key, value)
        loss, cost, metrics, logits = check.narrow((loss, cost, metrics, logits))
        return LossOutput(loss, AdversarialExtra(cost, metrics, attack, logits))
