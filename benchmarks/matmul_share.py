"""Compare the compiled DQN update's arithmetic with one core's peak. Use an idle machine."""

import itertools
import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.runners import run_rltk
from benchmarks.workloads import DQN

_SIDE = 1536
_UPDATES_PER_TRAIN = 100
# Width, batch size and updates.
_CASES = ((64, 128, 40_000), (256, 256, 4_000), (1024, 256, 300))


def peak_flops() -> float:
    """The best of several large float32 products by NumPy's BLAS, on one thread."""
    matrix = np.ones((_SIDE, _SIDE), np.float32)
    other = matrix.copy()
    with threadpool_limits(1):
        return 2 * _SIDE**3 / min(timeit.repeat(lambda: matrix @ other, number=1, repeat=20))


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
