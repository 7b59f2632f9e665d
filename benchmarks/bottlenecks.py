"""Time code search against Sonnet's quantiser and EM against scikit-learn, and measure memory.

Example: python -m benchmarks.bottlenecks

It needs scikit-learn and an idle machine. Each side runs in turn, at its best number of threads,
and the median of three rounds counts.
"""

import multiprocessing
import os
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

# Without this, all sessions share the first one's threads.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import sonnet as snt
import tensorflow.compat.v1 as tf
from sklearn.mixture import GaussianMixture
from threadpoolctl import ThreadpoolController

from rltk import bottlenecks

THREADS = sorted({1, os.cpu_count() or 1})
SEARCHES = ((256, 512, 64), (1_024, 512, 64), (4_096, 512, 64), (8_192, 4_096, 64))
LARGE_SEARCH = (1_000_000, 4_096, 64)
MIXTURE = (100_000, 16, 32)

Call = Callable[[], object]


def _seconds(call: Call) -> float:
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < 0.1:
        call()
        count += 1
    return elapsed / count


def _race(label: str, ours: list[Call], peers: list[Call]) -> str:
    calls = [*ours, *peers]
    for call in calls:
        call()
    rounds = [[_seconds(call) for call in calls] for _ in range(3)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    own, peer = min(medians[: len(ours)]), min(medians[len(ours) :])
    return f"| {label} | {1e3 * own:.3g} | {1e3 * peer:.3g} | {peer / own:.2f} |"


def _session(threads: int) -> tf.Session:
    config = tf.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=-1)
    session = tf.Session(config=config)
    session.run(tf.global_variables_initializer())
    return session


def _session_calls(fetches: object, feeds: dict) -> list[Call]:
    return [partial(_session(threads).run, fetches, feeds) for threads in THREADS]


def _search_row(vectors: int, codes: int, width: int) -> str:
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [None, width])
        feeds = {x: np.random.default_rng(0).standard_normal((vectors, width), np.float32)}
        peer = snt.nets.VectorQuantizer(width, codes, 0.25)
        theirs = peer(x, is_training=False)
        codebook = tf.Variable(tf.transpose(peer.embeddings.initial_value), use_resource=True)
        ours = bottlenecks.nearest_code(x, codebook)
        return _race(
            f"Indices of {vectors:,} x {width} among {codes:,} codes",
            _session_calls(ours.index, feeds),
            _session_calls(theirs["encoding_indices"], feeds),
        )


def _em_row(dtype: type) -> str:
    points, components, width = MIXTURE
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(components, width))
    data = (
        centres[rng.integers(components, size=points)] + rng.normal(size=(points, width))
    ).astype(dtype)
    peer = GaussianMixture(components, covariance_type="diag", init_params="random_from_data")
    # Without the checks and the extra E step of `fit`, which would count against the peer.
    peer.set_params(max_iter=0, random_state=0).fit(data)
    peer.covariances_, peer.precisions_cholesky_ = np.ones((2, components, width), dtype)
    pools = ThreadpoolController()

    def peer_step(threads: int) -> None:
        with pools.limit(limits=threads):
            peer._m_step(data, peer._e_step(data)[1])

    with tf.Graph().as_default():
        x = tf.placeholder(dtype, [None, width])
        mixture = bottlenecks.GaussianMixture(components)
        step, start = mixture.em_step(x), mixture.initialize_from(x, 0)
        sessions = [_session(threads) for threads in THREADS]
        for session in sessions:
            session.run(start, {x: data})
        return _race(
            f"EM step on {points:,} x {width}, {components} components, {data.dtype}",
            [partial(session.run, step, {x: data}) for session in sessions],
            [partial(peer_step, threads) for threads in THREADS],
        )


def _large_search() -> str:
    vectors, codes, width = LARGE_SEARCH
    data = np.random.default_rng(0).standard_normal((vectors, width), np.float32)
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, width])
        index = bottlenecks.nearest_code(x, data[:codes]).index
        started = time.perf_counter()
        found = session.run(index, {x: data})
        seconds = time.perf_counter() - started
    if not np.array_equal(found[:codes], np.arange(codes)):
        raise RuntimeError("a code is not its own nearest")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"Indices of {vectors:,} x {width} among {codes:,} codes: {seconds:.1f} s, and a peak of "
        f"{peak:.2f} GiB for the whole process."
    )


def main() -> None:
    # First, and in a process of its own, so that nothing else adds to the peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(pool.submit(_large_search).result())
    print("\n| Work | rltk, ms | Peer, ms | Speed-up |\n| --- | --- | --- | --- |")
    for sizes in SEARCHES:
        print(_search_row(*sizes), flush=True)
    for dtype in (np.float64, np.float32):
        print(_em_row(dtype), flush=True)


if __name__ == "__main__":
    main()
