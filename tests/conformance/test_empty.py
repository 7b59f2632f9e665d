"""An empty batch gives empty or finite results, or an error that says it is empty."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk import bottlenecks, losses, returns, swarm
from tests.conformance.harness import all_cases

PACKAGES = ("adversarial", "bottlenecks", "graph", "losses", "returns", "sampling", "swarm")
CASES = {title: case for title, case in all_cases().items() if title.startswith(PACKAGES)}
# These summarise their batch, or draw from it.
REFUSING = {
    "adversarial.adversarial_loss",
    "bottlenecks.em_step",
    "bottlenecks.restart_dead_codes",
    "bottlenecks.start_codebook",
    "bottlenecks.start_mixture",
    "sampling.uniform_rows",
    "swarm.cross_iteration",
    "swarm.cross_virtual_reward",
    "swarm.distance_score",
    "swarm.draw_companions",
    "swarm.iteration",
    "swarm.relativize",
    "swarm.virtual_reward",
}


@pytest.mark.parametrize("title", CASES)
def test_an_empty_batch(title):
    case = CASES[title]
    arrays, tensors = case.arrays("float32", 1), {}
    for name, spec in case.specs("float32").items():
        rows = tuple(slice(0 if size is None else None) for size in spec.shape.as_list())
        tensors[name] = tf.constant(arrays[name][rows])
    if title in REFUSING:
        with pytest.raises(ValueError, match=rf"{case.builder.__name__}: .* (non-empty|M above 0)"):
            case.build(tensors)
    else:
        assert all(np.isfinite(result).all() for result in case.build(tensors))


def test_an_empty_batch_that_is_fed_is_named_too(session):
    x = tf.placeholder(tf.float32, [None])
    with pytest.raises(tf.errors.InvalidArgumentError, match="relativize: `x` must be non-empty"):
        session.run(swarm.relativize(x), {x: []})


def test_an_empty_batch_uses_no_codes():
    assert bottlenecks.Quantizer(4)(tf.zeros([0, 2]), is_training=False).perplexity == 0


def test_a_sequence_without_steps_is_named():
    steps, q = tf.zeros([1, 1]), tf.zeros([1, 1, 2])
    with pytest.raises(ValueError, match="`rewards` must be non-empty"):
        returns.discounted_returns(steps[:0], steps[:0], [0.0])
    with pytest.raises(ValueError, match="`sequence` must be non-empty"):
        returns.discounted_sum(steps[:0], steps[:0], [0.0])
    with pytest.raises(ValueError, match="`rewards` must be at least 2 long"):
        losses.retrace(1.0, q, q, [[0]], steps, steps, q, steps)
