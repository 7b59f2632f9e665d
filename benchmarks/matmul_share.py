"""Compare the compiled DQN update's arithmetic with one core's peak. Use an idle machine."""

import itertools
import timeit

import numpy as np
import tensorflow.compat.v1 as tf
from threadpoolctl import threadpool_limits

from benchmarks.runners import run_rltk
from benchmarks.workloads import DQN
from rltk.graph.fusion import compiled
from rltk.graph.sessions import flat_callable, open_session

_SIDES = (256, 512, 1024, 1536)
_UPDATES_PER_TRAIN = 100
# Width, batch size and updates.
_CASES = ((64, 128, 40_000), (256, 256, 4_000), (1024, 256, 300))


def peak_flops() -> float:
    """The best float32 product on one thread. Which library is fastest depends on the processor."""
    return max(max(_speeds(side)) for side in _SIDES)


def _speeds(side: int) -> list[float]:
    left, right = np.ones((2, side, side), np.float32)
    with tf.Graph().as_default():
        factors = tf.Variable(left, use_resource=True), tf.Variable(right, use_resource=True)
        products = tf.matmul(*factors), compiled(tf.matmul)(*factors)
        with open_session(1) as session, threadpool_limits(1):
            session.run(tf.global_variables_initializer())
            calls = [flat_callable(session, [product[0, 0]]) for product in products]
            calls.append(lambda: left @ right)
            return [2 * side**3 / min(timeit.repeat(call, number=1, repeat=30)) for call in calls]


def update_flops(width: int, batch_size: int) -> int:
    """Two forward passes, the weights' gradients, and those of every input but the observation."""
    layers = [inputs * outputs for inputs, outputs in itertools.pairwise((4, width, width, 2))]
    return 2 * batch_size * (3 * sum(layers) + sum(layers[1:]))


if __name__ == "__main__":
    peak = peak_flops()
    print(f"Peak: {peak / 1e9:.1f} GFLOP/s")
    for width, batch_size, updates in _CASES:
        steps = DQN["warmup"] + DQN["train_every"] * updates // _UPDATES_PER_TRAIN
        flags = DQN | {"hidden": (width, width), "batch_size": batch_size, "steps": steps}
        result = run_rltk("dqn", flags | {"updates_per_train": _UPDATES_PER_TRAIN}).result
        seconds = result["train_seconds"] / result["updates"]
        share = update_flops(width, batch_size) / seconds / peak
        print(f"{width}x{width}, batch {batch_size}: {1e6 * seconds:,.0f} us, {share:.0%} of it")
