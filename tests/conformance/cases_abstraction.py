import numpy as np

from rltk import abstraction
from tests.conformance.harness import Case


def steps(rng, batch):
    return {
        "latent": rng.normal(size=(batch, 2)),
        "action": np.arange(batch) % 2,
        "next_latent": rng.normal(size=(batch, 2)),
        "terminated": np.arange(batch) % 3 == 1,
        "means": rng.normal(size=(3, 2)),
        "variances": rng.uniform(1, 2, (3, 2)),
        "weights": rng.dirichlet(np.ones(3)),
        "transition_logits": rng.normal(size=(2, 3, 3)),
    }


CASES = [Case(abstraction.hmm_log_likelihood, steps)]
