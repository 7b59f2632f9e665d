import numpy as np

from rltk import bottlenecks
from tests.conformance.harness import Case


def search(*blocks):
    return lambda rng, batch: {
        "x": rng.normal(size=(batch, *blocks, 3)),
        "codebook": rng.normal(size=(*blocks, 4, 3)),
    }


def scaled(rng, batch):
    return search()(rng, batch) | {"scales": rng.uniform(0.5, 2, 4)}


def state(*blocks):
    return lambda rng, batch: (
        search(*blocks)(rng, batch)
        | {
            "counts": np.broadcast_to([2.0, 0.01, 1.0, 3.0], (*blocks, 4)),
            "sums": rng.normal(size=(*blocks, 4, 3)),
        }
    )


def assigned(*blocks):
    return lambda rng, batch: (
        state(*blocks)(rng, batch) | {"one_hot": rng.dirichlet(np.ones(4), (batch, *blocks))}
    )


def lookup(*blocks):
    return lambda rng, batch: {
        "index": rng.integers(4, size=(batch, *blocks)),
        "codebook": rng.normal(size=(*blocks, 4, 3)),
    }


def pair(rng, batch):
    return {"x": rng.normal(size=(batch, 3)), "quantized": rng.normal(size=(batch, 3))}


def data(rng, batch):
    return {"data": rng.normal(size=(batch, 3))}


def mixture(rng, batch):
    return data(rng, batch) | {
        "means": rng.normal(size=(2, 3)),
        "variances": rng.uniform(1, 2, (2, 3)),
        "weights": np.array([0.3, 0.7]),
    }


CASES = [
    Case(bottlenecks.code_distances, scaled),
    Case(bottlenecks.nearest_code, scaled),
    Case(bottlenecks.nearest_code, search(2), label="blocks"),
    Case(bottlenecks.random_near_code, search(2), {"k": 2}),
    Case(bottlenecks.soft_code, search(2)),
    Case(bottlenecks.lookup_codes, lookup(2)),
    Case(
        bottlenecks.pack_codes,
        lambda rng, batch: {"index": rng.integers(4, size=(batch, 2))},
        {"num_codes": 4},
        any_rank=("index",),
    ),
    Case(
        bottlenecks.unpack_codes,
        lambda rng, batch: {"packed": rng.integers(16, size=batch)},
        {"num_codes": 4, "blocks": 2},
        any_rank=("packed",),
    ),
    Case(bottlenecks.straight_through, pair),
    Case(bottlenecks.quantization_loss, pair),
    Case(
        bottlenecks.code_perplexity,
        lambda rng, batch: {"one_hot": rng.dirichlet(np.ones(4), batch)},
        any_rank=("one_hot",),
    ),
    Case(bottlenecks.ema_codebook, assigned(2), {"decay": 0.9}),
    Case(bottlenecks.restart_dead_codes, state(2)),
    Case(bottlenecks.start_codebook, data, {"num_codes": 3}),
    Case(bottlenecks.start_mixture, data, {"num_components": 1}),
    Case(bottlenecks.mixture_posterior, mixture),
    Case(bottlenecks.em_step, mixture, {"prior": (1, 1)}),
]
